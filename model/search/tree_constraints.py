"""Trees as sequences of symbols (§6.3), and a decoder that can write nothing but a tree over its input's words.

The symbols are the start of the vocabulary: `WORD`, and after it each label's opening and closing bracket.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from model.kernels.packing import Packed
from model.search.stepwise import CachedDecoder
from model.transformer import Transformer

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


def _word_starts(sources: Sequence[Sequence[int]], begins_word: Sequence[bool]) -> list[list[int]]:
    offsets = accumulate(map(len, sources), initial=0)
    return [
        [offset + index for index, token in enumerate(source) if begins_word[token] or token == END]
        for source, offset in zip(sources, offsets, strict=False)
    ]


def pointers_of(
    sources: Sequence[Sequence[int]], targets: Sequence[Sequence[int]], begins_word: Sequence[bool]
) -> Tensor:
    """[target tokens, 5]: where each tree stands before each of its symbols."""
    rows = []
    for starts, target in zip(_word_starts(sources, begins_word), targets, strict=True):
        place = Place()
        for symbol in target:
            rows.append(place.pointers(starts))
            place = place.after(symbol)
    return torch.tensor(rows)


class TreeDecoder(CachedDecoder):
    """Rules out each symbol after which no tree could be finished within its limit, which must allow for the words."""

    def __init__(
        self, network: Transformer, sources: Sequence[Sequence[int]], begins_word: Sequence[bool], limits: Sequence[int]
    ) -> None:
        super().__init__(network, Packed.of(sources, network.embedding.weight.device))
        self._sentences = list(zip(_word_starts(sources, begins_word), limits, strict=True))
        self._places = [Place()] * len(sources)

    def advance(self, ids: Tensor, pointers: Tensor | None = None) -> Tensor:
        hypotheses = ids.size(1)
        self._places = list(map(Place.after, self._places, ids.flatten().tolist()))
        rows, moves = [], []
        for row, place in enumerate(self._places):
            starts, limit = self._sentences[row // hypotheses]
            unread = len(starts) - 1 - place.read
            may_open = unread > 0 and self.position + unread + place.depth + 2 <= limit
            may_close = place.depth > 0 and place.start < place.read
            rows.append(place.pointers(starts))
            moves.append((may_open, unread > 0, unread == 0 == place.depth, place.opener + 1 if may_close else -1))
        log_probs = super().advance(ids, torch.tensor(rows, device=ids.device))
        opens, reads, ends, closer = torch.tensor(moves, device=ids.device).unbind(1)
        allowed = torch.arange(log_probs.size(-1), device=ids.device) == closer[:, None]
        allowed[:, FIRST_BRACKET::2], allowed[:, WORD], allowed[:, END] = opens[:, None] > 0, reads > 0, ends > 0
        return log_probs.masked_fill_(~allowed.view_as(log_probs), -math.inf)

    def keep(self, hypotheses: Tensor, sentences: Tensor | None) -> None:
        super().keep(hypotheses, sentences)
        self._places = [self._places[row] for row in hypotheses.tolist()]
        if sentences is not None:
            self._sentences = [self._sentences[row] for row in sentences.tolist()]
