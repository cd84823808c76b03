"""One writer at a time for a registered name, across all the machines that share an MLflow.

MLflow has no compare-and-swap, but a read sees every write before it. So each contender tags the name and then looks:
of two that overlap, at least one sees the other, and stands back.
"""

import random
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from orchestrator.tracking.run_state import TAG_PREFIX
from workers.base.errors import WorkFailed

TURN_TAG = f"{TAG_PREFIX}turn."
# A turn takes a few calls. A tag that stays this long was left by a process that died.
ABANDONED_SECONDS = 60.0
MAX_PAUSE_SECONDS = 0.5


@contextmanager
def turn(client: Any, name: str) -> Iterator[Callable[[], None]]:
    """Yields a check to make before a write, which raises once others may be about to take the turn for abandoned."""
    first_seen: dict[str, float] = {}  # by our own clock, as those of other machines may differ
    while True:
        own, began = TURN_TAG + uuid.uuid4().hex, time.monotonic()
        try:
            client.set_registered_model_tag(name, own, "")
            if not _others(client, name, own):
                yield _expiry_check(name, began)
                return
        finally:
            client.delete_registered_model_tag(name, own)
        while True:
            time.sleep(random.SystemRandom().uniform(0, MAX_PAUSE_SECONDS))
            if not (others := _others(client, name, own)):
                break
            for tag in others:
                if time.monotonic() - first_seen.setdefault(tag, time.monotonic()) > ABANDONED_SECONDS:
                    client.delete_registered_model_tag(name, tag)


def _others(client: Any, name: str, own: str) -> list[str]:
    return [tag for tag in client.get_registered_model(name).tags if tag.startswith(TURN_TAG) and tag != own]


def _expiry_check(name: str, began: float) -> Callable[[], None]:
    def check() -> None:
        if time.monotonic() - began > ABANDONED_SECONDS / 2:
            raise WorkFailed(f"MLflow was too slow for {name} to be changed safely, so its champion stays. Try again.")

    return check
