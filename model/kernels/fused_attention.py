"""When PyTorch's fused attention is quicker than the plain products, and in which precision."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# On a CPU the fused kernel has a fixed cost for each head of each row, which a beam's few queries do not repay.
MIN_ROWS_FOR_PLAIN_PRODUCTS = 4
MAX_QUERIES_FOR_PLAIN_PRODUCTS = 8


def fused_is_faster(queries: Tensor, training: bool) -> bool:
    rows, _, length, _ = queries.shape
    is_flat = length <= MAX_QUERIES_FOR_PLAIN_PRODUCTS and rows >= MIN_ROWS_FOR_PLAIN_PRODUCTS
    return training or not (is_flat and queries.is_cpu)


def in_float32_on_cpu(attend: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """For a method. On a CPU the fused kernel's backward pass is many times slower in bfloat16."""

    def method(self: Any, queries: Tensor, keys: Tensor, values: Tensor, *rest: Any) -> Tensor:
        if not (queries.is_cpu and torch.is_autocast_enabled("cpu")):
            return attend(self, queries, keys, values, *rest)
        with torch.autocast("cpu", enabled=False):
            return attend(self, queries.float(), keys.float(), values.float(), *rest).to(queries.dtype)

    return method
