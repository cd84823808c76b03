"""Layer norm (Ba et al. 2016) and RMS norm, by our own kernel while a CPU trains."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from model.config import Architecture
from model.kernels import cpu_rows


class Norm(nn.Module):
    def __init__(self, config: Architecture, feeds_products: bool = False) -> None:
        """If only matrix products read the result, it may come in their precision at once."""
        super().__init__()
        self.epsilon, self.feeds_products = config.norm_epsilon, feeds_products
        self.weight = nn.Parameter(torch.ones(config.d_model))
        self.bias = nn.Parameter(torch.zeros(config.d_model)) if config.norm_kind == "layer" else None

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self.weight, self.bias
        if self.training and x.dtype == weight.dtype == torch.float32 and cpu_rows.takes(x):
            narrows = self.feeds_products and torch.is_autocast_enabled("cpu")
            return _CpuNorm.apply(x.contiguous(), weight, bias, self.epsilon, torch.bfloat16 if narrows else x.dtype)
        if bias is None:
            return F.rms_norm(x, weight.shape, weight, self.epsilon)
        return F.layer_norm(x, weight.shape, weight, bias, self.epsilon)


class _CpuNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, gain: Tensor, bias: Tensor | None, epsilon: float, dtype: torch.dtype) -> Tensor:
        assert gain.shape == x.shape[1:]
        result, moments = torch.empty_like(x, dtype=dtype), x.new_empty(len(x), 2)
        cpu_rows.run("normalise", result, moments, x, gain, bias, *x.shape, epsilon)
        ctx.save_for_backward(x, moments, gain)
        ctx.is_centred = bias is not None
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, Tensor | None, None, None]:
        x, moments, gain = ctx.saved_tensors
        assert gain.shape == x.shape[1:]
        gradient, sums = torch.empty_like(x), cpu_rows.block_sums(x, 2, len(gain))
        inputs = upstream.contiguous(), x, moments, gain
        cpu_rows.run("normalise_backward", gradient, sums, *inputs, *x.shape, ctx.is_centred)
        of_gain, of_bias = sums.sum(0)
        return gradient, of_gain, of_bias if ctx.is_centred else None, None, None
