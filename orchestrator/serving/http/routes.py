"""The endpoint's paths, and the one shape of its errors."""

from collections.abc import Mapping

from starlette.responses import JSONResponse, Response
from starlette.types import Scope

FILE_ROUTE, DOWNLOAD_ROUTE = "/translate_file", "/download_file"
# What a page of another origin may be allowed to call. The others are the operator's.
CLIENT_ROUTES = (
    *("/translate", "/detect", "/parse", "/score", FILE_ROUTE, DOWNLOAD_ROUTE),
    *("/languages", "/frontend/settings", "/spec", "/health"),
)
ROUTES = (*CLIENT_ROUTES, "/models", "/metrics")
PAGES = ("/docs", "/openapi.json")


def route_of(scope: Scope) -> str | None:
    """Without a download's name, which is a secret."""
    path: str = scope["path"].removeprefix(scope.get("root_path", "").rstrip("/"))
    if path.startswith(f"{DOWNLOAD_ROUTE}/"):
        return DOWNLOAD_ROUTE
    return path if path in ROUTES else None


def error_reply(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse({"error": message}, status, headers)


def unavailable(message: str, retry_seconds: int = 10) -> Response:
    return error_reply(503, message, {"Retry-After": str(retry_seconds)})
