"""Dropout with masks that are cheap to draw on a CPU."""

import torch
import torch.nn.functional as F
from torch import Tensor

LEVELS = 2**16


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """On a CPU, one 64-bit draw decides four elements, and `rate` is rounded to a multiple of 1/65536."""
    if not training or rate == 0:
        return x
    if x.device.type != "cpu":
        return F.dropout(x, rate)
    dropped_levels = min(round(rate * LEVELS), LEVELS - 1)
    bits = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    draws = bits.view(torch.int16)[: x.numel()].view(x.shape)
    # Comparing straight into x's type saves a pass over a boolean mask.
    mask = torch.ge(draws, dropped_levels - LEVELS // 2, out=torch.empty(x.shape, dtype=x.dtype))
    return x * mask.mul_(LEVELS / (LEVELS - dropped_levels))
