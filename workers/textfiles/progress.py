"""Progress through a large file, on standard error: a bar on a terminal, and occasional lines in a log."""

import shutil
import sys
from typing import Any

from tqdm import tqdm

BAR_SECONDS, LINE_SECONDS = 1.0, 30.0


def byte_progress(label: str, total: int | None, done: int = 0) -> tqdm:
    return _progress("{n_fmt}B", desc=label, total=total, initial=done, unit="B", unit_scale=True)


def count_progress(label: str, total: int, unit: str) -> tqdm:
    """It shows only once the work has taken a while, and a bar goes again at the end."""
    delay = BAR_SECONDS if sys.stderr.isatty() else LINE_SECONDS
    counts = "{n:,} of {total:,}{unit}, {remaining} left"
    return _progress(counts, desc=label, total=total, unit=f" {unit}", delay=delay, leave=False)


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
