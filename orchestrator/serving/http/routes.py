"""The endpoint's paths, and the one shape of its errors."""

from collections.abc import Mapping

from starlette.responses import JSONResponse, Response

# What a page of another origin may be allowed to call. The others are the operator's.
CLIENT_ROUTES = ("/translate", "/parse", "/score", "/languages", "/health")
ROUTES = (*CLIENT_ROUTES, "/models", "/metrics")
PAGES = ("/docs", "/openapi.json")


def error_reply(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return JSONResponse({"error": message}, status, headers)


def unavailable(message: str, retry_seconds: int = 10) -> Response:
    return error_reply(503, message, {"Retry-After": str(retry_seconds)})
