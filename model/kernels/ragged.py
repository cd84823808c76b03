"""Attention straight on packed tokens: FlashAttention's variable-length kernel on a GPU, and our own on a CPU."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NoReturn

import torch
import torch.nn.functional as F
from torch import Tensor

from model.config import Architecture
from model.kernels import cpu_attention, cpu_rows
from model.kernels.packing import Layout

SIZE_MULTIPLE = 8
MAX_SIZE = 256
UNLIMITED = -1


@dataclass(frozen=True)
class RaggedMemory:
    """The source as one decoder layer attends to it in training, without padding."""

    keys_and_values: Tensor  # [tokens, 2 * heads * d_k]
    layout: Layout

    def select(self, rows: Tensor) -> NoReturn:
        raise ValueError("Decoding needs a network in evaluation mode.")


class RaggedAttention:
    """From projections of [tokens, parts * heads * d_k] to the heads side by side, [tokens, heads * d_k]."""

    def __init__(self, config: Architecture, scale: float) -> None:
        self._scale, self._size, self._parts = scale, config.key_size, (-1, config.heads, config.key_size)
        self._is_plain = _is_plain(config)

    def takes(self, projected: Tensor, layout: Layout, window: int | None = None) -> bool:
        return layout.is_rounded or (self._is_plain and has_kernel(projected, self._size, layout.length, window))

    def to_itself(self, projected: Tensor, layout: Layout, causal: bool, window: int | None) -> Tensor:
        parts = [projected.unflatten(-1, self._parts)]
        return attend_ragged(parts, (layout, layout), self._scale, causal, window).flatten(1)

    def to_memory(self, queries: Tensor, layout: Layout, memory: RaggedMemory) -> Tensor:
        parts = [each.unflatten(-1, self._parts) for each in (queries, memory.keys_and_values)]
        return attend_ragged(parts, (layout, memory.layout), self._scale).flatten(1)


def _is_plain(config: Architecture) -> bool:
    return config.attention != "additive" and not config.attention_dropout and config.key_size == config.value_size


def never_pads(config: Architecture, longest: int, device: torch.device, dtype: torch.dtype) -> bool:
    """In training, on sentences of up to `longest` tokens."""
    if not _is_plain(config) or config.positions == "relative":
        return False
    return has_kernel(torch.empty(0, device=device, dtype=dtype), config.key_size, longest, config.attention_window)


def attend_ragged(
    projections: Sequence[Tensor],
    layouts: tuple[Layout, Layout],
    scale: float,
    causal: bool = False,
    window: int | None = None,
) -> Tensor:
    """[tokens, parts, heads, size] each -> [tokens, heads, size]. The layouts are the queries' and the keys'.

    Queries, keys and values are the three parts of one projection, or the one and two parts of a pair.
    """
    own, seen = layouts
    assert own.starts is not None and seen.starts is not None
    if _takes_own_kernel(projections[0]):
        settings = own.length, seen.length, scale, causal
        key_starts = seen.starts if len(projections) > 1 else None
        return cpu_attention.CpuAttention.apply(own.starts, key_starts, settings, *projections)
    from torch.nn.attention.varlen import varlen_attn  # takes as long to import as all the rest of PyTorch

    queries, keys, values = cpu_attention.parts_of(projections)
    reach = (window or UNLIMITED, 0 if causal else window or UNLIMITED)
    attended = varlen_attn(
        queries, keys, values, own.starts, seen.starts, own.length, seen.length, scale=scale, window_size=reach
    )
    assert isinstance(attended, Tensor)
    return attended


def _takes_own_kernel(x: Tensor) -> bool:
    return x.is_cpu and x.dtype in cpu_rows.TYPES


def has_kernel(x: Tensor, size: int, length: int, window: int | None) -> bool:
    """For heads of this size and keys of this length, on x's device and in its type."""
    if _takes_own_kernel(x):
        fits = length <= cpu_attention.MAX_LENGTH and not (window and length > window + 1)
    else:
        fits = x.is_cuda and x.dtype == torch.bfloat16 and size % SIZE_MULTIPLE == 0 and size <= MAX_SIZE
    return fits and kernel_is_sound(x.device, size, x.dtype)


@cache
def kernel_is_sound(device: torch.device, size: int, dtype: torch.dtype) -> bool:
    """Support varies with the card, the compiler and the build, so a kernel must first agree with plain attention."""
    lengths, generator = [5, 1, 19], torch.Generator().manual_seed(0)
    layout = Layout.of(torch.tensor([*lengths, 0]), device)  # a rounded batch ends in empty sentences
    inputs = torch.randn(sum(lengths), 3, 2, size, generator=generator).to(device, dtype)
    sentences = inputs.float().permute(1, 2, 0, 3).split(lengths, 2)
    expected = torch.cat([F.scaled_dot_product_attention(q, k, v, is_causal=True) for q, k, v in sentences], 1)
    try:
        attended = attend_ragged([inputs], (layout, layout), size**-0.5, causal=True)
        torch.testing.assert_close(attended.float(), expected.transpose(0, 1).float(), atol=0.05, rtol=0.05)
    except (RuntimeError, AssertionError) as error:
        warnings.warn(f"Attention will be padded, as the variable-length kernel failed: {error}", stacklevel=1)
        return False
    return True
