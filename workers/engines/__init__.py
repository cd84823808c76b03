"""What runs the search. The command line reads `ENGINES`, so importing this package must not wait for PyTorch."""

import os
import platform
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, get_args

from workers.base.errors import BadInput, Diverged

if TYPE_CHECKING:
    from workers.engines.engine import Engine
    from workers.engines.members import Member
    from workers.tokenizers.subwords import Tokenizer

EngineName = Literal["auto", "pytorch", "native", "native-int8", "ctranslate2", "ctranslate2-int8"]
ENGINES: tuple[str, ...] = get_args(EngineName)


def check_engine(name: str) -> None:
    if name not in ENGINES:
        raise BadInput(f"There is no engine {name!r}. Use {', '.join(ENGINES)}.")


def default_threads() -> int:
    """As many as PyTorch has, or would have."""
    if torch := sys.modules.get("torch"):
        return int(torch.get_num_threads())
    if (given := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(1, int(given))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def open_engine(
    name: str, model: str, members: Sequence["Member"], tokenizer: "Tokenizer", threads: int | None = None
) -> "Engine":
    """On the members' device. `model` is their name in a notice."""
    check_engine(name)
    wanted, refusals = _candidates(name, members[0].device), []
    for candidate in wanted:
        try:
            engine = _opened(candidate, members, tokenizer, threads or default_threads())
            break
        except Diverged:
            raise
        except (ImportError, OSError, RuntimeError, ValueError) as error:
            refusals.append(f"{candidate}: {str(error).rstrip('.')}.")
    else:
        from workers.engines.pytorch import TorchEngine

        engine = TorchEngine(members, tokenizer)
    if refusals:
        runner = "PyTorch" if engine.name == "pytorch" else "CTranslate2"
        engine.notice = f"{runner} runs {model} in place of {' Nor can it use '.join(refusals)}"
    return engine


def _candidates(name: str, device: str) -> list[str]:
    """What is tried before PyTorch, in order."""
    if name != "auto":
        return [] if name == "pytorch" else [name]
    if device != "cpu":
        return []
    return ["native-int8", "ctranslate2-int8"] if platform.machine() == "x86_64" else ["ctranslate2-int8"]


def _opened(name: str, members: Sequence["Member"], tokenizer: "Tokenizer", threads: int) -> "Engine":
    if name.startswith("native"):
        from workers.engines.native.engine import NativeEngine

        return NativeEngine(name, members, tokenizer, threads)
    from workers.engines.ctranslate import CTranslate2Engine

    return CTranslate2Engine(name, members, tokenizer, threads)
