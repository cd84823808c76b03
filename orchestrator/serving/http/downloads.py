"""Gives a translated file back as something to save, never as a page to show."""

import re
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response

from orchestrator.serving.http.routes import DOWNLOAD_ROUTE
from orchestrator.serving.replica.shelf import TranslatedFile

MEDIA_TYPE = "application/octet-stream"


def download_url(request: Request, key: str) -> str:
    """As the client reached us, which may have been through a proxy that adds TLS."""
    is_secure = request.headers.get("x-forwarded-proto", "").lower().startswith("https")
    base = request.base_url.replace(scheme="https") if is_secure else request.base_url
    return f"{str(base).rstrip('/')}{DOWNLOAD_ROUTE}/{key}"


def attachment(file: TranslatedFile) -> Response:
    in_ascii = re.sub(r"[^A-Za-z0-9 ._-]", "_", file.name)
    headers = {
        "Content-Disposition": f"attachment; filename=\"{in_ascii}\"; filename*=UTF-8''{quote(file.name, safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
    return Response(file.content, headers=headers, media_type=MEDIA_TYPE)
