"""Work in shards, which wait in storage and leave their results there.

A shard is named by its content. So a result is never taken for that of other text, whatever changed in between,
and whoever cuts the same text again finds what was finished.
"""

import json
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from workers.base.errors import WorkFailed
from workers.base.files import json_hash
from workers.base.locations import Location

# Part of the name of a folder of results: raise it when they would be read differently.
FORMAT_VERSION = 1
SHARDS_FOLDER = "shards"  # in a run's folder, for what only that run needs
WAITING_FOLDER = "waiting"  # in that
SHARD_ITEMS = 1000
SHARD_CHARACTERS = 200_000
# The time left goes by this many of the latest shards, so a wait for the cluster is soon forgotten.
PACE_SHARDS = 200
REPORT_SECONDS = 2.0

Item = TypeVar("Item")
# From a shard to its result, both plain JSON. It is pickled for each engine.
Answer = Callable[[Any], Any]
# Calls the function with each name at least once, anywhere, and yields the names as they are done.
Pool = Callable[[Callable[[str], None], Sequence[str]], Iterator[str]]


def in_this_process(work: Callable[[str], None], names: Sequence[str]) -> Iterator[str]:
    for name in names:
        work(name)
        yield name


def in_shards(items: Iterable[Item], length: Callable[[Item], int]) -> Iterator[list[Item]]:
    shard, characters = list[Item](), 0
    for item in items:
        shard.append(item)
        characters += length(item)
        if len(shard) == SHARD_ITEMS or characters >= SHARD_CHARACTERS:
            yield shard
            shard, characters = [], 0
    if shard:
        yield shard


def now_and_then(items: Iterable[Item]) -> Iterator[Item]:
    """Takes them all, and yields one whenever a report is due."""
    due = 0.0
    for item in items:
        if time.monotonic() >= due:
            yield item
            due = time.monotonic() + REPORT_SECONDS


def results_name(settings: Any) -> str:
    """For the folder of all results with these settings."""
    return json_hash([FORMAT_VERSION, settings])


def read_shard(place: Location) -> Any:
    try:
        return json.loads(place.read_bytes().decode(errors="surrogatepass"))
    except ValueError as error:
        raise WorkFailed(f"{place} is damaged. Delete it, and resume the job.") from error


def _write_shard(place: Location, content: Any) -> None:
    with place.writing_file() as stream:
        stream.write(json.dumps(content, ensure_ascii=False).encode(errors="surrogatepass"))


class Progress(NamedTuple):
    lines: int
    total_lines: int
    share: float  # of the characters
    seconds_left: float | None


class _Size(NamedTuple):
    lines: int
    characters: int


class Backlog:
    """It holds only the shards' names and sizes, so its memory hardly grows with the text."""

    def __init__(self, run_folder: Location, results: Location) -> None:
        self._waiting, self._results = run_folder / SHARDS_FOLDER / WAITING_FOLDER, results
        self._finished = {each.name for each in results.children()}
        self._left: dict[str, _Size] = {}
        self._lines = self._characters = self._lines_left = self._characters_left = 0
        self._pace: deque[tuple[float, int]] = deque(maxlen=PACE_SHARDS)

    def add(self, shard: Any, lines: int, characters: int) -> str:
        name = json_hash(shard)
        self._lines, self._characters = self._lines + lines, self._characters + characters
        if name not in self._finished and name not in self._left:
            _write_shard(self._waiting / name, shard)
            self._left[name] = _Size(lines, characters)
            self._lines_left, self._characters_left = self._lines_left + lines, self._characters_left + characters
        return name

    def is_finished(self, name: str) -> bool:
        return name not in self._left

    def result(self, name: str) -> Any:
        return read_shard(self._results / name)

    def work_off(self, answer: Answer, pool: Pool) -> Iterator[str]:
        """Yields each shard's name once its result is stored."""
        self._pace.append((time.monotonic(), self._characters_left))
        for name in pool(_Work(self._waiting, self._results, answer), list(self._left)) if self._left else ():
            if size := self._left.pop(name, None):
                self._lines_left -= size.lines
                self._characters_left -= size.characters
                self._pace.append((time.monotonic(), self._characters_left))
                yield name
        self._waiting.remove()

    @property
    def progress(self) -> Progress:
        left, seconds_left = self._characters_left, None
        if self._pace and (done := self._pace[0][1] - left):
            seconds_left = (self._pace[-1][0] - self._pace[0][0]) * left / done
        return Progress(self._lines - self._lines_left, self._lines, 1 - left / max(1, self._characters), seconds_left)


@dataclass(frozen=True)
class _Work:
    waiting: Location
    results: Location
    answer: Answer

    def __call__(self, name: str) -> None:
        # An engine may have died just after it wrote the result, or another job may have had the same shard.
        if not (self.results / name).exists():
            _write_shard(self.results / name, self.answer(read_shard(self.waiting / name)))
