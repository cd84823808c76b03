"""Turns a chunk of pairs into the ids that are stored. This runs in parallel."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from workers.base.pair import Pair
from workers.corpora.chunks import Chunk
from workers.dataset.augmentation import NO_LINE
from workers.dataset.prepared import ID_TYPE
from workers.tasks import task_of
from workers.tasks.task import Encoding
from workers.tokenizers.stored import tokenizer_of


@dataclass(frozen=True)
class Encoded:
    # The source, then the target: its sentences' ids end to end, and their lengths.
    sides: list[tuple[bytes, NDArray[np.integer]]]
    too_long: list[Pair]  # of the corpus's own, as a variant is no loss


@dataclass(frozen=True)
class Encoder:
    target: str
    serialized_tokenizer: bytes
    max_length: int
    by_word: bool  # as for `Task.encoding`

    def __call__(self, chunk: Chunk) -> Encoded:
        sentences = _encoding(self.target, self.serialized_tokenizer, self.by_word).stored_ids(chunk)
        lengths = np.array([len(ids) for ids in sentences], np.int64).reshape(-1, 2) // ID_TYPE.itemsize
        fits = lengths.max(axis=1) - 1 <= self.max_length
        sides = [(b"".join(compress(sentences[side::2], fits.tolist())), lengths[fits, side]) for side in (0, 1)]
        too_long = ~fits & (chunk.lines != NO_LINE)
        return Encoded(sides, chunk.select(too_long).pairs() if too_long.any() else [])


@lru_cache(maxsize=1)
def _encoding(target: str, serialized_tokenizer: bytes, by_word: bool) -> Encoding:
    """Outlives a chunk, so that a process meets most words once. That is about four times as fast."""
    return task_of(target).encoding(tokenizer_of(serialized_tokenizer), by_word)
