"""Multi-head scaled dot-product attention (§3.2). The kernels that it calls give the same result sooner."""

from dataclasses import dataclass
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.config import Architecture
from model.kernels.fused_attention import fused_is_faster, in_float32_on_cpu
from model.kernels.packing import Layout
from model.kernels.products import Linear
from model.kernels.ragged import RaggedAttention, RaggedMemory
from model.kernels.window import attend_within


class Attention(nn.Module):
    def __init__(self, config: Architecture) -> None:
        super().__init__()
        self.heads = config.heads
        self.key_width = config.heads * config.key_size
        self.value_width = config.heads * config.value_size
        self.dropout = config.attention_dropout
        self.output = projection(self.value_width, config.d_model, gain=config.branch_gain, bias=config.biases)
        self.scale = 1.0 if config.attention == "dot" else config.key_size**-0.5
        self.additive = AdditiveScores(config) if config.attention == "additive" else None
        self.ragged = RaggedAttention(config, self.scale)

    def weights(self, queries: Tensor, keys: Tensor, mask: Tensor | None, causal: bool = False) -> Tensor:
        """softmax(Q K^T / sqrt(d_k)), as [batch, heads, queries, keys]. What is masked scores -inf (§3.2.3)."""
        scores = queries @ keys.mT * self.scale if self.additive is None else self.additive(queries, keys)
        mask = scores.new_ones(scores.shape[-2:], dtype=torch.bool).tril() if causal else mask
        if mask is not None:
            scores = scores + mask if mask.is_floating_point() else scores.where(mask, -torch.inf)
        return scores.softmax(-1)

    @in_float32_on_cpu
    def attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, causal: bool = False
    ) -> Tensor:
        """Attention(Q, K, V) = softmax(Q K^T / sqrt(d_k)) V (equation 1), for every head."""
        rate = self.dropout if self.training else 0.0
        if self.additive is None and fused_is_faster(queries, self.training):
            return F.scaled_dot_product_attention(queries, keys, values, mask, rate, causal, scale=self.scale)
        return F.dropout(self.weights(queries, keys, mask, causal), rate) @ values

    def combine(self, heads: Tensor, layout: Layout) -> Tensor:
        """Concat(head_1, ..., head_h) W^O (§3.2.2): [batch, heads, length, d_v] -> [tokens, d_model]."""
        return self.output(layout.unpad(heads.transpose(1, 2)))


class SelfAttention(Attention):
    """Queries, keys and values all come from the layer before (§3.2.3)."""

    def __init__(self, config: Architecture, causal: bool) -> None:
        super().__init__(config)
        self.causal = causal
        self.window = config.attention_window
        widths = self.key_width, self.key_width, self.value_width
        self.query_key_value = projection(config.d_model, *widths, bias=config.biases)

    def forward(self, x: Tensor, layout: Layout, bias: Tensor | None = None, past: "Past | None" = None) -> Tensor:
        """`bias` comes from relative positions. It is added to the scores, and masks what it must."""
        projected = self.query_key_value(x)
        if past is None and bias is None and self.training and self.ragged.takes(projected, layout, self.window):
            return self.output(self.ragged.to_itself(projected, layout, self.causal, self.window))
        parts = layout.pad(projected).split_with_sizes((self.key_width, self.key_width, self.value_width), -1)
        queries, keys, values = (split_heads(part, self.heads) for part in parts)
        if past is not None:
            keys, values, mask = past.extend(keys, values)
            heads = self.attend(queries, keys, values, mask if bias is None else bias)
        elif bias is not None:
            heads = self.attend(queries, keys, values, bias)
        elif self.window and layout.length > self.window + 1:
            heads = attend_within(self.attend, queries, keys, values, layout.mask, self.window, self.causal)
        else:
            # Padding comes after the real tokens, so a causal mask hides it already.
            heads = self.attend(queries, keys, values, None if self.causal else layout.mask, self.causal)
        return self.combine(heads, layout)


class CrossAttention(Attention):
    """Queries come from the decoder, and keys and values from the encoder's output (§3.2.3)."""

    def __init__(self, config: Architecture) -> None:
        super().__init__(config)
        self.query = projection(config.d_model, self.key_width, bias=config.biases)
        self.key_value = projection(config.d_model, self.key_width, self.value_width, bias=config.biases)

    def remember(self, encoded: Tensor, layout: Layout) -> "Memory | RaggedMemory":
        projected = self.key_value(encoded)
        if self.training and self.ragged.takes(projected, layout):
            return RaggedMemory(projected, layout)
        keys, values = layout.pad(projected).split([self.key_width, self.value_width], -1)
        return Memory(split_heads(keys, self.heads), split_heads(values, self.heads), layout.mask)

    def forward(self, x: Tensor, layout: Layout, memory: "Memory | RaggedMemory") -> Tensor:
        if isinstance(memory, RaggedMemory):
            return self.output(self.ragged.to_memory(self.query(x), layout, memory))
        queries = split_heads(layout.pad(self.query(x)), self.heads)
        return self.combine(self.attend(queries, memory.keys, memory.values, memory.mask), layout)


class AdditiveScores(nn.Module):
    """v . tanh(q + k), with one v for each head (Bahdanau et al. 2014). It holds d_k numbers for every score."""

    def __init__(self, config: Architecture) -> None:
        super().__init__()
        self.v = nn.Parameter(nn.init.normal_(torch.empty(config.heads, config.key_size), std=config.key_size**-0.5))

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        """[batch, heads, queries, keys]"""
        return ((queries[:, :, :, None] + keys[:, :, None]).tanh() * self.v[:, None, None]).sum(-1)


@dataclass(frozen=True)
class Memory:
    """The source, as one decoder layer attends to it."""

    keys: Tensor  # [batch, heads, length, d_k]
    values: Tensor  # [batch, heads, length, d_v]
    mask: Tensor | None  # [batch, 1, 1, length]

    def select(self, rows: Tensor) -> "Memory":
        mask = None if self.mask is None else self.mask.index_select(0, rows)
        return Memory(self.keys.index_select(0, rows), self.values.index_select(0, rows), mask)


class Past(Protocol):
    """What a search keeps of the positions decoded so far, for one layer."""

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Takes the newest position's. Returns all keys, all values, and which of them each query may see."""

    def surroundings(self) -> tuple[Tensor, Tensor]:
        """Of the keys that `extend` will return: [sentences, 1, keys] offsets from the query, and their mask."""


def projection(inputs: int, *outputs: int, gain: float = 1.0, bias: bool = True) -> nn.Linear:
    """Several projections of one input as one layer, each Glorot-initialised as if it stood alone."""
    layer = Linear(inputs, sum(outputs), bias)
    for block in layer.weight.data.split(outputs):
        nn.init.xavier_uniform_(block, gain)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def split_heads(x: Tensor, heads: int) -> Tensor:
    """[batch, length, heads * size] -> [batch, heads, length, size] (§3.2.2)."""
    batch, length, _ = x.shape
    return x.view(batch, length, heads, -1).transpose(1, 2)
