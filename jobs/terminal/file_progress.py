"""How far `translate` is through a file, with its warnings above the bar."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tqdm import tqdm

from jobs.terminal.console import say
from workers.base.errors import BadInput
from workers.textfiles.progress import count_progress
from workers.textfiles.streams import open_input


class FileProgress:
    """It is not shown among translations that go to the same terminal."""

    def __init__(self, is_shown: bool) -> None:
        self._is_shown = is_shown
        self._bar: tqdm | None = None

    def start(self, total: int, unit: str) -> Callable[[int], object]:
        """Returns what counts so many more as done."""
        if not (self._is_shown and total):
            return lambda done: None
        bar = self._bar = count_progress("Translating", total, unit)
        return lambda done: bar.update(min(done, total - bar.n))

    def say(self, message: str) -> None:
        if self._bar and self._bar.last_print_t > self._bar.start_t:  # it has been drawn
            self._bar.clear()
        say(message)

    def close(self) -> None:
        if self._bar:
            self._bar.close()


def lines_in(file: Path) -> int:
    """Near enough for a bar. A fault in the file is left for its reader, which knows the line."""
    count = 0
    with suppress(BadInput), open_input(file) as source:
        for chunk in source.chunks():
            count += chunk.count(b"\n")
    return count
