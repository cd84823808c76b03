"""Writing under TRANSDUCE_HOME: one process at a time, with a failing disk explained."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from workers.base.errors import WorkFailed


@contextmanager
def sole_writer(destination: Path) -> Iterator[None]:
    """Waits for any other process that is writing `destination`, so look again at what is there once inside."""
    from filelock import FileLock, Timeout

    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(destination.with_name(f".{destination.name}.lock"))
        try:
            lock.acquire(timeout=1)
        except Timeout:
            print(f"Waiting for another process to finish {destination}...", file=sys.stderr, flush=True)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
    except OSError as error:
        remedy = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Check that folder"
        raise WorkFailed(
            f"Could not write {destination}: {error.strerror or error}. "
            f"{remedy}, or set TRANSDUCE_HOME to a folder on another disk, and try again."
        ) from error
