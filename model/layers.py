"""Encoder and decoder layers (§3.1, §3.3). Each maps [tokens, d_model] to the same."""

from collections.abc import Callable
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.attention import CrossAttention, Memory, Past, SelfAttention, projection
from model.config import Architecture
from model.kernels.dropout import dropout
from model.kernels.norms import Norm
from model.kernels.packing import Layout
from model.kernels.ragged import RaggedMemory


def gated_gelu(x: Tensor) -> Tensor:
    """One half of x decides how much of the other passes (Shazeer 2020)."""
    gate, value = x.chunk(2, -1)
    return F.gelu(gate, approximate="tanh") * value


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "swish": F.silu,
    "gelu": F.gelu,
    "gated_gelu": gated_gelu,
}


class FeedForward(nn.Module):
    """FFN(x) = max(0, x W_1 + b_1) W_2 + b_2 (equation 2)."""

    def __init__(self, config: Architecture) -> None:
        super().__init__()
        self.expand = projection(config.d_model, config.expanded_width, bias=config.biases)
        self.activation = config.activation
        self.contract = projection(config.d_ff, config.d_model, gain=config.branch_gain, bias=config.biases)

    def forward(self, x: Tensor) -> Tensor:
        if self.training and self.activation == "relu":  # a CPU takes it as the product is written
            return self.contract(self.expand(x, rectified=True))
        return self.contract(ACTIVATIONS[self.activation](self.expand(x)))


class Residual(nn.Module):
    """LayerNorm(x + Dropout(Sublayer(x))), or with pre-norm x + Dropout(Sublayer(LayerNorm(x)))."""

    def __init__(self, config: Architecture, sublayer: nn.Module) -> None:
        super().__init__()
        self.sublayer = sublayer
        self.pre_norm = config.norm == "pre"
        self.norm = Norm(config, feeds_products=self.pre_norm)
        self.dropout = config.dropout

    def forward(self, x: Tensor, *context: Any) -> Tensor:
        if self.pre_norm:
            return dropout(self.sublayer(self.norm(x), *context), self.dropout, self.training, onto=x)
        return self.norm(dropout(self.sublayer(x, *context), self.dropout, self.training, onto=x))


class EncoderLayer(nn.Module):
    def __init__(self, config: Architecture) -> None:
        super().__init__()
        self.self_attention = Residual(config, SelfAttention(config, causal=False))
        self.feed_forward = Residual(config, FeedForward(config))

    def forward(self, x: Tensor, layout: Layout, bias: Tensor | None = None) -> Tensor:
        return self.feed_forward(self.self_attention(x, layout, bias))


class DecoderLayer(nn.Module):
    def __init__(self, config: Architecture) -> None:
        super().__init__()
        self.self_attention = Residual(config, SelfAttention(config, causal=True))
        self.cross_attention = Residual(config, CrossAttention(config))
        self.feed_forward = Residual(config, FeedForward(config))

    def remember(self, encoded: Tensor, layout: Layout) -> Memory | RaggedMemory:
        return cast(CrossAttention, self.cross_attention.sublayer).remember(encoded, layout)

    def forward(
        self,
        x: Tensor,
        layout: Layout,
        source: Memory | RaggedMemory,
        bias: Tensor | None = None,
        past: Past | None = None,
    ) -> Tensor:
        # In a search, `layout` puts a sentence's hypotheses side by side, so that they share one copy of its keys.
        x = self.self_attention(x, layout, bias, past)
        return self.feed_forward(self.cross_attention(x, layout, source))
