"""A replica's side of the board: it notes what happens, and posts that in the background."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orchestrator.serving.replica.board import BatchNews, News

POST_SECONDS = 1.0
BOARD_TIMEOUT_SECONDS = 3.0
ABANDONED = 499

# Calls the named method of the board, wherever that runs.
AskBoard = Callable[..., Awaitable[Any]]


class Reporter:
    def __init__(self, ask_board: AskBoard, models: list[str], queue: Callable[[], tuple[int, int]]) -> None:
        self._ask_board, self._queue = ask_board, queue
        self._news = News(uuid.uuid4().hex, models)
        self._posting: asyncio.Task[None] | None = None

    def note_request(self, route: str, status: int, seconds: float) -> None:
        self._news.requests.append((route, status, seconds))

    def note_batch(self, batch: BatchNews) -> None:
        self._news.batches.append(batch)

    async def keep_posting(self) -> None:
        while True:
            await self.post()
            await asyncio.sleep(POST_SECONDS)

    def post_soon(self) -> None:
        """For one who seldom has news, and is not to be counted as a replica."""

        async def post_all() -> None:
            while self._news.requests:
                await self.post(leaving=True)

        if self._posting is None or self._posting.done():
            self._posting = asyncio.create_task(post_all())

    async def post(self, leaving: bool = False) -> None:
        news, self._news = self._news, News(self._news.replica, self._news.models)
        news.waiting_requests, news.waiting_tokens = self._queue()
        news.leaving = leaving
        await self.ask("post", news)

    async def read(self, method: str, *arguments: Any) -> Any:
        """What the board says once it has this replica's latest news."""
        await self.post()
        return await self.ask(method, *arguments)

    async def ask(self, method: str, *arguments: Any) -> Any:
        """None if the board is away. Translating text does not depend on it."""
        with suppress(Exception):
            return await asyncio.wait_for(self._ask_board(method, *arguments), BOARD_TIMEOUT_SECONDS)
        return None


class CountRequests:
    """ASGI middleware. Only known routes are named, since any other path is a user's text."""

    def __init__(self, app: ASGIApp, reporter: Reporter, route_of: Callable[[Scope], str | None]) -> None:
        self._app, self._reporter, self._route_of = app, reporter, route_of

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        status, started = ABANDONED, time.monotonic()
        route = self._route_of(scope) or "other"

        async def noting_send(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting_send)
        finally:
            self._reporter.note_request(route, status, time.monotonic() - started)
