"""The input of a command that answers line by line, from a file or a pipe."""

import queue
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from workers.corpora.streams import Input

# Lines are sorted by length within a window of this many batches.
WINDOW_BATCHES = 16


def opened(file: Path | None) -> AbstractContextManager["Input"]:
    from workers.corpora.streams import Input, open_input

    if file is None or str(file) == "-":
        # A reader of its own: at exit, Python aborts if a thread is still blocked on sys.stdin's.
        return nullcontext(Input(open(sys.stdin.fileno(), "rb", closefd=False), "standard input"))
    return open_input(file)


def windows(lines: Iterable[str], size: int) -> Iterator[list[str]]:
    """Up to `size` lines at a time, but never waiting for more than one, so that a pipe is answered as it goes."""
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
    while isinstance(item := arrived.get(), str):
        window.append(item)
        if len(window) == size or arrived.empty():
            yield window
            window = []
    if window:
        yield window
    if item is not None:
        raise item
