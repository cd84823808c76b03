"""Progress through a large file, on standard error: a bar on a terminal, and occasional lines in a log."""

import sys
from typing import Any

from tqdm import tqdm

LINE_SECONDS = 30.0


def byte_progress(label: str, total: int | None, done: int = 0) -> tqdm:
    in_log: dict[str, Any] = {"file": _Log(), "mininterval": LINE_SECONDS, "ncols": 0}
    options = {"dynamic_ncols": True} if sys.stderr.isatty() else in_log
    return tqdm(desc=label, total=total, initial=done, unit="B", unit_scale=True, miniters=1, **options)


class _Log:
    """Gives each state a line of its own, where tqdm would overwrite the last."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)
