"""A decoder that can write nothing but a tree over its input's words (§6.3)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from model.kernels.packing import Packed
from model.search.stepwise import CachedDecoder
from model.search.tree_symbols import END, FIRST_BRACKET, WORD, Place, word_starts
from model.transformer import Transformer


class TreeDecoder(CachedDecoder):
    """Rules out each symbol after which no tree could be finished within its limit, which must allow for the words."""

    def __init__(
        self,
        networks: Sequence[Transformer],
        sources: Sequence[Sequence[int]],
        begins_word: Sequence[bool],
        limits: Sequence[int],
    ) -> None:
        super().__init__(networks, Packed.of(sources, networks[0].embedding.weight.device))
        self._sentences = list(zip(word_starts(sources, begins_word), limits, strict=True))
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
