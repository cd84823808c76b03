"""Progress through a large file, on standard error: a bar on a terminal, and occasional lines in a log."""

import shutil
import sys
from typing import Any

from tqdm import tqdm

BAR_SECONDS, LINE_SECONDS = 1.0, 30.0


def byte_progress(label: str, total: int | None, done: int = 0) -> tqdm:
    return _progress("{n_fmt}B", desc=label, total=total, initial=done, unit="B", unit_scale=True)


def count_progress(label: str, total: int, done: int, unit: str) -> tqdm:
    """The bar goes again at the end."""
    counts = "{n:,} of {total:,}{unit}, {remaining} left"
    return _progress(counts, desc=label, total=total, initial=done, unit=f" {unit}", leave=False)


def patience() -> float:
    """Work that takes fewer seconds needs no word of its progress."""
    return BAR_SECONDS if sys.stderr.isatty() else LINE_SECONDS


def _progress(counts: str, **settings: Any) -> tqdm:
    columns, rows = shutil.get_terminal_size()  # tqdm by itself draws nothing on a terminal that reports no size
    bar: dict[str, Any] = {"ncols": columns - 1, "nrows": rows, "bar_format": "{l_bar}{bar}| " + counts}
    options = bar if sys.stderr.isatty() else {"ncols": 0, "file": _Log(), "mininterval": LINE_SECONDS}
    return tqdm(miniters=1, **settings, **options)


class _Log:
    """Gives each state a line of its own, where tqdm would overwrite the last."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)
