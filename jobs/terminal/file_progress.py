"""How far `translate` is through a file, with its warnings above the bar."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tqdm import tqdm

from jobs.terminal.console import say
from workers.base.errors import BadInput
from workers.textfiles.progress import count_progress, patience
from workers.textfiles.streams import open_input


class FileProgress:
    """It appears once the work has taken a while, but not among translations that go to the same terminal."""

    def __init__(self, is_shown: bool) -> None:
        self._is_shown, self._done = is_shown, 0
        self._bar: tqdm | None = None

    def start(self, total: Callable[[], int], unit: str) -> Callable[[int], None]:
        """Returns what counts so many more as done."""
        due = time.monotonic() + patience()

        def advance(count: int) -> None:
            self._done += count
            if self._bar is not None:
                self._bar.update(min(count, self._bar.total - self._bar.n))
            elif self._is_shown and time.monotonic() >= due:
                self._bar = count_progress("Translating", max(total(), self._done), self._done, unit)

        return advance

    def say(self, message: str) -> None:
        if self._bar is not None:
            self._bar.clear()
        say(message)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def lines_in(file: Path) -> int:
    """Near enough for a bar. A fault in the file is left for its reader, which knows the line."""
    count = 0
    with suppress(BadInput), open_input(file) as source:
        for chunk in source.chunks():
            count += chunk.count(b"\n")
    return count
