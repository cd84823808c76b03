"""How a rank uses a run's storage, which may be away for a while, full, or taken over by a later attempt."""

import errno
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from workers.base.errors import DiskFull, Superseded
from workers.base.locations import Location

Result = TypeVar("Result")

OWNER_FILE = "owner"
MICRO_BATCH_FILE = "micro-batch-tokens"
# Well within the 30 minutes that the other ranks wait for rank 0.
PATIENCE_SECONDS = 900
PAUSE_SECONDS = 2


def claim(run_folder: Location) -> str:
    """Makes the caller the only attempt that may write there, and returns its token."""
    token = uuid.uuid4().hex
    (run_folder / OWNER_FILE).write_bytes(token.encode())
    return token


def note_smaller_micro_batches(run_folder: Location, owner: str | None, tokens: int) -> None:
    """For the workers that this attempt starts next. A resume, perhaps on other GPUs, is another attempt."""
    (run_folder / MICRO_BATCH_FILE).write_bytes(f"{owner} {tokens}".encode())


def noted_micro_batch_tokens(run_folder: Location, owner: str | None) -> int | None:
    with suppress(FileNotFoundError):
        writer, _, tokens = (run_folder / MICRO_BATCH_FILE).read_bytes().decode().partition(" ")
        if writer == str(owner) and tokens.isdigit():
            return int(tokens)
    return None


def outlasting_outages(work: Callable[[], Result], where: Location, notice: Callable[[str], None]) -> Result:
    """`work` must be safe to repeat. A disk's errors are not waited out, since it would not mend by itself."""
    deadline = None
    while True:
        try:
            return work()
        except OSError as error:
            if where.is_local or isinstance(error, FileNotFoundError) or (deadline and time.monotonic() > deadline):
                raise
            if deadline is None:
                deadline = time.monotonic() + PATIENCE_SECONDS
                notice(f"The storage fails, and gets {PATIENCE_SECONDS // 60} minutes to come back. ({error})")
        time.sleep(PAUSE_SECONDS)


@contextmanager
def writing_as(owner: str | None, run_folder: Location, what: str) -> Iterator[None]:
    """A full disk becomes `DiskFull`: restarting the workers would not mend it, as it may other failures."""
    try:
        with suppress(FileNotFoundError):
            if owner and (run_folder / OWNER_FILE).read_bytes().decode() != owner:
                raise Superseded("This job was resumed elsewhere, so this attempt ends and saves nothing more.")
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise OSError(f"{what} could not be written to {run_folder}: {error}") from error
        place = run_folder if run_folder.is_local else f"{run_folder}, by way of the node's TRANSDUCE_HOME"
        raise DiskFull(
            f"The disk is full: {what} could not be written to {place}. The checkpoints before it are whole. "
            "Free some space, and resume the job."
        ) from error
