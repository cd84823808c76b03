"""Matrix products by the faster of PyTorch's two CPU libraries.

PyTorch gives float32 products to MKL, which leaves AVX-512 unused on AMD's processors. oneDNN uses it, and is twice as
fast there. The choice goes by the processor and never by a timing, so that a resumed run repeats its arithmetic.
"""

from dataclasses import replace
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.kernels.packing import Packed

# oneDNN compiles and keeps a kernel for each shape, so it is given few different numbers of rows.
ROW_MULTIPLE = 64
# Below this, the cost of calling it outweighs the gain.
MIN_ROWS = 256


@cache
def has_onednn_on_amd() -> bool:
    return torch.backends.mkldnn.is_available() and "AMD" in torch.cpu.get_capabilities()["cpu_name"]


@cache
def prefers_onednn() -> bool:
    """For many rows. Without AVX-512 the two libraries draw level."""
    return has_onednn_on_amd() and bool(torch.cpu.get_capabilities().get("avx512_f"))


def filled(tokens: Packed, weight: Tensor) -> Packed:
    """With as many filler rows as suit oneDNN, which also does all bfloat16 products on a CPU."""
    rows = len(tokens.ids)
    filler = -rows % ROW_MULTIPLE
    is_bfloat16 = weight.is_cpu and torch.is_autocast_enabled("cpu") and rows >= MIN_ROWS
    helps = is_bfloat16 or _suits_onednn(rows + filler, weight)
    return replace(tokens, layout=tokens.layout.filled(filler)) if helps else tokens


def _suits_onednn(rows: int, weight: Tensor) -> bool:
    is_float32 = weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return rows >= MIN_ROWS and rows % ROW_MULTIPLE == 0 and weight.is_cpu and is_float32 and prefers_onednn()


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def product(x: Tensor, weight: Tensor) -> Tensor:
    """x @ weight.T, outside autograd."""
    return _onednn(x, weight) if _suits_onednn(len(x), weight) else x @ weight.T


def product_over_rows(left: Tensor, right: Tensor) -> Tensor:
    """left.T @ right, outside autograd."""
    if not _suits_onednn(len(left), right):
        return left.T @ right
    # oneDNN needs a transposed copy of its first factor, so that is the narrower one.
    return _onednn(left.T, right.T) if left.size(1) <= right.size(1) else _onednn(right.T, left.T).T


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _onednn(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, weight = ctx.saved_tensors
        gradient = gradient.contiguous()
        bias_gradient = gradient.sum(0) if ctx.needs_input_grad[2] else None
        return _onednn(gradient, weight.T), product_over_rows(gradient, x), bias_gradient


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        if x.dim() == 2 and _suits_onednn(len(x), self.weight):
            return _OneDnnLinear.apply(x, self.weight, self.bias)
        return F.linear(x, self.weight, self.bias)
