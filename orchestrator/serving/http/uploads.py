"""Waits for request bodies, within limits of size, time and number."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.requests import Request

from orchestrator.serving.http.routes import FILE_ROUTE, route_of
from orchestrator.serving.replica.messages import MAX_FILE_BYTES
from workers.base.errors import BadInput

MAX_BODY_BYTES = 1_000_000
BODY_SECONDS = 20
FILE_BODY_SECONDS = 120
MAX_FILE_UPLOADS = 32


def brings_file(request: Request) -> bool:
    return route_of(request.scope) == FILE_ROUTE


def check_size(request: Request, body: bytes) -> None:
    if is_too_large(request, body):
        what = f"A file may have {MAX_FILE_BYTES:,} bytes, and the" if brings_file(request) else "The"
        raise BadInput(f"{what} body is larger than {_byte_limit(request)} bytes.")


def is_too_large(request: Request, body: bytes | bytearray) -> bool:
    declared, limit = request.headers.get("content-length", ""), _byte_limit(request)
    return len(body) > limit or (declared.isdecimal() and float(declared) > limit)


def _byte_limit(request: Request) -> int:
    return MAX_BODY_BYTES + MAX_FILE_BYTES * brings_file(request)


class Uploads:
    """Past `limit`, the one that has waited longest gives way. So stalled ones never keep a new one out.

    Files are larger, so they have a lower limit of their own.
    """

    def __init__(self, limit: int) -> None:
        self._texts, self._files = _Waiting(limit), _Waiting(MAX_FILE_UPLOADS)

    async def body_of(self, request: Request) -> bytes:
        """All of it, or enough for `is_too_large`. Raises `HTTPException` or `ClientDisconnect`."""
        waiting, seconds = (self._files, FILE_BODY_SECONDS) if brings_file(request) else (self._texts, BODY_SECONDS)
        body, deadline = bytearray(), asyncio.timeout(seconds)
        try:
            async with deadline:
                waiting.enter(deadline)
                chunks = request.stream()
                while not is_too_large(request, body) and (chunk := await anext(chunks)):
                    body += chunk
        except TimeoutError:
            closing = {"Connection": "close"}
            if deadline in waiting.deadlines:
                raise HTTPException(408, f"The body did not arrive within {seconds} s.", closing) from None
            raise HTTPException(503, "Too many uploads are under way.", closing | {"Retry-After": "1"}) from None
        finally:
            waiting.deadlines.pop(deadline, None)
        return bytes(body)


class _Waiting:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.deadlines: dict[asyncio.Timeout, None] = {}  # oldest first

    def enter(self, deadline: asyncio.Timeout) -> None:
        if len(self.deadlines) >= self._limit:
            oldest = next(iter(self.deadlines))
            del self.deadlines[oldest]
            if not oldest.expired():
                oldest.reschedule(0)
        self.deadlines[deadline] = None
