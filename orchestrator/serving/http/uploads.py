"""Waits for request bodies, within limits of size, time and number."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.requests import Request

MAX_BODY_BYTES = 1_000_000
BODY_SECONDS = 20


def is_too_large(request: Request, body: bytes | bytearray) -> bool:
    declared = request.headers.get("content-length", "")
    return len(body) > MAX_BODY_BYTES or (declared.isdecimal() and float(declared) > MAX_BODY_BYTES)


class Uploads:
    """Past `limit`, the one that has waited longest gives way. So stalled ones never keep a new one out."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._waiting: dict[asyncio.Timeout, None] = {}  # oldest first

    async def body_of(self, request: Request) -> bytes:
        """All of it, or enough for `is_too_large`. Raises `HTTPException` or `ClientDisconnect`."""
        body, deadline = bytearray(), asyncio.timeout(BODY_SECONDS)
        try:
            async with deadline:
                self._enter(deadline)
                chunks = request.stream()
                while not is_too_large(request, body) and (chunk := await anext(chunks)):
                    body += chunk
        except TimeoutError:
            closing = {"Connection": "close"}
            if deadline in self._waiting:
                raise HTTPException(408, f"The body did not arrive within {BODY_SECONDS} s.", closing) from None
            raise HTTPException(503, "Too many uploads are under way.", closing | {"Retry-After": "1"}) from None
        finally:
            self._waiting.pop(deadline, None)
        return bytes(body)

    def _enter(self, deadline: asyncio.Timeout) -> None:
        if len(self._waiting) >= self._limit:
            oldest = next(iter(self._waiting))
            del self._waiting[oldest]
            if not oldest.expired():
                oldest.reschedule(0)
        self._waiting[deadline] = None
