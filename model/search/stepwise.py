"""Runs the decoder one position at a time, keeping each layer's keys and values."""

from collections.abc import Sequence

import torch
from torch import Tensor

from model.kernels.packing import Packed
from model.search.cache import BeamCache
from model.transformer import Transformer


class CachedDecoder:
    """Implements `Decoder` for one batch of sources."""

    def __init__(self, network: Transformer, source: Packed) -> None:
        if network.training:
            raise ValueError("Decoding needs a network in evaluation mode.")
        self.network = network
        sentences, device = source.layout.batch, source.ids.device
        # Selecting copies, and so lays each head's keys side by side, as a step's products read them.
        self.source = network.encode(source).select(torch.arange(sentences, device=device))
        self.cache = BeamCache(len(network.decoder), sentences, network.config.attention_window, device)
        self.position = 0

    @torch.no_grad()
    def advance(self, ids: Tensor, pointers: Tensor | None = None) -> Tensor:
        self.cache.advance(ids.size(1))
        states = self.network.decode_step(ids, self.position, self.source, self.cache.layers, pointers)
        self.position += 1
        logits = self.network.logits(states)
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32)).view(*ids.shape, -1)
        # In place: a second tensor of this size would not fit the cache.
        return torch.log_softmax(logits, -1, out=logits)

    def begin_with(self, tokens: Sequence[int]) -> None:
        """Gives every sentence these before its search starts, so that their probability counts for nothing."""
        paths = self.cache.paths
        for token in tokens:
            self.advance(paths.new_full((len(paths), 1), token))

    def keep(self, hypotheses: Tensor, sentences: Tensor | None) -> None:
        self.cache.keep(hypotheses, sentences)
        if sentences is not None:
            self.source = self.source.select(sentences)
