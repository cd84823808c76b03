"""Screened pairs wait on disk for the vocabulary, so that each corpus is parsed and screened once."""

import pickle
import random
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
from numpy.typing import NDArray

from workers.corpora.chunks import Chunk

# SentencePiece learns nothing from a longer sentence, so the sample need not hold one.
MAX_SAMPLED_BYTES = 4192


class Spool:
    """`file` must be a private one, since it is unpickled."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._chunks = 0
        self.pairs = 0

    def add(self, chunk: Chunk) -> None:
        if len(chunk):
            pickle.dump(chunk, self._file)
            self._chunks += 1
            self.pairs += len(chunk)

    def __iter__(self) -> Iterator[Chunk]:
        self._file.seek(0)
        for _ in range(self._chunks):
            yield pickle.load(self._file)


def sampled_sentences(spools: Sequence[Spool], size: int, sides_taken: int = 2) -> Iterator[str]:
    """The first or both sides of a uniform sample of `size` pairs, the same on every run."""
    chosen = _reservoir(sum(spool.pairs for spool in spools), size)
    places = np.argsort(chosen)
    chosen = chosen[places]
    sample = [b""] * len(chosen)
    start = 0
    for chunk in (chunk for spool in spools for chunk in spool):
        sides = chunk.text.split(b"\n")
        within = slice(*np.searchsorted(chosen, [start, start + len(chunk)]))
        for place, index in zip(places[within].tolist(), (chosen[within] - start).tolist(), strict=True):
            pair = sides[2 * index : 2 * index + sides_taken]
            sample[place] = b"\n".join([side for side in pair if len(side) <= MAX_SAMPLED_BYTES])
        start += len(chunk)
    # Each pair is let go as the learner takes its own copy.
    sample.reverse()
    while sample:
        yield from sample.pop().decode().split("\n")


def _reservoir(total: int, size: int) -> NDArray[np.integer]:
    """Drawing in another way would change the vocabulary of every large corpus, and so the prepared format."""
    generator = random.Random(0)
    chosen = np.arange(min(total, size))
    for seen in range(size, total):
        if (place := generator.randrange(seen + 1)) < size:
            chosen[place] = seen
    return chosen
