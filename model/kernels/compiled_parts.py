"""torch.compile for the parts of a pass that repeat: an encoder layer, a decoder layer and a chunk of the loss.

Each is compiled once for all layers and any number of rows, which takes a fraction of the time for the whole network.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from model.kernels.packing import Layout
from model.kernels.ragged import RaggedMemory


def call_compiled(part: Callable[..., Any], *varying: Any, **constant: Any) -> Any:
    """A `Transformer.call` for rounded batches. The rows of `varying` may change from call to call."""
    for each in varying:
        _let_rows_vary(each)
    if isinstance(part, nn.Module):
        return _compiled(type(part).forward)(part, *varying, **constant)
    return _compiled(part)(*varying, **constant)


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return torch.compile(function, fullgraph=True, dynamic=False)


def _let_rows_vary(value: Any) -> None:
    if isinstance(value, Tensor):
        torch._dynamo.maybe_mark_dynamic(value, 0)
    elif isinstance(value, Layout):
        _let_rows_vary(value.starts)
    elif isinstance(value, RaggedMemory):
        _let_rows_vary(value.keys_and_values)
        _let_rows_vary(value.layout)
