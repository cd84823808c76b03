"""Self-attention restricted to a neighbourhood (§4), in blocks of queries that each see only the keys near them."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

# Smaller blocks would waste fewer products, and lose more than that to the cost of each.
MIN_BLOCK = 32

# From queries, keys, values and a mask to the attended values.
Attend = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


def band(offsets: Tensor, window: int, causal: bool) -> Tensor:
    """Whether a key at each offset from its query may be seen."""
    return (offsets >= -window) & (offsets <= (0 if causal else window))


def attend_within(
    attend: Attend, queries: Tensor, keys: Tensor, values: Tensor, real: Tensor | None, window: int, causal: bool
) -> Tensor:
    """[batch, heads, length, size] each. `real` is [batch, 1, 1, length], and None if nothing is padding."""
    batch, _, length, _ = queries.shape
    block = max(window, MIN_BLOCK)
    real = queries.new_ones(batch, length, dtype=torch.bool) if real is None else real.view(batch, length)
    before, after = window, 0 if causal else window
    if length <= block + before + after:  # one block is no more work
        block, before, after = length, 0, 0
    span, filler = before + block + after, -length % block
    offsets = (
        torch.arange(-before, block + after, device=real.device) - torch.arange(block, device=real.device)[:, None]
    )
    real = F.pad(real, (before, after + filler)).unfold(1, span, block).reshape(-1, 1, 1, span)
    # A padding query sees itself, since a softmax over nothing is not a number.
    mask = (band(offsets, window, causal) & real) | (offsets == 0)
    if block == length:
        return attend(queries, keys, values, mask)

    def blocks(x: Tensor, left: int, right: int) -> Tensor:
        """[batch * blocks, heads, left + block + right, size]"""
        runs = F.pad(x, (0, 0, left, right + filler)).unfold(2, left + block + right, block)
        return runs.permute(0, 2, 1, 4, 3).contiguous().flatten(0, 1)

    attended = attend(blocks(queries, 0, 0), blocks(keys, before, after), blocks(values, before, after), mask)
    return attended.unflatten(0, (batch, -1)).transpose(1, 2).flatten(2, 3)[:, :, :length]
