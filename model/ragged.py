"""Attention straight on packed tokens, with FlashAttention's variable-length kernel. Only GPUs have one."""

import warnings
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention.varlen import varlen_attn

from model.packing import Layout

SIZE_MULTIPLE = 8
MAX_SIZE = 256
UNLIMITED = -1


def attend_ragged(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    layouts: tuple[Layout, Layout],
    scale: float,
    causal: bool = False,
    window: int | None = None,
) -> Tensor:
    """[tokens, heads, size] each. The layouts are the queries' and the keys'."""
    own, seen = layouts
    assert own.starts is not None and seen.starts is not None
    reach = (window or UNLIMITED, 0 if causal else window or UNLIMITED)
    attended = varlen_attn(
        queries, keys, values, own.starts, seen.starts, own.length, seen.length, scale=scale, window_size=reach
    )
    assert isinstance(attended, Tensor)
    return attended


def has_kernel(x: Tensor, size: int) -> bool:
    """For heads of this size, on x's device and in its type."""
    fits = x.is_cuda and x.dtype == torch.bfloat16 and size % SIZE_MULTIPLE == 0 and size <= MAX_SIZE
    return fits and kernel_is_sound(x.device, size)


@cache
def kernel_is_sound(device: torch.device, size: int) -> bool:
    """Support varies with the card and the build, so the kernel must first agree with plain attention."""
    lengths, generator = [5, 1, 9], torch.Generator().manual_seed(0)
    layout = Layout.of(torch.tensor(lengths), device)
    inputs = torch.randn(3, sum(lengths), 2, size, generator=generator).to(device, torch.bfloat16)
    sentences = inputs.float().transpose(1, 2).split(lengths, 2)
    expected = torch.cat([F.scaled_dot_product_attention(q, k, v, is_causal=True) for q, k, v in sentences], 1)
    queries, keys, values = inputs
    try:
        attended = attend_ragged(queries, keys, values, (layout, layout), size**-0.5, causal=True)
        torch.testing.assert_close(attended.float(), expected.transpose(0, 1).float(), atol=0.05, rtol=0.05)
    except (RuntimeError, AssertionError) as error:
        warnings.warn(f"Attention will be padded, as the variable-length kernel failed: {error}", stacklevel=1)
        return False
    return True
