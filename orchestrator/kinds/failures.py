"""An exception as a run records it: a reason for people, which begins with what went wrong, and a cause for code."""

import errno
from collections.abc import Iterable

from orchestrator.tracking.run_state import Cause
from workers.base.errors import BadInput, DiskFull, Diverged, WorkFailed
from workers.base.program_output import opening

DEATH = "A worker's process died, or its node was lost."


class WorkerFailed(WorkFailed):
    def __init__(self, errors: Iterable[BaseException], restarts: int) -> None:
        """`errors` are Ray Train's, one for each worker that failed."""
        # When one worker dies, the others only find that their connection to it has closed.
        error = max(errors, key=lambda error: hasattr(error, "health_check_failure"))
        lost = getattr(error, "health_check_failure", None)
        self.kind: Cause = cause_for(lost or error) or "worker"
        reason = DEATH if lost and self.kind == "worker" else reason_for(lost or error)
        super().__init__(f"{reason}\nThe workers had been restarted {restarts} time(s).")


def reason_for(error: BaseException) -> str:
    if isinstance(error, BadInput | WorkFailed):
        return str(error)
    # Ray wraps an exception from another process, and puts that one's traceback first in the text.
    if isinstance(inner := getattr(error, "cause", None) or getattr(error, "controller_failure", None), Exception):
        return reason_for(inner)
    return opening(f"{type(error).__name__}: {error}")


def cause_for(error: BaseException) -> Cause:
    if isinstance(error, WorkerFailed):
        return error.kind
    if isinstance(error, BadInput):
        return "bad_input"
    if isinstance(error, Diverged):
        return "diverged"
    # PyTorch and Ray each have a class of this name.
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return "memory"
    code = error.errno if isinstance(error, OSError) else None
    if isinstance(error, DiskFull) or code in (errno.ENOSPC, errno.EDQUOT):
        return "disk_full"
    return "refused" if code in (errno.EACCES, errno.EPERM, errno.EROFS) else ""
