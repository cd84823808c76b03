"""Progress through a large file, on standard error: a bar on a terminal, and occasional lines in a log."""

import shutil
import sys
from typing import Any

from tqdm import tqdm

LINE_SECONDS = 30.0


def byte_progress(label: str, total: int | None, done: int = 0) -> tqdm:
    columns, rows = shutil.get_terminal_size()  # tqdm by itself draws nothing on a terminal that reports no size
    bar: dict[str, Any] = {"ncols": columns - 1, "nrows": rows, "bar_format": "{l_bar}{bar}| {n_fmt}B"}
    options = bar if sys.stderr.isatty() else {"ncols": 0, "file": _Log(), "mininterval": LINE_SECONDS}
    return tqdm(desc=label, total=total, initial=done, unit="B", unit_scale=True, miniters=1, **options)


class _Log:
    """Gives each state a line of its own, where tqdm would overwrite the last."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)
