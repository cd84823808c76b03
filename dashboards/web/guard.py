"""Who may see the dashboard, and what a browser may do with its pages."""

import base64
from contextlib import suppress
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dashboards.reports.html import hash_source
from orchestrator.base.access import KeyDigest, is_own_host, is_own_origin
from orchestrator.serving.replica.messages import MAX_FILE_BYTES

MAX_BODY_BYTES = 64_000
FILE_PATH = "/playground/file"  # whose body is a file
# Plotly adds empty style elements, which it fills through the DOM, and gives exponents a style attribute.
PLOTLY_STYLES = " ".join(map(hash_source, ["", "font-size:70%"]))
CONTENT_POLICY = (
    f"default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-hashes' {PLOTLY_STYLES}; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": CONTENT_POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    host: str  # where the server listens
    key: KeyDigest | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if not is_own_host(headers.get("host", ""), self.host):
            return PlainTextResponse("The dashboard does not go by this host name.", 400)
        if self.key and scope["path"] != "/health" and not self.key.accepts(_offered_key(headers)):
            challenge = {"WWW-Authenticate": 'Basic realm="Transduce", charset="UTF-8"'}
            return PlainTextResponse("Give TRANSDUCE_API_KEY as the password, with any user name.", 401, challenge)
        if scope["method"] in ("GET", "HEAD"):
            return None
        if not _is_from_own_page(headers):
            return PlainTextResponse("Another site's page may not post here.", 403)
        length = headers.get("content-length", "")
        limit = MAX_FILE_BYTES if scope["path"] == FILE_PATH else MAX_BODY_BYTES
        if "transfer-encoding" in headers or not (length.isdecimal() and int(length) <= limit):
            return PlainTextResponse(f"A body needs a Content-Length, of at most {limit:,} bytes.", 413)
        return None


def _offered_key(headers: Headers) -> str:
    """Programs send it as the endpoint takes it, and browsers as a password."""
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).decode().partition(":")[2]
    return value.strip() if scheme.lower() == "bearer" else ""


def _is_from_own_page(headers: Headers) -> bool:
    """Browsers send one of these two headers with every post. Other clients are nobody's page."""
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    return is_own_origin(headers)
