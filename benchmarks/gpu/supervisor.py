"""Runs the parts in a process of their own, so that neither a crash nor a hang in one stops the others."""

import gc
import os
import signal
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.context import BaseContext
from typing import Any

# Is given what all parts share, and returns its figures. Those under "holds" are checks, and must all be true.
Part = Callable[[Any], dict[str, Any]]

PASSED, FAILED, ERROR, CRASHED, TIMED_OUT, NOT_RUN = "passed", "failed", "error", "crashed", "timed out", "not run"


def run_parts(
    parts: Mapping[str, Part], shared: Any, seconds_each: float, seconds_in_all: float, context: BaseContext
) -> Iterator[tuple[str, dict[str, Any]]]:
    """One process serves as long as nothing goes wrong, since imports take seconds. A CUDA error may spoil it."""
    deadline, process = time.monotonic() + seconds_in_all, None
    try:
        for name, part in parts.items():
            if (started := time.monotonic()) >= deadline:
                yield name, {"status": NOT_RUN, "reason": "the time was used up"}
                continue
            process = process or _Process(context)
            result = process.run(part, shared, min(seconds_each, deadline - started))
            if result["status"] not in (PASSED, FAILED):
                process.kill()
                process = None
            yield name, result | {"seconds": round(time.monotonic() - started, 1)}
    finally:
        if process:
            process.kill()


class _Process:
    def __init__(self, context: BaseContext) -> None:
        # In a group of its own, so that the compiler's helpers end with it.
        self._pool = ProcessPoolExecutor(1, context, os.setsid)
        self._id = self._pool.submit(os.getpid).result()

    def run(self, part: Part, shared: Any, seconds: float) -> dict[str, Any]:
        try:
            return self._pool.submit(_outcome, part, shared).result(seconds)
        except TimeoutError:
            return {"status": TIMED_OUT}
        except BrokenExecutor:
            return {"status": CRASHED}

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._id, signal.SIGKILL)
        self._pool.shutdown()


def _outcome(part: Part, shared: Any) -> dict[str, Any]:
    gc.collect()  # DeepSpeed's engines refer to themselves, and hold the GPU's memory
    try:
        figures = part(shared)
    except Exception as error:
        return {"status": ERROR, "error": f"{type(error).__name__}: {error}", "traceback": traceback.format_exc()}
    return {"status": PASSED if all(figures.get("holds", {}).values()) else FAILED} | figures
