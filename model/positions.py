"""Positional encodings (§3.5), and the two other kinds that public models have."""

import math

import torch
from torch import Tensor, nn

from model.config import Architecture
from model.kernels.packing import Layout


def sinusoids(length: int, d_model: int) -> Tensor:
    """[length, d_model]: PE(pos, 2i) = sin(pos / 10000^(2i / d_model)), and PE(pos, 2i + 1) is its cosine."""
    rates = 10000.0 ** (-torch.arange(0, d_model, 2, dtype=torch.float64) / d_model)
    angles = torch.arange(length, dtype=torch.float64)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :d_model]


def fairseq_sinusoids(length: int, d_model: int) -> Tensor:
    """Positions count from 2, the slowest rate is exactly 1 / 10000, and all sines come before the cosines."""
    rates = torch.logspace(0, -4, d_model // 2, dtype=torch.float64)
    angles = torch.arange(2, length + 2, dtype=torch.float64)[:, None] * rates
    return torch.cat([angles.sin(), angles.cos(), angles.new_zeros(length, d_model % 2)], dim=-1)


SINUSOIDS = {"sinusoidal": sinusoids, "fairseq": fairseq_sinusoids}


class Positions(nn.Module):
    """A kind either adds to the embeddings in `forward`, or biases self-attention's scores."""

    def forward(self, x: Tensor, positions: Tensor, length: int) -> Tensor:
        return x

    def bias_within(self, layout: Layout) -> Tensor | None:
        return None


class SinusoidalPositions(Positions):
    def __init__(self, d_model: int, kind: str = "sinusoidal") -> None:
        super().__init__()
        self.kind = kind
        self.table = torch.empty(0, d_model)  # not a buffer: it grows on demand and is never stored
        self._outgrown: list[Tensor] = []  # a recorded CUDA graph goes on reading its own

    def forward(self, x: Tensor, positions: Tensor, length: int) -> Tensor:
        table = self.table
        if len(table) < length or (table.device, table.dtype) != (x.device, x.dtype):
            self._outgrown += [table] if table.is_cuda else []
            table = self.table = SINUSOIDS[self.kind](2 * length, x.size(-1)).to(x)
        return x + table.index_select(0, positions)


class LearnedPositions(Positions):
    def __init__(self, max_positions: int, d_model: int) -> None:
        super().__init__()
        self.max_positions = max_positions
        self.table = nn.Parameter(nn.init.normal_(torch.empty(max_positions, d_model), std=d_model**-0.5))

    def forward(self, x: Tensor, positions: Tensor, length: int) -> Tensor:
        if length > self.max_positions:
            raise ValueError(f"a sequence of {length} tokens is longer than max_positions ({self.max_positions})")
        return x + self.table.index_select(0, positions)


class RelativePositions(Positions):
    """Each head learns a bias for each class of distance, which all of a stack's layers use (Raffel et al. 2020)."""

    def __init__(self, config: Architecture, causal: bool) -> None:
        super().__init__()
        self.causal, self.far = causal, config.relative_distance
        self.biases = nn.Embedding(config.relative_buckets, config.heads)
        nn.init.normal_(self.biases.weight, std=config.d_model**-0.5)

    def bias_within(self, layout: Layout) -> Tensor:
        places = torch.arange(layout.length, device=layout.positions.device)
        offsets = places - places[:, None]
        return self.bias(offsets[None], offsets <= 0 if self.causal else layout.mask)

    def bias(self, offsets: Tensor, mask: Tensor | None) -> Tensor:
        """[batch, queries, keys] offsets of keys from queries -> [batch, heads, queries, keys], -inf where masked."""
        bias = self.biases(self._buckets(offsets)).movedim(-1, 1)
        return bias if mask is None else bias.where(mask, -torch.inf)

    def _buckets(self, offsets: Tensor) -> Tensor:
        """Half of a side's buckets hold one distance each, and the others grow geometrically."""
        count = self.biases.num_embeddings // (1 if self.causal else 2)
        distances, near = offsets.abs(), count // 2
        growth = (distances.clamp(min=near) / near).log() / math.log(self.far / near)
        buckets = distances.where(distances < near, near + (growth * (count - near)).long()).clamp(max=count - 1)
        return buckets if self.causal else buckets + count * (offsets > 0)


def position_encoding(config: Architecture, causal: bool) -> Positions:
    if config.positions == "learned":
        return LearnedPositions(config.max_positions, config.d_model)
    if config.positions == "relative":
        return RelativePositions(config, causal)
    return SinusoidalPositions(config.d_model, config.positions)
