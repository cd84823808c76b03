"""Runs the decoder one position at a time, keeping each layer's keys and values."""

from collections.abc import Sequence

import torch
from torch import Tensor

from model.kernels.packing import Packed
from model.search.cache import BeamCache
from model.search.ensemble import log_probabilities
from model.transformer import Transformer


class CachedDecoder:
    """Implements `Decoder` for one batch of sources. Several networks decode as an ensemble."""

    def __init__(self, networks: Sequence[Transformer], source: Packed) -> None:
        if any(network.training for network in networks):
            raise ValueError("Decoding needs a network in evaluation mode.")
        self.networks = networks
        sentences, device = source.layout.batch, source.ids.device
        # Selecting copies, and so lays each head's keys side by side, as a step's products read them.
        self.sources = [network.encode(source).select(torch.arange(sentences, device=device)) for network in networks]
        self.caches = [
            BeamCache(len(each.decoder), sentences, each.config.attention_window, device) for each in networks
        ]
        self.position = 0

    @torch.no_grad()
    def advance(self, ids: Tensor, pointers: Tensor | None = None) -> Tensor:
        states = []
        for network, source, cache in zip(self.networks, self.sources, self.caches, strict=True):
            cache.advance(ids.size(1))
            states.append(network.decode_step(ids, self.position, source, cache.layers, pointers))
        self.position += 1
        return log_probabilities(self.networks, states).view(*ids.shape, -1)

    def begin_with(self, tokens: Sequence[int]) -> None:
        """Gives every sentence these before its search starts, so that their probability counts for nothing."""
        paths = self.caches[0].paths
        for token in tokens:
            self.advance(paths.new_full((len(paths), 1), token))

    def keep(self, hypotheses: Tensor, sentences: Tensor | None) -> None:
        for cache in self.caches:
            cache.keep(hypotheses, sentences)
        if sentences is not None:
            self.sources = [source.select(sentences) for source in self.sources]
