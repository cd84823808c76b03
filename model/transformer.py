"""The encoder-decoder (§3, Figure 1)."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from model.attention import Memory, Past
from model.config import TransformerConfig
from model.kernels.dropout import dropout
from model.kernels.norms import Norm
from model.kernels.packing import Layout, Packed
from model.kernels.products import filled
from model.kernels.ragged import RaggedMemory
from model.layers import DecoderLayer, EncoderLayer
from model.positions import RelativePositions, position_encoding
from model.tree_guide import guidance, guide_projection, guides_from


@dataclass(frozen=True)
class Encoded:
    memories: list[Memory | RaggedMemory]  # what each decoder layer attends to
    guides: Tensor | None  # for a parser

    def select(self, sentences: Tensor) -> "Encoded":
        return Encoded([memory.select(sentences) for memory in self.memories], self.guides)


class Transformer(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.config = config
        self.recomputes_layers = False  # in the backward pass, in place of keeping their activations
        self.freezes_encoder = False
        self.call: Callable[..., Any] = operator.call  # runs a layer. Training may have it compiled
        # One matrix embeds both languages and scores the output (§3.4).
        self.embedding = nn.Embedding(config.vocab_size, config.d_model)
        nn.init.normal_(self.embedding.weight, std=config.d_model**-0.5)
        self.source_positions = position_encoding(config, causal=False)
        self.target_positions = position_encoding(config, causal=True)
        self.encoder = nn.ModuleList(EncoderLayer(config) for _ in range(config.encoder_layers))
        self.decoder = nn.ModuleList(DecoderLayer(config) for _ in range(config.decoder_layers))
        self.encoder_norm = Norm(config) if config.norm == "pre" else nn.Identity()
        self.decoder_norm = Norm(config) if config.norm == "pre" else nn.Identity()
        self.guide = guide_projection(config)
        self.untied = None if config.tied_output else nn.Parameter(self.embedding.weight.data[: config.outputs].clone())
        self.output_bias = nn.Parameter(torch.zeros(config.outputs)) if config.output_bias else None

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
        packed = Packed(source_layout.unpad(source[:, : source_layout.length]).flatten(), source_layout)
        return target_layout.pad(self.logits(self.states(packed, Packed(target.flatten(), target_layout))))

    def states(self, source: Packed, target: Packed) -> Tensor:
        """[tokens, d_model] from which to predict the token after each of `target`'s."""
        return self.decode(filled(target, self.embedding.weight), self.encode(source))[: len(target.ids)]

    def encode(self, source: Packed) -> Encoded:
        source = filled(source, self.embedding.weight)
        x = self._embed(source, self.source_positions, source.layout.length)
        x = x.detach() if self.freezes_encoder else x
        bias = self.source_positions.bias_within(source.layout)
        for layer in self.encoder:
            x = self._through(layer, x, source.layout, bias)
        x = self.encoder_norm(x)
        memories = [cast(DecoderLayer, layer).remember(x, source.layout) for layer in self.decoder]
        return Encoded(memories, None if self.config.guide == "none" else guides_from(x, self.guide))

    def decode(self, target: Packed, source: Encoded) -> Tensor:
        x = self._embed(target, self.target_positions, target.layout.length, source.guides)
        bias = self.target_positions.bias_within(target.layout)
        for layer, memory in zip(self.decoder, source.memories, strict=True):
            x = self._through(layer, x, target.layout, memory, bias)
        return self.decoder_norm(x)

    def decode_step(
        self, ids: Tensor, position: int, source: Encoded, pasts: Sequence[Past], pointers: Tensor | None
    ) -> Tensor:
        """[sentences, hypotheses] ids at one position -> [sentences * hypotheses, d_model]."""
        layout = Layout(ids.size(0), ids.size(1), torch.full((ids.numel(),), position, device=ids.device))
        x = self._embed(Packed(ids.flatten(), layout, pointers), self.target_positions, position + 1, source.guides)
        positions = self.target_positions
        bias = positions.bias(*pasts[0].surroundings()) if isinstance(positions, RelativePositions) else None
        for layer, memory, past in zip(self.decoder, source.memories, pasts, strict=True):
            x = layer(x, layout, memory, bias, past)
        return self.decoder_norm(x)

    def freeze_encoder(self) -> None:
        """The backward pass then ends at the encoder's output."""
        self.freezes_encoder = True
        for part in (self.source_positions, self.encoder, self.encoder_norm):
            part.requires_grad_(False)

    @property
    def output_matrix(self) -> Tensor:
        if self.untied is not None:
            return self.untied
        weight, rows = self.embedding.weight, self.config.output_size
        return weight if rows is None else weight[:rows]

    def logits(self, states: Tensor) -> Tensor:
        return F.linear(states, self.output_matrix, self.output_bias)

    def _through(self, layer: nn.Module, *inputs: Any) -> Tensor:
        if not (self.recomputes_layers and self.training):
            return self.call(layer, *inputs)
        return checkpoint(self.call, layer, *inputs, use_reentrant=False)

    def _embed(self, tokens: Packed, add_positions: nn.Module, length: int, guides: Tensor | None = None) -> Tensor:
        """Dropout(embedding * sqrt(d_model) + positional encoding) (§3.4, §3.5, §5.4)."""
        x = add_positions(self.embedding(tokens.ids) * self.config.d_model**0.5, tokens.layout.positions, length)
        if guides is not None:
            x = x + guidance(guides, tokens.pointers, self.embedding)
        if tokens.layout.filler:
            x = F.pad(x, (0, 0, 0, tokens.layout.filler))
        return dropout(x, self.config.dropout, self.training)
