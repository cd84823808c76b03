"""The input of a command that answers line by line, from a file or a pipe."""

import os
import stat
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from workers.textfiles.streams import Input


def opened(file: Path | None) -> AbstractContextManager["Input"]:
    from workers.textfiles.streams import Input, open_input

    if file is None or str(file) == "-":
        # A reader of its own: at exit, Python aborts if a thread is still blocked on sys.stdin's.
        return nullcontext(Input(open(sys.stdin.fileno(), "rb", closefd=False), "standard input"))
    return open_input(file)


def is_regular(file: Path | None) -> bool:
    """And so has all its lines already, unlike a pipe or a terminal."""
    return stat.S_ISREG((os.fstat(sys.stdin.fileno()) if file is None or str(file) == "-" else file.stat()).st_mode)
