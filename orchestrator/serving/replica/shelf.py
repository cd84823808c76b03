"""Translated files that wait to be downloaded. They are held in memory, on the board."""

import time
from dataclasses import dataclass

KEPT_SECONDS = 30 * 60
MAX_KEPT_BYTES = 250_000_000
MAX_KEPT_FILES = 10_000


@dataclass(frozen=True)
class TranslatedFile:
    name: str  # to save it under
    content: bytes


class Shelf:
    """A file that has been downloaded may give way to a new one. No other goes before its time."""

    def __init__(self) -> None:
        self._files: dict[str, tuple[float, TranslatedFile]] = {}  # oldest first
        self._downloaded: dict[str, None] = {}
        self._bytes = 0

    def has_room(self, size: int) -> bool:
        self.expire()
        needed = [len(file.content) for key, (_, file) in self._files.items() if key not in self._downloaded]
        return len(needed) < MAX_KEPT_FILES and sum(needed) + size <= MAX_KEPT_BYTES

    def keep(self, key: str, file: TranslatedFile) -> bool:
        if not self.has_room(len(file.content)):
            return False
        while len(self._files) >= MAX_KEPT_FILES or self._bytes + len(file.content) > MAX_KEPT_BYTES:
            self._remove(next(iter(self._downloaded)))
        self._files[key] = time.monotonic(), file
        self._bytes += len(file.content)
        return True

    def find(self, key: str) -> TranslatedFile | None:
        self.expire()
        if key not in self._files:
            return None
        self._downloaded[key] = None
        return self._files[key][1]

    def expire(self) -> None:
        while self._files and time.monotonic() - self._files[oldest := next(iter(self._files))][0] > KEPT_SECONDS:
            self._remove(oldest)

    def _remove(self, key: str) -> None:
        self._bytes -= len(self._files.pop(key)[1].content)
        self._downloaded.pop(key, None)
