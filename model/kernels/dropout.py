"""Dropout, and the residual sum after it. On a CPU they are one pass, and no mask is kept."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from model.kernels import cpu_rows


def dropout(x: Tensor, rate: float, training: bool, onto: Tensor | None = None) -> Tensor:
    """onto + Dropout(x), for tensors of one shape."""
    if training and cpu_rows.takes(x) and (rate if onto is None else cpu_rows.takes(onto)):
        return _CpuDropout.apply(x, onto, float(rate))
    if training and rate:
        x = F.dropout(x, rate)
    return x if onto is None else onto + x


class _CpuDropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, onto: Tensor | None, rate: float) -> Tensor:
        assert onto is None or onto.shape == x.shape
        ctx.dtype, ctx.settings = x.dtype, (x.numel(), int(torch.randint(2**63 - 1, ())), rate)
        result = x.new_empty(x.shape, dtype=x.dtype if onto is None else torch.result_type(x, onto))
        cpu_rows.run("drop", result, x.contiguous(), onto if onto is None else onto.contiguous(), *ctx.settings)
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor | None, None]:
        gradient = upstream.new_empty(upstream.shape, dtype=ctx.dtype)
        cpu_rows.run("drop", gradient, upstream.contiguous(), None, *ctx.settings)
        return gradient, upstream if ctx.needs_input_grad[1] else None, None
