"""Keeps the served models in step with their registry aliases."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from orchestrator.models import LocatedModel, locate_model
from orchestrator.serving.settings import FAILED_PROOF
from orchestrator.tracking.location import without_credentials
from workers.errors import WorkFailed

# A version that could not be fetched may only have met a store that was away.
REFETCH_SECONDS = 30
# And one that did not start may only have lacked room.
REDEPLOY_SECONDS = 300
MAX_ERROR_CHARACTERS = 500


@dataclass
class _Served:
    reference: str
    model: LocatedModel
    failed_swap: dict[str, Any] | None = None
    retry_at: float = 0.0

    @property
    def is_alias(self) -> bool:
        return self.model.version is not None and "/" not in self.reference


class Follower:
    """`pin` gives an alias's version. `deploy` returns once the models answer, or raises `WorkFailed`."""

    def __init__(
        self, references: Sequence[str], pin: Callable[[str], str], deploy: Callable[[list[LocatedModel]], None]
    ) -> None:
        self._served = [_Served(reference, locate_model(reference)) for reference in references]
        self._pin, self._deploy = pin, deploy
        self._owes_deployment = False

    @property
    def aliases(self) -> dict[str, dict[str, Any]]:
        """By the version that is being served."""
        return {
            served.model.pinned: {"follows": served.reference, "failed_swap": served.failed_swap}
            for served in self._served
            if served.is_alias
        }

    def deploy(self) -> None:
        """If it fails, `catch_up` tries again."""
        self._owes_deployment = True
        self._deploy([served.model for served in self._served])
        self._owes_deployment = False

    def catch_up(self) -> None:
        """One alias at a time, so that a broken version of one does not hold back the others."""
        if self._owes_deployment:
            self.deploy()
        for served in self._served:
            if not served.is_alias:
                continue
            try:
                wanted = self._pin(served.reference)
            except Exception as error:
                self._note_failure(served, served.reference, error, 0)
                continue
            if wanted == served.model.pinned:
                served.failed_swap = None
            elif wanted != (served.failed_swap or {}).get("pinned") or time.monotonic() > served.retry_at:
                self._swap(served, wanted)

    def _swap(self, served: _Served, wanted: str) -> None:
        try:
            model = locate_model(wanted)
        except Exception as error:
            self._note_failure(served, wanted, error, REFETCH_SECONDS)
            return
        try:
            self._deploy([model if other is served else other.model for other in self._served])
        except WorkFailed as error:
            self._note_failure(served, wanted, error, float("inf") if FAILED_PROOF in str(error) else REDEPLOY_SECONDS)
            # The old replicas still serve, but Ray Serve would neither replace nor add to them.
            self.deploy()
        else:
            served.model, served.failed_swap = model, None
            print(f"{served.reference} is now served by {wanted}.", flush=True)

    def _note_failure(self, served: _Served, wanted: str, error: Exception, retry_seconds: float) -> None:
        served.retry_at = time.monotonic() + retry_seconds
        if wanted != (served.failed_swap or {}).get("pinned"):
            cause = without_credentials(str(error))[:MAX_ERROR_CHARACTERS]
            served.failed_swap = {"pinned": wanted, "error": cause, "time": time.time()}
            print(f"{wanted} cannot be served, so {served.model.pinned} stays: {cause}", flush=True)
