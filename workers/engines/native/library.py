"""Builds engine.c, and mirrors the structures that it is given."""

import ctypes
from ctypes import POINTER, Structure, c_double, c_int32, c_int64, c_void_p
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from model.kernels.compiler import built

FLAGS = ("-O2", "-ffp-contract=off", "-fno-math-errno", "-pthread")
KINDS = ("self_attention", "cross_attention", "relu", "swish", "gelu", "gated_gelu")


def _structure(name: str, *fields: tuple[str, Any]) -> type[Structure]:
    """Each field is one or more names, and their type."""
    return type(name, (Structure,), {"_fields_": [(each, kind) for names, kind in fields for each in names.split()]})


Matrix = _structure("Matrix", ("cells scales biases sums", c_void_p), ("panels depth", c_int64))
Norm = _structure("Norm", ("gains biases", c_void_p))
Heads = _structure("Heads", ("groups period key_vectors value_vectors", c_int64))
Sublayer = _structure(
    "Sublayer", ("kind", c_int64), ("norm", Norm), ("first last memory", Matrix), ("additive", c_void_p)
)
Stack = _structure(
    "Stack", ("sublayers", POINTER(Sublayer)), ("count", c_int64), ("norm", Norm), ("positions biases", c_void_p)
)
Network = _structure(
    "Network",
    ("embedding output", Matrix),
    ("encoder decoder", Stack),
    ("heads", Heads),
    ("d_model vectors inner_vectors widest_vectors kept_vectors is_pre_norm subtracts_mean window far", c_int64),
    ("epsilon", c_double),
)
Request = _structure(
    "Request",
    ("networks entries tokens opening banned draws outputs lengths totals", c_void_p),
    ("members sentences opening_length banned_count end beam n_best", c_int64),
    ("threads most_sentences most_tokens takes_help", c_int64),
    ("alpha temperature", c_double),
)


@dataclass(frozen=True)
class Build:
    """What decides how the weights must be laid out."""

    int8: bool
    lanes: int  # the floats in a vector
    panel: int  # the outputs that are multiplied together
    adds_pairs_in_16_bits: bool


@cache
def library(int8: bool, without: tuple[str, ...] = ()) -> tuple[ctypes.CDLL, Build]:
    """`without` names instructions to leave unused, such as `avx512f`."""
    flags = [*FLAGS, f"-DINT8={int(int8)}", *(f"-mno-{name}" for name in without)]
    code = built(Path(__file__).with_name("engine.c"), flags)
    code.start_job.restype = c_void_p
    code.has_ended.argtypes = code.end_job.argtypes = [c_void_p]
    code.map_attention.argtypes = [POINTER(Request), c_void_p, c_int64]
    lanes, panel, pairs = (c_int32.in_dll(code, name).value for name in ("lanes", "panel", "adds_pairs_in_16_bits"))
    return code, Build(int8, lanes, panel, bool(pairs))


def filled(kind: Any, plan: Any, base: int) -> Any:
    """A value of a type above, from nested dictionaries and lists whose addresses count from `base`."""
    if isinstance(plan, dict):
        return kind(**{name: filled(own, plan[name], base) for name, own in kind._fields_ if name in plan})
    if isinstance(plan, list):
        return (kind._type_ * len(plan))(*(filled(kind._type_, each, base) for each in plan))
    return base + plan if kind is c_void_p else plan
