"""How long a job has been at work. A run's own start and end also span the time that it spent stopped."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from orchestrator.tracking.run_state import RunState, Status

BEAT_SECONDS = 5
# A job that is stopped after a longer silence had died before.
SILENCE_SECONDS = 30


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def opening(earlier_seconds: float | None) -> RunState:
    """For the start of an attempt. The earlier ones' time is None if it was not recorded."""
    now = time.time()
    return RunState(opened=now, heard=now, earlier_seconds=earlier_seconds)


def seconds_at_work(state: RunState, status: Status, ended: float | None) -> float | None:
    if state.earlier_seconds is None or state.opened is None or (heard := state.heard) is None:
        return None
    end = heard if ended is None or (status == "stopped" and ended - heard > SILENCE_SECONDS) else ended
    return state.earlier_seconds + max(0.0, end - state.opened)


@contextmanager
def heartbeat(update: Callable[[RunState], None]) -> Iterator[None]:
    """A job that is killed records no end, so its last beat stands for one."""
    done = threading.Event()

    def beat() -> None:
        while not done.wait(BEAT_SECONDS):
            with suppress(Exception):  # the job matters more than its clock
                update(RunState(heard=time.time()))

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
