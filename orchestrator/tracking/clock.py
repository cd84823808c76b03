"""How long a job has been at work. A run's own start and end also span the time that it spent stopped."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

BEAT_SECONDS = 5
# A job that is stopped after a longer silence had died before.
SILENCE_SECONDS = 30


def opening_tags(earlier_seconds: float | None) -> dict[str, str]:
    """For the start of an attempt. The earlier ones' time is None if it was not recorded."""
    now = str(time.time())
    return {"opened": now, "heard": now, "earlier_seconds": "" if earlier_seconds is None else str(earlier_seconds)}


def seconds_at_work(tags: Mapping[str, str], status: str, ended: float | None) -> float | None:
    if not tags.get("earlier_seconds"):
        return None
    heard = float(tags["heard"])
    end = heard if ended is None or (status == "stopped" and ended - heard > SILENCE_SECONDS) else ended
    return float(tags["earlier_seconds"]) + max(0.0, end - float(tags["opened"]))


@contextmanager
def heartbeat(tag: Callable[..., None]) -> Iterator[None]:
    """A job that is killed records no end, so its last beat stands for one."""
    done = threading.Event()

    def beat() -> None:
        while not done.wait(BEAT_SECONDS):
            with suppress(Exception):  # the job matters more than its clock
                tag(heard=time.time())

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
