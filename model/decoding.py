"""Runs the decoder one position at a time, keeping each layer's keys and values."""

import torch
from torch import Tensor

from model.attention import KeyValueCache
from model.packing import Packed
from model.transformer import Transformer


class CachedDecoder:
    """Implements `model.search.Decoder` for one batch of sources."""

    def __init__(self, network: Transformer, source: Packed) -> None:
        self.network = network
        self.source = network.encode(source)
        self.caches = [KeyValueCache() for _ in self.source.memories]
        self.position = 0

    @torch.no_grad()
    def advance(self, ids: Tensor, pointers: Tensor | None = None) -> Tensor:
        states = self.network.decode_step(ids, self.position, self.source, self.caches, pointers)
        self.position += 1
        logits = self.network.logits(states)
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32)).view(*ids.shape, -1)
        # In place: a second tensor of this size would not fit the cache.
        return torch.log_softmax(logits, -1, out=logits)

    def keep(self, hypotheses: Tensor, sentences: Tensor | None) -> None:
        for cache in self.caches:
            cache.reorder(hypotheses)
        if sentences is not None:
            self.source = self.source.select(sentences)
