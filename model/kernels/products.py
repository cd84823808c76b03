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

from model.kernels import cpu_rows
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


@cache
def has_bfloat16() -> bool:
    return torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def in_product_precision(x: Tensor) -> Tensor:
    """As autocast would give it to a matrix product."""
    device = "cuda" if x.is_cuda else "cpu"
    return x.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else x


def filler_for(rows: int, weight: Tensor) -> int:
    """As many more rows as suit oneDNN, which also does all bfloat16 products on a CPU."""
    filler = -rows % ROW_MULTIPLE
    is_bfloat16 = weight.is_cpu and torch.is_autocast_enabled("cpu") and rows >= MIN_ROWS
    return filler if is_bfloat16 or _suits_onednn(rows + filler, weight) else 0


def filled(tokens: Packed, weight: Tensor) -> Packed:
    filler = filler_for(len(tokens.ids), weight)
    return replace(tokens, layout=tokens.layout.filled(filler)) if filler else tokens


def _suits_onednn(rows: int, weight: Tensor) -> bool:
    if torch.compiler.is_compiling() or not weight.is_cpu or rows < MIN_ROWS or rows % ROW_MULTIPLE:
        return False
    if weight.dtype == torch.bfloat16:
        return has_bfloat16()
    return weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu") and prefers_onednn()


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None, rectified: bool = False) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "relu" if rectified else "none", [], "")


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None, rectified: bool = False) -> Tensor:
    """x @ weight.T + bias, and perhaps its ReLU. For oneDNN, it must be outside autograd."""
    if _suits_onednn(x.size(0), weight):
        return _onednn(x, weight, bias, rectified)
    result = F.linear(x, weight, bias)
    return result.relu_() if rectified else result


def product_over_rows(left: Tensor, right: Tensor) -> Tensor:
    """left.T @ right, outside autograd. It may lie transposed in memory."""
    if right.dtype != torch.float32 or not _suits_onednn(left.size(0), right):
        return left.T @ right
    # oneDNN needs a transposed copy of its first factor, so that is the narrower one.
    if left.size(1) <= right.size(1):
        return _onednn(cpu_rows.contiguous(left.T), right.T)
    return _onednn(cpu_rows.contiguous(right.T), left.T).T


class _CpuLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, rectified: bool) -> Tensor:
        weight = weight.to(x.dtype)
        result = product(x, weight, bias if bias is None else bias.to(x.dtype), rectified)
        ctx.save_for_backward(x, weight, result if rectified else None)
        return result

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, Tensor, Tensor | None, None]:
        x, weight, rectified = ctx.saved_tensors
        gradient, of_bias = _through_bias(upstream.contiguous(), rectified, ctx.needs_input_grad[2])
        of_x = product(gradient, weight.T) if ctx.needs_input_grad[0] else None
        return of_x, cpu_rows.contiguous(product_over_rows(gradient, x)), of_bias, None


def _through_bias(upstream: Tensor, rectified: Tensor | None, has_bias: bool) -> tuple[Tensor, Tensor | None]:
    """The gradients of the bare product and of the bias."""
    if not ((has_bias or rectified is not None) and cpu_rows.takes(upstream)):
        gradient = upstream if rectified is None else torch.ops.aten.threshold_backward(upstream, rectified, 0)
        return gradient, gradient.sum(0) if has_bias else None
    gradient = upstream if rectified is None else torch.empty_like(upstream)
    sums = cpu_rows.block_sums(upstream, upstream.size(1))
    cpu_rows.run("sum_columns", sums, upstream, rectified, gradient, *upstream.shape)
    return gradient, sums.sum(0) if has_bias else None


class Linear(nn.Linear):
    def forward(self, x: Tensor, rectified: bool = False) -> Tensor:
        # Training takes one path for any number of rows. F.linear yields the bias's gradient before the weight's, and
        # ZeRO-2 adds up the ranks' gradients in the order in which they come.
        is_ours = x.is_cpu and x.dim() == 2 and not torch.compiler.is_compiling()
        if is_ours and (self.training or _suits_onednn(len(x), self.weight)):
            return _CpuLinear.apply(in_product_precision(x), self.weight, self.bias, rectified)
        result = F.linear(x, self.weight, self.bias)
        return result.relu_() if rectified else result
