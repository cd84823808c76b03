"""Runs the decoder one position at a time, keeping each layer's keys and values."""

from torch import Tensor

from model.attention import KeyValueCache
from model.loss import log_probabilities
from model.packing import Packed
from model.transformer import Transformer


class CachedDecoder:
    """Implements `model.search.Decoder` for one batch of sources."""

    def __init__(self, network: Transformer, source: Packed) -> None:
        self.network = network
        self.memories = network.encode(source)
        self.caches = [KeyValueCache() for _ in self.memories]
        self.position = 0

    def advance(self, ids: Tensor) -> Tensor:
        states = self.network.decode_step(ids, self.position, self.memories, self.caches)
        self.position += 1
        return log_probabilities(self.network.logits(states)).view(*ids.shape, -1)

    def keep(self, hypotheses: Tensor, sentences: Tensor | None) -> None:
        for cache in self.caches:
            cache.reorder(hypotheses)
        if sentences is not None:
            self.memories = [memory.select(sentences) for memory in self.memories]
