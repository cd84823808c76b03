"""Builds and calls cpu_attention.c. PyTorch's CPU kernel needs padding, and is slow at sentence lengths."""

import ctypes
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from model.kernels.packing import Layout

TYPES = (torch.float32, torch.bfloat16)
# A head's scores are all held at once, so PyTorch's blocked kernel is the better for long inputs.
MAX_LENGTH = 256
COMPILE_SECONDS = 120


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
    """Takes about a second, so nothing is kept on disk, where it could reach another kind of processor."""
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/attention.so"
        command = [*shlex.split(os.environ.get("CC") or "cc"), "-O3", "-march=native", "-shared", "-fPIC"]
        command += ["-fopenmp"] if sys.platform == "linux" else []
        command += [f"-DSIZE={size}", f"-DBFLOAT16={int(dtype == torch.bfloat16)}", "-o", library]
        command.append(str(Path(__file__).with_suffix(".c")))
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=COMPILE_SECONDS)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise RuntimeError(f"it needs a C compiler, which CC may name. {error}") from error
        if done.returncode:
            raise RuntimeError(f"{command[0]} ended with status {done.returncode}. {done.stderr[-500:]}")
        try:
            return ctypes.CDLL(library).attend
        except OSError as error:
            raise RuntimeError(f"it could not be loaded from the temporary folder. {error}") from error


def _run(tensors: Sequence[Tensor], layouts: tuple[Layout, Layout], scale: float, causal: bool) -> None:
    """`tensors` are the first four of Call's to go forward, and all seven to go backward."""
    own, seen = layouts
    _, heads, size = tensors[0].shape
    # The kernel checks no bounds.
    assert own.starts is not None and seen.starts is not None and own.batch == seen.batch
    assert own.starts.dtype == seen.starts.dtype == torch.int32
    for tensor, layout in zip(tensors, (own, seen, seen, own, own, seen, seen), strict=False):
        assert tensor.shape == (len(layout.positions) + layout.filler, heads, size) and tensor.dtype == tensors[0].dtype
    call = _Call(
        tuple(_Tokens(tensor.data_ptr(), tensor.stride(0)) for tensor in tensors),
        (own.starts.data_ptr(), seen.starts.data_ptr()),
        sentences=own.batch,
        heads=heads,
        longest_query=own.length,
        longest_key=seen.length,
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


def _blank(like: Tensor, layout: Layout) -> Tensor:
    """The kernel writes every row but the filler."""
    blank = like.new_empty(like.shape)
    blank[len(layout.positions) :] = 0
    return blank


class CpuAttention(torch.autograd.Function):
    """Takes whole projections, so that their gradients are written in place and need no joining."""

    @staticmethod
    def forward(ctx: Any, layouts: tuple[Layout, Layout], scale: float, causal: bool, *projections: Tensor) -> Tensor:
        projections = tuple(projection.contiguous() for projection in projections)
        ctx.save_for_backward(*projections)
        ctx.settings = (layouts, scale, causal)
        parts = parts_of(projections)
        attended = _blank(parts[0], layouts[0])
        _run([*parts, attended], *ctx.settings)
        return attended

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("Attention has no second derivative in training mode.")
        projections, (layouts, _, _) = ctx.saved_tensors, ctx.settings
        gradients = list(map(_blank, projections, layouts))
        _run([*parts_of(projections), upstream.contiguous(), *parts_of(gradients)], *ctx.settings)
        return None, None, None, *gradients
