"""Gathers the sentences of many requests into batches bounded in tokens, and runs them off the event loop."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

MAX_WAITING_REQUESTS = 128
MAX_WAITING_BATCHES = 32
# A request counts for at most this many. Requests take turns, so a huge one is no reason to refuse the others.
MAX_COUNTED_BATCHES = 8
MAX_RETRY_SECONDS = 60
# Of a batch, for work that can wait.
PATIENT_SHARE = 0.25
# Clients that were just answered tend to ask again, and the first to do so would get a batch to itself. So they are
# waited for, during this share of the time that their batch took. A lone client never waits.
LINGER_SHARE = 0.25
MAX_LINGER_SECONDS = 1.0


class Operation(Protocol):
    """What is done to a batch. Requests share a batch only if their operations are equal."""

    @property
    def weight(self) -> int:
        """What one token costs."""

    def run(self, items: list[Any]) -> list[Any]: ...


class Overloaded(Exception):
    def __init__(self, retry_seconds: int, reason: str = "The queue is full.") -> None:
        super().__init__(reason)
        self.retry_seconds = retry_seconds


@dataclass(frozen=True)
class FinishedBatch:
    operation: Operation
    results: list[Any]
    tokens: int
    seconds: float
    waits: list[float]  # of the requests whose first batch this was


@dataclass(eq=False)
class _Request:
    operation: Operation
    items: Sequence[Any]
    tokens: Sequence[int]
    waiting: deque[int]  # positions in `items`, shortest first
    waiting_tokens: int
    reply: asyncio.Future[list[Any]]
    arrived: float = field(default_factory=time.monotonic)
    results: dict[int, Any] = field(default_factory=dict)

    def take(self) -> int:
        position = self.waiting.popleft()
        self.waiting_tokens -= self.tokens[position]
        return position


Batch = dict[_Request, list[int]]


class Batcher:
    """Requests take turns, item by item, so a long one holds up a short one for a batch at most."""

    def __init__(self, batch_cost: int, on_batch: Callable[[FinishedBatch], None]) -> None:
        self._batch_cost, self._on_batch = batch_cost, on_batch
        self._thread = ThreadPoolExecutor(1, "model")
        self._requests: list[_Request] = []
        self._arrival = asyncio.Event()
        # It lives only while there is work, so no earlier fault can have left the queue unattended.
        self._draining: asyncio.Task[None] | None = None
        self._expected, self._linger_until = 0, 0.0
        self._seconds_per_cost = 0.0
        self._busy_since: float | None = None

    @property
    def waiting_requests(self) -> int:
        return len(self._waiting())

    @property
    def waiting_tokens(self) -> int:
        return sum(request.waiting_tokens for request in self._waiting())

    @property
    def busy_seconds(self) -> float:
        """How long the present batch has been running."""
        return 0.0 if self._busy_since is None else time.monotonic() - self._busy_since

    def check_room(self, cost: int = 0, on_their_way: int = 0) -> None:
        """`on_their_way` counts requests that were let in, and have yet to be submitted."""
        costs = [request.waiting_tokens * request.operation.weight for request in self._waiting()]
        counted = sum(min(each, MAX_COUNTED_BATCHES * self._batch_cost) for each in [*costs, cost])
        if counted > MAX_WAITING_BATCHES * self._batch_cost or len(costs) + on_their_way >= MAX_WAITING_REQUESTS:
            raise Overloaded(min(MAX_RETRY_SECONDS, max(1, math.ceil(sum(costs) * self._seconds_per_cost))))

    async def submit(self, operation: Operation, items: Sequence[Any], tokens: Sequence[int]) -> list[Any]:
        """A result for each item. If the caller is cancelled, the items that are still waiting are dropped."""
        if not items:
            return []
        order = deque(sorted(range(len(items)), key=tokens.__getitem__))
        request = _Request(operation, items, tokens, order, sum(tokens), asyncio.get_running_loop().create_future())
        self._requests.append(request)
        self._arrival.set()
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        try:
            return await request.reply
        finally:
            self._requests.remove(request)

    async def submit_patiently(self, operation: Operation, items: Sequence[Any], tokens: Sequence[int]) -> list[Any]:
        """A few items at a time. So the batches that others wait for stay short, and the queue has room."""
        room, results = PATIENT_SHARE * self._batch_cost / operation.weight, dict[int, Any]()
        waiting = deque(sorted(range(len(items)), key=tokens.__getitem__))
        while waiting:
            share = [waiting.popleft()]
            used = tokens[share[0]]
            while waiting and (used := used + tokens[waiting[0]]) <= room:
                share.append(waiting.popleft())
            found = await self.submit(operation, [items[at] for at in share], [tokens[at] for at in share])
            results.update(zip(share, found, strict=True))
        return [results[position] for position in range(len(items))]

    def _waiting(self) -> list[_Request]:
        return [request for request in self._requests if request.waiting and not request.reply.done()]

    def _waiting_cost(self) -> int:
        return sum(request.waiting_tokens * request.operation.weight for request in self._waiting())

    async def _drain(self) -> None:
        while await self._linger():
            batch, started = self._next_batch(), time.monotonic()
            await self._run_apart_on_failure(batch)
            now = time.monotonic()
            self._expected = len({*batch, *self._waiting()})
            self._linger_until = now + min(MAX_LINGER_SECONDS, LINGER_SHARE * (now - started))

    async def _linger(self) -> bool:
        """Returns whether there is work."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._linger_until - time.monotonic()):
                while 0 < self.waiting_requests < self._expected and self._waiting_cost() < self._batch_cost:
                    self._arrival.clear()
                    await self._arrival.wait()
        return bool(self._waiting())

    def _next_batch(self) -> Batch:
        waiting = self._waiting()
        operation = waiting[0].operation
        turns = deque(request for request in waiting if request.operation == operation)
        batch: Batch = {}
        room = self._batch_cost // operation.weight
        while turns:
            request = turns.popleft()
            tokens = request.tokens[request.waiting[0]]
            if tokens <= room or not batch:
                room -= tokens
                batch.setdefault(request, []).append(request.take())
                if request.waiting:
                    turns.append(request)
        return batch

    async def _run_apart_on_failure(self, batch: Batch) -> None:
        """A batch that fails is halved until only the request at fault does."""
        batch = {request: positions for request, positions in batch.items() if not request.reply.done()}
        try:
            if batch:
                await self._run(batch)
        except Exception as error:
            shares = list(batch.items())
            if len(shares) > 1:
                for half in (shares[::2], shares[1::2]):
                    await self._run_apart_on_failure(dict(half))
            elif not (reply := shares[0][0].reply).done():
                reply.set_exception(error)

    async def _run(self, batch: Batch) -> None:
        operation = next(iter(batch)).operation
        places = [(request, position) for request, positions in batch.items() for position in positions]
        items = [request.items[position] for request, position in places]
        started = self._busy_since = time.monotonic()
        try:
            results = await asyncio.get_running_loop().run_in_executor(self._thread, operation.run, items)
        finally:
            self._busy_since = None
        seconds = time.monotonic() - started
        tokens = sum(request.tokens[position] for request, position in places)
        self._seconds_per_cost = seconds / max(1, tokens * operation.weight)
        waits = [started - request.arrived for request in batch if not request.results]
        for (request, position), result in zip(places, results, strict=True):
            request.results[position] = result
        self._on_batch(FinishedBatch(operation, results, tokens, seconds, waits))
        # Those that have had a turn go behind those that came meanwhile.
        self._requests.sort(key=batch.__contains__)
        for request in batch:
            if len(request.results) == len(request.items) and not request.reply.done():
                request.reply.set_result([request.results[position] for position in range(len(request.items))])
