"""All that can be said of a chunk without knowing the others. This is the part of screening that runs in parallel."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from workers.base.pair import is_empty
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
        sides = chunk.sides()
        sources, targets = sides[::2], sides[1::2]
        lengths = _each(_length_in_letters if self.has_wide_characters else len, sides)
        shorter, longer = np.sort(lengths.T, axis=0)
        broken = {
            "empty": _each(is_empty, sides).any(axis=1),
            "length_ratio": (longer > self.max_ratio * shorter) & (longer - shorter > MIN_LENGTH_DIFFERENCE),
            "copy": np.array(list(map(_is_copy, sources, targets))),
            "overlap": np.array(list(map(self.held_out.overlaps, sources, targets))),
        }
        word_counts = {
            "source": Counter(map(len, map(str.split, sources))),
            "target": Counter(map(len, map(str.split, targets))),
        }
        return Findings(broken, hashes_of(chunk.text), word_counts, gather_evidence(sides, chunk.lines))


def _each(measure: Callable[[str], int], sides: list[str]) -> np.ndarray:
    """[pairs, side]"""
    return np.array(list(map(measure, sides))).reshape(-1, 2)


def _is_copy(source: str, target: str) -> bool:
    # Folding is slow beyond ASCII, and the first letters settle nearly every pair.
    return source[:4].casefold()[:4] == target[:4].casefold()[:4] and source.casefold() == target.casefold()


def _length_in_letters(text: str) -> int:
    """A Chinese, Japanese or Korean character says about as much as three letters."""
    return len(text) + 2 * len(_WIDE_CHARACTER.findall(text))
