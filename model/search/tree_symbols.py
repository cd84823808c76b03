"""Trees as sequences of symbols (§6.3). Reading this needs no PyTorch.

The symbols are the start of the vocabulary: `WORD`, and after it each label's opening and closing bracket.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

END = 2
WORD = 3
FIRST_BRACKET = 4


def is_opening(symbol: int) -> bool:
    return symbol >= FIRST_BRACKET and symbol % 2 == 0


class Place(NamedTuple):
    """How far a tree has been written. The last three fields are about the innermost open phrase."""

    read: int = 0
    depth: int = 0
    opener: int = 0
    start: int = 0
    outer: "Place | None" = None

    def after(self, symbol: int) -> "Place":
        """Takes any symbol, since a search also extends hypotheses that it has given up."""
        if symbol == WORD:
            return Place(self.read + 1, self.depth, self.opener, self.start, self.outer)
        if is_opening(symbol):
            return Place(self.read, self.depth + 1, symbol, self.read, self)
        if symbol > WORD and (outer := self.outer):
            return Place(self.read, outer.depth, outer.opener, outer.start, outer.outer)
        return self

    def pointers(self, starts: Sequence[int]) -> tuple[int, ...]:
        """A row of `Packed.pointers`. `starts` are where the words begin in the packed source, and then its end."""
        words = len(starts) - 1
        read = min(self.read, words)
        last_of_next = starts[read + 1] - 1 if read < words else starts[words]
        last_read = starts[read] - 1 if read else starts[words]
        return starts[read], last_of_next, last_read, starts[min(self.start, words)], self.opener


def word_starts(sources: Sequence[Sequence[int]], begins_word: Sequence[bool]) -> list[list[int]]:
    offsets = accumulate(map(len, sources), initial=0)
    return [
        [offset + index for index, token in enumerate(source) if begins_word[token] or token == END]
        for source, offset in zip(sources, offsets, strict=False)
    ]


def pointers_of(
    sources: Sequence[Sequence[int]], targets: Sequence[Sequence[int]], begins_word: Sequence[bool]
) -> list[tuple[int, ...]]:
    """[target tokens, 5]: where each tree stands before each of its symbols."""
    rows = []
    for starts, target in zip(word_starts(sources, begins_word), targets, strict=True):
        place = Place()
        for symbol in target:
            rows.append(place.pointers(starts))
            place = place.after(symbol)
    return rows
