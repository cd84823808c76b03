"""Progress through a large file, on standard error: a bar on a terminal, and occasional lines in a log."""

import shutil
import sys
import time
from typing import Self

BAR_SECONDS = 0.2
LINE_SECONDS = 30.0
BAR_WIDTH = 20


class Progress:
    def __init__(self, label: str, total: int | None) -> None:
        self.total = total
        self._label = label
        self._done = 0
        self._on_terminal = sys.stderr.isatty()
        self._shown: int | None = None
        self._shown_at = time.monotonic()

    def __enter__(self) -> Self:
        # A server can take a while to send its first byte.
        print(f"{self._label}...", end="" if self._on_terminal else "\n", file=sys.stderr, flush=True)
        return self

    def __exit__(self, *_: object) -> None:
        if self._on_terminal:
            self._show()
            print(file=sys.stderr, flush=True)
        elif self._shown not in (None, self._done):
            self._show()

    def update(self, done: int) -> None:
        self._done = done
        if time.monotonic() - self._shown_at >= (BAR_SECONDS if self._on_terminal else LINE_SECONDS):
            self._show()

    def _show(self) -> None:
        self._shown, self._shown_at = self._done, time.monotonic()
        amount, bar = f"{self._done / 1e6:,.1f} MB", ""
        if self.total:
            amount = f"{100 * self._done // self.total}% of {self.total / 1e6:,.1f} MB"
            bar = f"[{'#' * (BAR_WIDTH * self._done // self.total):<{BAR_WIDTH}}] "
        if self._on_terminal:
            # A line that wraps cannot be overwritten.
            room = max(0, shutil.get_terminal_size().columns - len(bar + amount) - 2)
            print(f"\r{self._label[:room]} {bar}{amount}\x1b[K", end="", file=sys.stderr, flush=True)
        else:
            print(f"{self._label}: {amount}", file=sys.stderr, flush=True)
