"""Lines in windows, for a command that answers a file or a pipe as it goes."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from workers.base.errors import BadInput

# Lines are sorted by length within a window of this many batches.
WINDOW_BATCHES = 16

Item = TypeVar("Item")


def growing_windows(items: Iterable[Item], largest: int, first: int = 2) -> Iterator[list[Item]]:
    """Of what is all at hand. The first are small, so that the first answers come soon."""
    window, size = list[Item](), min(first, largest)
    try:
        for item in items:
            window.append(item)
            if len(window) == size:
                yield window
                window, size = [], min(4 * size, largest)
    except BadInput:
        yield from filter(None, [window])
        raise
    yield from filter(None, [window])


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
