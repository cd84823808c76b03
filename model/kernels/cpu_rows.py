"""Builds and calls cpu_rows.c. PyTorch takes several passes over memory for each of those operations."""

import ctypes
import sys
import warnings
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from model.kernels.compiler import built

TYPES = (torch.float32, torch.bfloat16)
FLAGS = ("-O3", "-fno-math-errno", *(["-fopenmp"] if sys.platform == "linux" else []))
WIDTH_MULTIPLE = 16
BLOCK_ROWS = 64


class _Array(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("is_bfloat16", ctypes.c_int64))


@cache
def library() -> ctypes.CDLL | None:
    try:
        return built(Path(__file__).with_suffix(".c"), FLAGS)
    except RuntimeError as error:
        warnings.warn(f"Training will be slower without its CPU kernels, as {error}", stacklevel=1)
        return None


def takes(x: Tensor, multiple: int = WIDTH_MULTIPLE) -> bool:
    """torch.compile makes kernels of its own."""
    if torch.compiler.is_compiling() or not x.is_cpu:
        return False
    return x.dtype in TYPES and x.dim() == 2 and x.size(1) % multiple == 0 and library() is not None


def run(name: str, *arguments: Tensor | int | float | None) -> None:
    """The kernels check no bounds."""
    getattr(library(), name)(*map(_passed, (torch.get_num_threads(), *arguments)))


def _passed(value: Tensor | int | float | None) -> object:
    if value is None:
        return _Array()
    if isinstance(value, Tensor):
        assert value.is_contiguous()
        return _Array(value.data_ptr(), value.dtype == torch.bfloat16)
    return ctypes.c_int64(value) if isinstance(value, int) else ctypes.c_double(value)


def block_sums(x: Tensor, *shape: int) -> Tensor:
    """Zeros for a kernel to add each block of x's rows to."""
    return torch.zeros(-(-len(x) // BLOCK_ROWS), *shape, dtype=torch.float32)


def contiguous(x: Tensor) -> Tensor:
    """Quicker than PyTorch for a transposed matrix."""
    if x.is_contiguous() or not (x.dtype == torch.float32 and takes(x) and takes(x.T) and x.T.is_contiguous()):
        return x.contiguous()
    result = x.new_empty(x.shape)
    run("transpose", result, x.T, *x.T.shape)
    return result
