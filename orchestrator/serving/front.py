"""What runs in Ray Serve's proxy, before a request takes up any of a replica's room.

It waits there for the whole body. That also lets it send a request again when a replica dies, which every route allows.
"""

import asyncio
import resource
import time
from http import HTTPStatus
from typing import Any

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orchestrator.serving.http.routes import FILE_ROUTE, PAGES, error_reply, route_of, unavailable
from orchestrator.serving.http.uploads import Uploads
from orchestrator.serving.replica.reporter import ABANDONED, AskBoard, Reporter
from orchestrator.serving.settings import BOARD_ADDRESS

MAX_UPLOADS = 1024
# Whole ones, which stay in memory here until they are answered.
MAX_FORWARDED_FILES = 64
MAX_OPEN_FILES = 65_536
# A request that is itself what kills replicas must not go round them all.
MAX_TRIES = 3


def middlewares() -> list[Middleware]:
    """For RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH."""
    # A login shell's usual limit is 1,024, which stalled uploads would use up before any of them gave way.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, MAX_OPEN_FILES)), hard))
    return [Middleware(Front, _ask_board)]


async def _ask_board(method: str, *arguments: Any) -> Any:
    import ray

    board = await asyncio.to_thread(ray.get_actor, **BOARD_ADDRESS)
    return await getattr(board, method).remote(*arguments)


class Front:
    def __init__(self, app: ASGIApp, ask_board: AskBoard) -> None:
        self._proxy, self._uploads = app, Uploads(MAX_UPLOADS)
        self._reporter = Reporter(ask_board, [], lambda: (0, 0))
        self._forwarded_files = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # It may be another application's.
        if scope["type"] != "http" or not ((route := route_of(scope)) or scope["path"] in PAGES):
            await self._proxy(scope, receive, send)
            return
        started, reply = time.monotonic(), None
        try:
            forward = self._forward_file if route == FILE_ROUTE else self._forward
            reply = await forward(scope, await self._uploads.body_of(Request(scope, receive)), receive, send)
        except HTTPException as error:
            reply = error_reply(error.status_code, error.detail, error.headers)
        except ClientDisconnect:
            reply = error_reply(ABANDONED, "The client has gone.")
        if reply:  # which no replica knows of
            self._reporter.note_request(route or "other", reply.status_code, time.monotonic() - started)
            self._reporter.post_soon()
            await reply(scope, receive, send)

    async def _forward_file(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> Response | None:
        if self._forwarded_files >= MAX_FORWARDED_FILES:
            return unavailable("Too many files are being translated.")
        self._forwarded_files += 1
        try:
            return await self._forward(scope, body, receive, send)
        finally:
            self._forwarded_files -= 1

    async def _forward(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> Response | None:
        """Passes a replica's reply on, or returns the one to give in its place."""
        for _ in range(MAX_TRIES):
            attempt = _Attempt(body, receive)
            await self._proxy(dict(scope), attempt.receive, attempt.send)
            if attempt.is_abandoned:
                return None
            if not attempt.is_answered:
                continue
            start = attempt.reply[0]
            if start["status"] >= 400 and "json" not in Headers(raw=start["headers"]).get("content-type", ""):
                return _instead_of_rays(start["status"])
            for message in attempt.reply:
                await send(message)
            return None
        return unavailable(f"The request was lost with a replica, {MAX_TRIES} times over.")


def _instead_of_rays(status: int) -> Response:
    if status == HTTPStatus.NOT_FOUND:
        return unavailable("No model is being served yet.")
    if status == HTTPStatus.SERVICE_UNAVAILABLE:
        return unavailable("No replica can take the request now.", 5)
    return error_reply(status, f"{HTTPStatus(status).phrase}.")


class _Attempt:
    """One try at a request. Its reply is held back until it is whole, since a replica may die halfway."""

    def __init__(self, body: bytes, receive: Receive) -> None:
        self._unsent: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]
        self._receive = receive
        self.reply: list[Message] = []
        self.is_answered = self.is_abandoned = False

    async def receive(self) -> Message:
        if self._unsent:
            return self._unsent.pop()
        while (message := await self._receive())["type"] != "http.disconnect":
            pass  # the rest of a body that is too large
        self.is_abandoned = not self.is_answered
        return message

    async def send(self, message: Message) -> None:
        self.reply.append(message)
        self.is_answered = message["type"] == "http.response.body" and not message.get("more_body")
