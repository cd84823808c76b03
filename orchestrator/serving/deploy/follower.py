"""Keeps the served models in step with their registry aliases."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from orchestrator.base.credentials import without_credentials
from orchestrator.serving.replica.board import UnusableModel
from orchestrator.serving.settings import Member
from orchestrator.tracking.model_folders import LocatedModel, locate_model
from workers.base.errors import BadInput, WorkFailed

# A version that could not be fetched may only have met a store that was away.
REFETCH_SECONDS = 30
# And one that did not start may only have lacked room.
REDEPLOY_SECONDS = 300
MAX_ERROR_CHARACTERS = 500


@dataclass
class _Served:
    member: Member
    untried: list[str]  # at the start: what it means now, then what it meant when last served
    model: LocatedModel | None = None
    failed_swap: dict[str, Any] | None = None
    retry_at: float = 0.0

    @property
    def reference(self) -> str:
        return self.member.reference

    @property
    def is_alias(self) -> bool:
        return "/" not in self.reference and (self.model is None or self.model.version is not None)

    @property
    def problem(self) -> str | None:
        return self.failed_swap["error"] if self.failed_swap and not self.model else None


class Follower:
    """`pin` gives an alias's version. `deploy` returns once the models answer, or raises `WorkFailed`."""

    def __init__(
        self, members: Sequence[Member], pin: Callable[[str], str], deploy: Callable[[list[LocatedModel]], None]
    ) -> None:
        self._served = [_Served(each, list(filter(None, [each.reference, each.pinned]))) for each in members]
        self._pin, self._deploy = pin, deploy
        self._owes_deployment = False
        for served in self._served:
            if not self._locate_next(served) and not served.member.is_optional:
                raise BadInput(served.problem)

    @property
    def aliases(self) -> dict[str, dict[str, Any]]:
        """By the version that is being served."""
        return {
            served.model.pinned: {"follows": served.reference, "failed_swap": served.failed_swap}
            for served in self._served
            if served.model and served.is_alias
        }

    @property
    def members(self) -> tuple[Member, ...]:
        """As they stand."""
        return tuple(
            Member(
                reference=served.reference,
                pinned=served.model.pinned if served.model else served.member.pinned,
                problem=served.problem,
            )
            for served in self._served
        )

    def start(self) -> None:
        """A model that does not load gives way to its earlier version, or is left out if it is optional."""
        while True:
            try:
                return self.deploy()
            except UnusableModel as error:
                at_fault = [each for each in self._served if each.model and each.model.pinned == error.pinned]
                for served in at_fault:
                    self._note_failure(served, error.pinned, error, _pause_after(error))
                    if not self._locate_next(served) and not served.member.is_optional:
                        raise
                if not at_fault:
                    raise

    def deploy(self) -> None:
        """If it fails, `catch_up` tries again."""
        self._owes_deployment = True
        if models := [served.model for served in self._served if served.model]:
            self._deploy(models)
        self._owes_deployment = False

    def catch_up(self) -> None:
        """One model at a time, so that a broken version of one does not hold back the others."""
        if self._owes_deployment:
            self.deploy()
        for served in self._served:
            if served.model and not served.is_alias:
                continue
            try:
                wanted = self._pin(served.reference) if served.is_alias else served.reference
            except Exception as error:
                self._note_failure(served, served.reference, error, 0)
                continue
            if served.model and wanted == served.model.pinned:
                served.failed_swap = None
            elif wanted != (served.failed_swap or {}).get("pinned") or time.monotonic() > served.retry_at:
                self._swap(served, wanted)

    def _locate_next(self, served: _Served) -> bool:
        served.model = None
        while served.untried and not served.model:
            wanted = served.untried.pop(0)
            if wanted != (served.failed_swap or {}).get("pinned"):
                served.model = self._locate(served, wanted)
        return served.model is not None

    def _locate(self, served: _Served, wanted: str) -> LocatedModel | None:
        try:
            return locate_model(wanted)
        except Exception as error:  # a folder, a database file or a server that this machine cannot see
            self._note_failure(served, wanted, error, REFETCH_SECONDS)
            return None

    def _swap(self, served: _Served, wanted: str) -> None:
        if not (model := self._locate(served, wanted)):
            return
        try:
            self._deploy(list(filter(None, (model if other is served else other.model for other in self._served))))
        except WorkFailed as error:
            self._note_failure(served, wanted, error, _pause_after(error))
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
            print(f"{wanted} cannot be served: {cause}", flush=True)


def _pause_after(error: WorkFailed) -> float:
    return math.inf if isinstance(error, UnusableModel) and error.is_for_good else REDEPLOY_SECONDS
