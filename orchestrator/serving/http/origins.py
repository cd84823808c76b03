"""Which web pages may call the endpoint through their visitor's browser."""

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from orchestrator.base.access import KEY_VARIABLE, host_name, is_loopback, is_own_host, is_own_origin
from orchestrator.serving.http.routes import CLIENT_ROUTES, error_reply, route_of
from orchestrator.serving.settings import ANY_ORIGIN, EndpointSettings

REMEDY = f"Serve with --allow-origin and its address, or with a key in {KEY_VARIABLE}."


class OriginGuard:
    """ASGI middleware. It refuses outright, since a page can post a form without asking first."""

    def __init__(self, app: ASGIApp, settings: EndpointSettings) -> None:
        self._app, self._has_key, self._listening = app, bool(settings.keys), settings.host or "0.0.0.0"
        self._origins = settings.allow_origins or ((ANY_ORIGIN,) if self._has_key else ())
        self._named_hosts = {host_name(origin.partition("://")[2]) for origin in self._origins} - {None}
        self._shared = CORSMiddleware(
            app,
            self._origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["Content-Disposition"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            if refusal := self._refusal(Headers(scope=scope)):
                app = error_reply(403, f"{refusal} {REMEDY}")
            elif route_of(scope) in CLIENT_ROUTES:
                app = self._shared
        await app(scope, receive, send)

    def _refusal(self, headers: Headers) -> str | None:
        host, origin = headers.get("host"), headers.get("origin")
        # A site that points its name at this machine passes for the endpoint's own origin.
        is_known = host is None or self._has_key or is_own_host(host, self._listening)
        if not (is_known or host_name(host or "") in self._named_hosts) and is_loopback(self._listening):
            return "The endpoint does not go by this host name."
        if origin is None or {origin, ANY_ORIGIN} & set(self._origins) or (is_known and is_own_origin(headers)):
            return None
        return "This page's origin may not call the endpoint."
