"""All that can be said of a chunk without knowing the others. This is the part of screening that runs in parallel."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from workers.base.pair import has_empty_side
from workers.corpora.checks.misalignment import Evidence, gather_evidence
from workers.corpora.checks.repeats import hashes_of
from workers.corpora.chunks import Chunk, Mask
from workers.corpora.held_out import HeldOut

# "Hi." and "Guten Tag!" differ by a large ratio, but not by many characters.
MIN_LENGTH_DIFFERENCE = 15
_WIDE_CHARACTER = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")


@dataclass(frozen=True)
class Findings:
    broken: dict[str, Mask]  # by rule
    hashes: NDArray[np.uint64]
    word_counts: dict[str, Counter[int]]  # by side
    alignment: Evidence


@dataclass(frozen=True)
class Examiner:
    max_ratio: float
    has_wide_characters: bool
    held_out: HeldOut

    def __call__(self, chunk: Chunk) -> Findings:
        pairs = chunk.pairs()
        length = _length_in_letters if self.has_wide_characters else len
        lengths = [length(pair.source) for pair in pairs], [length(pair.target) for pair in pairs]
        shorter, longer = np.sort(lengths, axis=0)
        broken = {
            "empty": np.array([has_empty_side(pair) for pair in pairs]),
            "length_ratio": (longer > self.max_ratio * shorter) & (longer - shorter > MIN_LENGTH_DIFFERENCE),
            "copy": np.array([source.casefold() == target.casefold() for source, target, _ in pairs]),
            "overlap": np.array([self.held_out.overlaps(source, target) for source, target, _ in pairs]),
        }
        word_counts = {
            "source": Counter([len(pair.source.split()) for pair in pairs]),
            "target": Counter([len(pair.target.split()) for pair in pairs]),
        }
        return Findings(broken, hashes_of(pairs), word_counts, gather_evidence(pairs))


def _length_in_letters(text: str) -> int:
    """A Chinese, Japanese or Korean character says about as much as three letters."""
    return len(text) + 2 * len(_WIDE_CHARACTER.findall(text))
