"""Runs of pairs, packed so that they are cheap to send to another process or to put aside on disk."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import compress, islice
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from workers.base.pair import Pair
from workers.corpora.checks.misalignment import WINDOW

CHUNK_PAIRS = 128 * WINDOW
# A chunk of very long lines is closed early.
CHUNK_BYTES = 8_000_000

Item = TypeVar("Item")
Result = TypeVar("Result")
Mask = NDArray[np.bool_]


class Mapper(Protocol):
    """Like `map`: results come in order, and only a bounded number of items is taken ahead of them.

    The function, the items and the results can be pickled, and name no file, so the work may be done anywhere.
    """

    def __call__(self, function: Callable[[Item], Result], items: Iterable[Item], /) -> Iterator[Result]: ...


@dataclass(frozen=True)
class Chunk:
    text: bytes  # each pair's source and then its target, joined by \n, which no side holds
    lines: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.lines)

    def sides(self) -> list[str]:
        return self.text.decode().split("\n") if len(self) else []

    def pairs(self) -> list[Pair]:
        sides = self.sides()
        return list(map(Pair, sides[::2], sides[1::2], self.lines.tolist()))

    def select(self, mask: Mask) -> "Chunk":
        if mask.all():
            return self
        return Chunk(b"\n".join(compress(self.text.split(b"\n"), mask.repeat(2).tolist())), self.lines[mask])


def chunked(pairs: Iterable[Pair], watch: Callable[[list[Pair]], None]) -> Iterator[Chunk]:
    """Every chunk but the last is a whole number of alignment windows. `watch` sees the pairs as they pass."""
    remaining = iter(pairs)
    while True:
        texts: list[bytes] = []
        lines: list[int] = []
        size = 0
        while len(lines) < CHUNK_PAIRS and size < CHUNK_BYTES and (window := list(islice(remaining, WINDOW))):
            watch(window)
            texts.append("\n".join([side for pair in window for side in pair[:2]]).encode())
            lines += [pair.line for pair in window]
            size += len(texts[-1])
        if not lines:
            return
        yield Chunk(b"\n".join(texts), np.array(lines, np.int64))


def with_results(
    mapper: Mapper, function: Callable[[Chunk], Result], chunks: Iterable[Chunk]
) -> Iterator[tuple[Chunk, Result]]:
    """Each chunk beside its result, so that the text need not be sent back."""
    waiting: deque[Chunk] = deque()

    def noted() -> Iterator[Chunk]:
        for chunk in chunks:
            waiting.append(chunk)
            yield chunk

    for result in mapper(function, noted()):
        yield waiting.popleft(), result
