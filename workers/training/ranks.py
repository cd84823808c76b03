"""What all ranks do together, so that none is left waiting for another."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch.distributed as dist

from workers.base.errors import BadInput, WorkFailed
from workers.training.plan import Observer, TrainingPlan
from workers.training.run_storage import outlasting_outages, writing_as

Result = TypeVar("Result")


def on_lead(work: Callable[[], Result]) -> Result:
    """Rank 0 does the work, and all ranks get its result or its error."""
    outcome: list[Any] = [None]
    if dist.get_rank() == 0:
        try:
            outcome[0] = work()
        except (BadInput, WorkFailed, OSError) as error:
            outcome[0] = error
    dist.broadcast_object_list(outcome)
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return cast(Result, outcome[0])


def on_each(work: Callable[[], Result]) -> Result:
    """Every rank does the work for itself, and all get the error of the first that fails."""
    result = failure = None
    try:
        result = work()
    except (BadInput, WorkFailed, OSError) as error:
        failure = error
    failures: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(failures, failure)
    if first := next(filter(None, failures), None):
        raise first
    return cast(Result, result)


class LeadStorage:
    """Rank 0 uses the run's folder for all ranks, and waits for it if it is away. Work must be safe to repeat."""

    def __init__(self, plan: TrainingPlan, observer: Observer) -> None:
        self._plan, self._observer = plan, observer

    def read(self, work: Callable[[], Result]) -> Result:
        return on_lead(lambda: outlasting_outages(work, self._plan.run_folder, self._observer.notice))

    def write(self, what: str, work: Callable[[], None]) -> None:
        self.read(writing_as(self._plan.owner, self._plan.run_folder, what)(work))
