"""Positional encodings (§3.5)."""

import torch
from torch import Tensor, nn

from model.config import Architecture


def sinusoids(length: int, d_model: int) -> Tensor:
    """[length, d_model]: PE(pos, 2i) = sin(pos / 10000^(2i / d_model)), and PE(pos, 2i + 1) is its cosine."""
    rates = 10000.0 ** (-torch.arange(0, d_model, 2, dtype=torch.float64) / d_model)
    angles = torch.arange(length, dtype=torch.float64)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :d_model]


class SinusoidalPositions(nn.Module):
    def __init__(self, d_model: int) -> None:
        super().__init__()
        self.table = torch.empty(0, d_model)  # not a buffer: it grows on demand and is never stored

    def forward(self, x: Tensor, positions: Tensor, length: int) -> Tensor:
        table = self.table
        if len(table) < length or (table.device, table.dtype) != (x.device, x.dtype):
            table = self.table = sinusoids(2 * length, x.size(-1)).to(x)
        return x + table.index_select(0, positions)


class LearnedPositions(nn.Module):
    def __init__(self, max_positions: int, d_model: int) -> None:
        super().__init__()
        self.max_positions = max_positions
        self.table = nn.Parameter(nn.init.normal_(torch.empty(max_positions, d_model), std=d_model**-0.5))

    def forward(self, x: Tensor, positions: Tensor, length: int) -> Tensor:
        if length > self.max_positions:
            raise ValueError(f"a sequence of {length} tokens is longer than max_positions ({self.max_positions})")
        return x + self.table.index_select(0, positions)


def position_encoding(config: Architecture) -> nn.Module:
    if config.positions == "learned":
        return LearnedPositions(config.max_positions, config.d_model)
    return SinusoidalPositions(config.d_model)
