"""Builds a C file for this machine's processor, and loads it. It needs no PyTorch."""

import ctypes
import hashlib
import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

COMPILE_SECONDS = 120
DIGEST_BYTES = 32
FLAGS = ("-march=native", "-shared", "-fPIC")


def built(source: Path, flags: Sequence[str]) -> ctypes.CDLL:
    """Raises RuntimeError with the reason, as the rest of a sentence about the code."""
    # The macros name the compiler and the processor's instructions, so a shared home gives no machine another's build.
    macros = _compiler("-march=native", *flags, "-dM", "-E", "-x", "c", os.devnull)
    code = [path.read_text() for path in (source, *sorted(source.parent.glob("*.h")))]
    name = (
        f"{source.stem}-{hashlib.sha256(repr([sorted(macros.splitlines()), flags, code]).encode()).hexdigest()[:20]}.so"
    )
    folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "transduce")
    with suppress(OSError, RuntimeError):
        content = (kept := folder.expanduser() / name).read_bytes()
        if content == _sealed(content[:-DIGEST_BYTES]):  # loading one that is cut short would end the process
            return ctypes.CDLL(str(kept))
    with tempfile.TemporaryDirectory() as scratch:
        fresh = Path(scratch, name)
        _compiler(*FLAGS, *flags, "-o", str(fresh), str(source), "-lm")
        try:
            return ctypes.CDLL(str(_kept(fresh, folder)))
        except OSError as error:
            raise RuntimeError(f"it could not be loaded. {error}") from error


def _sealed(content: bytes) -> bytes:
    """The loader ignores what follows a library."""
    return content + hashlib.sha256(content).digest()


def _kept(library: Path, folder: Path) -> Path:
    """An account without a home of its own builds anew each time."""
    try:
        (folder := folder.expanduser()).mkdir(0o700, parents=True, exist_ok=True)
        (draft := folder / f".{library.parent.name}").write_bytes(_sealed(library.read_bytes()))
        return draft.replace(folder / library.name)
    except (OSError, RuntimeError):
        return library


def _compiler(*arguments: str) -> str:
    command = [*shlex.split(os.environ.get("CC") or "cc"), *arguments]
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=COMPILE_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RuntimeError(f"it needs a C compiler, which CC may name. {error}") from error
    if done.returncode:
        raise RuntimeError(f"{command[0]} ended with status {done.returncode}. {done.stderr[-500:]}")
    return done.stdout
