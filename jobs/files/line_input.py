"""The input of a command that answers line by line, from a file or a pipe."""

import os
import queue
import stat
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from workers.textfiles.streams import Input

# Lines are sorted by length within a window of this many batches.
WINDOW_BATCHES = 16


def opened(file: Path | None) -> AbstractContextManager["Input"]:
    from workers.textfiles.streams import Input, open_input

    if file is None or str(file) == "-":
        # A reader of its own: at exit, Python aborts if a thread is still blocked on sys.stdin's.
        return nullcontext(Input(open(sys.stdin.fileno(), "rb", closefd=False), "standard input"))
    return open_input(file)


def is_regular(file: Path | None) -> bool:
    """And so has all its lines already, unlike a pipe or a terminal."""
    return stat.S_ISREG((os.fstat(sys.stdin.fileno()) if file is None or str(file) == "-" else file.stat()).st_mode)


def windows(
    lines: Iterable[str], size: int, patience: Callable[[], float | None] = lambda: None
) -> Iterator[list[str]]:
    """Up to `size` lines at a time, but never waiting for more than one, so that a pipe is answered as it goes.

    An empty window says that no line came in the seconds that `patience` gave.
    """
    arrived: queue.Queue[str | Exception | None] = queue.Queue(size)

    def read() -> None:
        try:
            for line in lines:
                arrived.put(line)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    window: list[str] = []
    while True:
        try:
            item = arrived.get(timeout=patience())
        except queue.Empty:
            yield []
            continue
        if not isinstance(item, str):
            break
        window.append(item)
        if len(window) == size or arrived.empty():
            yield window
            window = []
    if window:
        yield window
    if item is not None:
        raise item
