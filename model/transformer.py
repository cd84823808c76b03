"""The encoder-decoder (§3, Figure 1)."""

from collections.abc import Sequence
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.attention import KeyValueCache, Memory
from model.config import TransformerConfig
from model.dropout import dropout
from model.layers import DecoderLayer, EncoderLayer, layer_norm
from model.packing import Layout, Packed
from model.positions import position_encoding


class Transformer(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.config = config
        # One matrix embeds both languages and scores the output (§3.4).
        self.embedding = nn.Embedding(config.vocab_size, config.d_model)
        nn.init.normal_(self.embedding.weight, std=config.d_model**-0.5)
        self.source_positions = position_encoding(config)
        self.target_positions = position_encoding(config)
        self.encoder = nn.ModuleList(EncoderLayer(config) for _ in range(config.encoder_layers))
        self.decoder = nn.ModuleList(DecoderLayer(config) for _ in range(config.decoder_layers))
        self.encoder_norm = layer_norm(config) if config.norm == "pre" else nn.Identity()
        self.decoder_norm = layer_norm(config) if config.norm == "pre" else nn.Identity()

    def forward(self, source: Tensor, target: Tensor, source_lengths: Tensor | None = None) -> Tensor:
        """Logits [batch, target length, vocab_size] for the token after each of `target`'s.

        `source` and `target` are [batch, length] ids, padded on the right with any valid id. `target` is the decoder's
        input, start symbol first. `source_lengths` is needed if the sources are padded.
        """
        batch, length = source.shape
        lengths = torch.full((batch,), length) if source_lengths is None else source_lengths.cpu()
        if len(target) != batch or lengths.shape != (batch,) or lengths.min() < 1 or lengths.max() > length:
            raise ValueError(f"{batch} sources need as many targets, and source_lengths between 1 and {length}")
        source_layout = Layout.of(lengths, source.device)
        target_layout = Layout.of(torch.full((batch,), target.size(1)), target.device)
        memories = self.encode(Packed(source_layout.unpad(source[:, : source_layout.length]).flatten(), source_layout))
        return target_layout.pad(self.logits(self.decode(Packed(target.flatten(), target_layout), memories)))

    def encode(self, source: Packed) -> list[Memory]:
        """What each decoder layer attends to."""
        x = self._embed(source, self.source_positions, source.layout.length)
        for layer in self.encoder:
            x = layer(x, source.layout)
        x = self.encoder_norm(x)
        return [cast(DecoderLayer, layer).remember(x, source.layout) for layer in self.decoder]

    def decode(self, target: Packed, memories: Sequence[Memory]) -> Tensor:
        """[tokens, d_model]"""
        x = self._embed(target, self.target_positions, target.layout.length)
        for layer, memory in zip(self.decoder, memories, strict=True):
            x = layer(x, target.layout, memory)
        return self.decoder_norm(x)

    def decode_step(
        self, ids: Tensor, position: int, memories: Sequence[Memory], caches: Sequence[KeyValueCache]
    ) -> Tensor:
        """[sentences, hypotheses] ids at one position -> [sentences * hypotheses, d_model]."""
        layout = Layout(ids.size(0), ids.size(1), torch.full((ids.numel(),), position, device=ids.device))
        x = self._embed(Packed(ids.flatten(), layout), self.target_positions, position + 1)
        for layer, memory, cache in zip(self.decoder, memories, caches, strict=True):
            x = layer(x, layout, memory, cache)
        return self.decoder_norm(x)

    def logits(self, states: Tensor) -> Tensor:
        return F.linear(states, self.embedding.weight)

    def _embed(self, tokens: Packed, add_positions: nn.Module, length: int) -> Tensor:
        x = add_positions(self.embedding(tokens.ids) * self.config.d_model**0.5, tokens.layout.positions, length)
        return dropout(x, self.config.dropout, self.training)
