"""The one place where replicas and the watcher leave their news and files, so that any replica has the whole."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

from prometheus_client import generate_latest

from orchestrator.serving.replica.metrics import Metrics
from orchestrator.serving.replica.shelf import Shelf, TranslatedFile
from workers.base.errors import WorkFailed

# Replicas and the watcher call every second. One that is silent for this long is gone.
SILENCE_SECONDS = 8


class UnusableModel(WorkFailed):
    """A replica could not start because of this one model. `is_for_good` if another try would end the same way."""

    def __init__(self, message: str, pinned: str = "", is_for_good: bool = False) -> None:
        super().__init__(message)
        self.pinned, self.is_for_good = pinned, is_for_good


@dataclass(frozen=True)
class BatchNews:
    model: str
    texts: int
    input_tokens: int
    output_tokens: int
    seconds: float
    waits: list[float]


@dataclass
class News:
    """What happened in a replica since it last called, and how it stands."""

    replica: str
    models: list[str]
    requests: list[tuple[str, int, float]] = field(default_factory=list)  # route, status, seconds
    batches: list[BatchNews] = field(default_factory=list)
    waiting_requests: int = 0
    waiting_tokens: int = 0
    leaving: bool = False


class Board:
    def __init__(self) -> None:
        self._metrics = Metrics()
        self._counts: Counter[tuple[str, str]] = Counter()
        self._replicas: dict[str, tuple[float, News]] = {}
        self._watchers: dict[str, float] = {}  # in order of arrival
        self._aliases: dict[str, dict[str, Any]] = {}
        self._unusable: UnusableModel | None = None
        self._shelf = Shelf()

    async def post(self, news: News) -> None:
        self._shelf.expire()  # even if nobody asks for a file again
        metrics = self._metrics
        for route, status, seconds in news.requests:
            metrics.requests.labels(route, status).inc()
            metrics.request_seconds.labels(route).observe(seconds)
        for batch in news.batches:
            metrics.batch_texts.labels(batch.model).observe(batch.texts)
            metrics.batch_tokens.labels(batch.model).observe(batch.input_tokens)
            metrics.batch_seconds.labels(batch.model).observe(batch.seconds)
            metrics.output_tokens.labels(batch.model).inc(batch.output_tokens)
            for seconds in batch.waits:
                metrics.queue_seconds.observe(seconds)
            self._counts.update({(batch.model, "requests"): len(batch.waits), (batch.model, "batches"): 1})
        self._replicas[news.replica] = time.monotonic(), news
        self._replicas = {latest.replica: self._replicas[latest.replica] for latest in self._running()}

    async def leads(self, watcher: str, aliases: dict[str, dict[str, Any]]) -> bool:
        """Whether this is the newest living watcher. If so, what it says of each served model's alias is shown."""
        now = self._watchers[watcher] = time.monotonic()
        leading = [name for name, heard in self._watchers.items() if now - heard < SILENCE_SECONDS][-1] == watcher
        if leading:
            self._aliases = aliases
        return leading

    async def note_unusable(self, error: UnusableModel | None) -> UnusableModel | None:
        """Returns the one before. Ray itself tells the watcher only a failed replica's traceback."""
        before, self._unusable = self._unusable, error
        return before

    async def has_room(self, size: int) -> bool:
        return self._shelf.has_room(size)

    async def keep_file(self, key: str, file: TranslatedFile) -> bool:
        return self._shelf.keep(key, file)

    async def find_file(self, key: str) -> TranslatedFile | Literal[False]:
        """None would mean that the board is away."""
        return self._shelf.find(key) or False

    async def describe(self, models: list[str]) -> list[dict[str, Any]]:
        return [
            {
                "requests": self._counts[model, "requests"],
                "batches": self._counts[model, "batches"],
                "replicas": sum(model in news.models for news in self._running()),
                **self._followed().get(model, {}),
            }
            for model in models
        ]

    async def exposition(self) -> bytes:
        metrics, running = self._metrics, self._running()
        metrics.replicas.set(len(running))
        metrics.queue_requests.set(sum(news.waiting_requests for news in running))
        metrics.queue_tokens.set(sum(news.waiting_tokens for news in running))
        metrics.failed_swaps.set(sum(bool(alias["failed_swap"]) for alias in self._followed().values()))
        return generate_latest(metrics.registry)

    def _running(self) -> list[News]:
        now = time.monotonic()
        return [news for heard, news in self._replicas.values() if now - heard < SILENCE_SECONDS and not news.leaving]

    def _followed(self) -> dict[str, dict[str, Any]]:
        """Nothing is, once the watcher has died."""
        watched = any(time.monotonic() - heard < SILENCE_SECONDS for heard in self._watchers.values())
        return self._aliases if watched else {}
