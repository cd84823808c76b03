"""Builds and calls cpu_attention.c. PyTorch's CPU kernel needs padding, and is slow at sentence lengths."""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from model.kernels.compiler import built
from model.kernels.cpu_rows import FLAGS

# A head's scores are all held at once, so PyTorch's blocked kernel is the better for long inputs.
MAX_LENGTH = 256

# The longest query and key, the scale, and whether it is causal.
Settings = tuple[int, int, float, bool]


class _Tokens(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("stride", ctypes.c_int64))


class _Call(ctypes.Structure):
    _fields_ = (
        ("tensors", _Tokens * 7),
        ("starts", ctypes.c_void_p * 2),
        *((name, ctypes.c_int64) for name in ("sentences", "heads", "longest_query", "longest_key")),
        *((name, ctypes.c_int64) for name in ("causal", "backward", "threads")),
        ("scale", ctypes.c_double),
    )


@cache
def compiled(size: int, dtype: torch.dtype) -> Callable[[Any], int]:
    defines = f"-DSIZE={size}", f"-DBFLOAT16={int(dtype == torch.bfloat16)}"
    return built(Path(__file__).with_suffix(".c"), (*FLAGS, *defines)).attend


def _run(tensors: Sequence[Tensor], own: Tensor, seen: Tensor, settings: Settings) -> None:
    """`tensors` are the first four of Call's to go forward, and all seven to go backward."""
    longest_query, longest_key, scale, causal = settings
    _, heads, size = tensors[0].shape
    # The kernel checks no bounds.
    assert own.shape == seen.shape and own.dtype == seen.dtype == torch.int32
    queries, keys = int(own[-1]), int(seen[-1])
    for tensor, rows in zip(tensors, (queries, keys, keys, queries, queries, keys, keys), strict=False):
        assert len(tensor) >= rows and tensor.shape[1:] == (heads, size) and tensor.dtype == tensors[0].dtype
    call = _Call(
        tuple(_Tokens(tensor.data_ptr(), tensor.stride(0)) for tensor in tensors),
        (own.data_ptr(), seen.data_ptr()),
        sentences=len(own) - 1,
        heads=heads,
        longest_query=longest_query,
        longest_key=longest_key,
        causal=causal,
        backward=len(tensors) > 4,
        threads=torch.get_num_threads(),
        scale=scale,
    )
    if not compiled(size, tensors[0].dtype)(ctypes.byref(call)):
        raise MemoryError("There is no memory left for attention.")


def parts_of(projections: Sequence[Tensor]) -> list[Tensor]:
    """Queries, keys and values, from tensors of [tokens, parts, heads, size] that hold them in that order."""
    return [part for projection in projections for part in projection.unbind(1)]


def _blank(like: Tensor, starts: Tensor) -> Tensor:
    """The kernel writes every row but the filler."""
    blank = like.new_empty(like.shape)
    blank[int(starts[-1]) :].zero_()
    return blank


def _forward(projections: Sequence[Tensor], own: Tensor, seen: Tensor, *settings: Any) -> Tensor:
    parts = parts_of([each.contiguous() for each in projections])
    attended = _blank(parts[0], own)
    _run([*parts, attended], own, seen, settings)
    return attended


def _backward(upstream: Tensor, projections: Sequence[Tensor], own: Tensor, seen: Tensor, *settings: Any) -> Any:
    parts = parts_of([each.contiguous() for each in projections])
    gradients = list(map(_blank, projections, (own, seen)))
    _run([*parts, upstream.contiguous(), *parts_of(gradients)], own, seen, settings)
    return gradients


# As operators, so that torch.compile can call them. The Meta kernels give it their shapes.
_ARGUMENTS = "Tensor[] projections, Tensor own, Tensor seen, int own_length, int seen_length, float scale, bool causal"
_OPERATORS = torch.library.Library("transduce", "FRAGMENT")
_OPERATORS.define(f"attend({_ARGUMENTS}) -> Tensor")
_OPERATORS.impl("attend", _forward, "CPU")
_OPERATORS.impl("attend", lambda projections, *_: projections[0].new_empty(projections[0][:, 0].shape), "Meta")
_OPERATORS.define(f"attend_backward(Tensor upstream, {_ARGUMENTS}) -> Tensor[]")
_OPERATORS.impl("attend_backward", _backward, "CPU")
_OPERATORS.impl("attend_backward", lambda _, projections, *rest: [x.new_empty(x.shape) for x in projections], "Meta")


class CpuAttention(torch.autograd.Function):
    """Takes whole projections, so that their gradients are written in place and need no joining.

    `own` and `seen` are the starts of the queries' and the keys' sentences. `seen` is None if they are the same, since
    torch.compile takes no tensor twice.
    """

    @staticmethod
    def forward(ctx: Any, own: Tensor, seen: Tensor | None, settings: Settings, *projections: Tensor) -> Tensor:
        ctx.save_for_backward(own, own if seen is None else seen, *projections)
        ctx.settings = settings
        return torch.ops.transduce.attend.default(projections, own, own if seen is None else seen, *settings)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("Attention has no second derivative in training mode.")
        own, seen, *projections = ctx.saved_tensors
        gradients = torch.ops.transduce.attend_backward.default(upstream, projections, own, seen, *ctx.settings)
        return None, None, None, *gradients
