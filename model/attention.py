"""Multi-head scaled dot-product attention (§3.2)."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.cache import LayerCache
from model.config import Architecture
from model.kernels.packing import Layout
from model.kernels.products import Linear
from model.kernels.ragged import attend_ragged, has_kernel
from model.window import attend_within

# On a CPU the fused kernel has a fixed cost for each head of each row, which a beam's few queries do not repay.
MIN_ROWS_FOR_PLAIN_PRODUCTS = 4
MAX_QUERIES_FOR_PLAIN_PRODUCTS = 8


def projection(inputs: int, *outputs: int, gain: float = 1.0) -> nn.Linear:
    """Several projections of one input as one layer, each Glorot-initialised as if it stood alone."""
    layer = Linear(inputs, sum(outputs))
    for block in layer.weight.data.split(outputs):
        nn.init.xavier_uniform_(block, gain)
    nn.init.zeros_(layer.bias)
    return layer


def split_heads(x: Tensor, heads: int) -> Tensor:
    """[batch, length, heads * size] -> [batch, heads, length, size] (§3.2.2)."""
    batch, length, _ = x.shape
    return x.view(batch, length, heads, -1).transpose(1, 2)


@dataclass(frozen=True)
class Memory:
    """What queries attend to."""

    keys: Tensor  # [batch, heads, length, d_k]
    values: Tensor  # [batch, heads, length, d_v]
    mask: Tensor | None = None  # [batch, 1, 1 or queries, length]

    def select(self, rows: Tensor) -> "Memory":
        mask = None if self.mask is None else self.mask.index_select(0, rows)
        return Memory(self.keys.index_select(0, rows), self.values.index_select(0, rows), mask)


@dataclass(frozen=True)
class RaggedMemory:
    """The same without padding, for training."""

    keys_and_values: Tensor  # [tokens, 2, heads, d_k]
    layout: Layout

    def select(self, rows: Tensor) -> Memory:
        raise ValueError("Decoding needs a network in evaluation mode.")


class AdditiveScores(nn.Module):
    """v . tanh(q + k), with one v for each head (Bahdanau et al. 2014). It holds d_k numbers for every score."""

    def __init__(self, config: Architecture) -> None:
        super().__init__()
        self.v = nn.Parameter(nn.init.normal_(torch.empty(config.heads, config.key_size), std=config.key_size**-0.5))

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        """[batch, heads, queries, keys]"""
        return ((queries[:, :, :, None] + keys[:, :, None]).tanh() * self.v[:, None, None]).sum(-1)


class Attention(nn.Module):
    def __init__(self, config: Architecture) -> None:
        super().__init__()
        self.heads = config.heads
        self.key_width = config.heads * config.key_size
        self.value_width = config.heads * config.value_size
        self.dropout = config.attention_dropout
        self.output = projection(self.value_width, config.d_model, gain=config.branch_gain)
        self.scale = 1.0 if config.attention == "dot" else config.key_size**-0.5
        self.additive = AdditiveScores(config) if config.attention == "additive" else None

    def attend(self, queries: Tensor, memory: Memory, layout: Layout, causal: bool = False) -> Tensor:
        """[batch, heads, length, d_k] -> [tokens, d_model]."""
        return self._combine(self._weigh(queries, memory.keys, memory.values, memory.mask, causal), layout)

    def _weigh(
        self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, causal: bool = False
    ) -> Tensor:
        """softmax(Q K^T / sqrt(d_k)) V"""
        if queries.is_cpu and torch.is_autocast_enabled("cpu"):
            # On a CPU the fused kernel's backward pass is many times slower in bfloat16.
            with torch.autocast("cpu", enabled=False):
                return self._weigh(queries.float(), keys.float(), values.float(), mask, causal).to(queries.dtype)
        rate = self.dropout if self.training else 0.0
        if self.additive is None and not self._prefers_plain_products(queries):
            return F.scaled_dot_product_attention(queries, keys, values, mask, rate, causal, scale=self.scale)
        scores = queries @ keys.mT * self.scale if self.additive is None else self.additive(queries, keys)
        mask = scores.new_ones(scores.shape[-2:], dtype=torch.bool).tril() if causal else mask
        scores = scores if mask is None else scores.where(mask, -torch.inf)
        return F.dropout(scores.softmax(-1), rate) @ values

    def _combine(self, attended: Tensor, layout: Layout) -> Tensor:
        return self.output(layout.unpad(attended.transpose(1, 2)))

    def _can_skip_padding(self, projected: Tensor, layout: Layout, window: int | None = None) -> bool:
        is_plain = self.additive is None and not self.dropout and self.key_width == self.value_width
        return self.training and is_plain and has_kernel(projected, self.key_width // self.heads, layout.length, window)

    def _ragged_parts(self, projected: Tensor) -> Tensor:
        """[tokens, parts * heads * size] -> [tokens, parts, heads, size]."""
        return projected.unflatten(-1, (-1, self.heads, self.key_width // self.heads))

    def _prefers_plain_products(self, queries: Tensor) -> bool:
        rows, _, length, _ = queries.shape
        is_flat = length <= MAX_QUERIES_FOR_PLAIN_PRODUCTS and rows >= MIN_ROWS_FOR_PLAIN_PRODUCTS
        return is_flat and queries.is_cpu and not self.training


class SelfAttention(Attention):
    def __init__(self, config: Architecture, causal: bool) -> None:
        super().__init__(config)
        self.causal = causal
        self.window = config.attention_window
        self.query_key_value = projection(config.d_model, self.key_width, self.key_width, self.value_width)

    def forward(self, x: Tensor, layout: Layout, cache: LayerCache | None = None) -> Tensor:
        projected = self.query_key_value(x)
        if cache is None and self._can_skip_padding(projected, layout, self.window):
            attended = attend_ragged(
                [self._ragged_parts(projected)], (layout, layout), self.scale, self.causal, self.window
            )
            return self.output(attended.flatten(1))
        parts = layout.pad(projected).split_with_sizes((self.key_width, self.key_width, self.value_width), -1)
        queries, keys, values = (split_heads(part, self.heads) for part in parts)
        if cache is not None:
            return self.attend(queries, Memory(*cache.extend(keys, values)), layout)
        if self.window and layout.length > self.window + 1:
            attended = attend_within(self._weigh, queries, keys, values, layout.mask, self.window, self.causal)
            return self._combine(attended, layout)
        # Padding comes after the real tokens, so a causal mask hides it already.
        return self.attend(queries, Memory(keys, values, None if self.causal else layout.mask), layout, self.causal)


class CrossAttention(Attention):
    def __init__(self, config: Architecture) -> None:
        super().__init__(config)
        self.query = projection(config.d_model, self.key_width)
        self.key_value = projection(config.d_model, self.key_width, self.value_width)

    def remember(self, encoded: Tensor, layout: Layout) -> Memory | RaggedMemory:
        projected = self.key_value(encoded)
        if self._can_skip_padding(projected, layout):
            return RaggedMemory(self._ragged_parts(projected), layout)
        keys, values = layout.pad(projected).split([self.key_width, self.value_width], -1)
        return Memory(split_heads(keys, self.heads), split_heads(values, self.heads), layout.mask)

    def forward(self, x: Tensor, layout: Layout, memory: Memory | RaggedMemory) -> Tensor:
        if isinstance(memory, RaggedMemory):
            projections = [self._ragged_parts(self.query(x)), memory.keys_and_values]
            attended = attend_ragged(projections, (layout, memory.layout), self.scale)
            return self.output(attended.flatten(1))
        return self.attend(split_heads(layout.pad(self.query(x)), self.heads), memory, layout)
