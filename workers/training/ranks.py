"""What all ranks do together, so that none is left waiting for another."""

import math
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, TypeVar, cast

import torch
import torch.distributed as dist

from workers.base.directions import Example
from workers.base.errors import BadInput, Diverged, WorkFailed
from workers.dataset.prepared import PreparedData
from workers.engines.predictor import LoadedModel
from workers.models.networks import Weights, network_with
from workers.tasks.evaluation import Evaluation, measure_examples, summarize
from workers.training.plan import Observer, TrainingPlan
from workers.training.run_storage import outlasting_outages, writing_as

Result = TypeVar("Result")

DIVERGENCE_ADVICE = "Lower train.learning_rate, raise train.warmup, or set train.clip_norm."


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


def plain_copy(plan: TrainingPlan, data: PreparedData, weights: Weights, device: torch.device) -> LoadedModel:
    """To evaluate: ranks decode for different lengths, which shards could not follow."""
    return LoadedModel(network_with(plan.model, weights, device), data.tokenizer, plan.decode, plan.directions)


def evaluate(plan: TrainingPlan, model: LoadedModel, examples: Sequence[Example], split: str) -> Evaluation:
    rank, ranks = dist.get_rank(), dist.get_world_size()
    share = math.ceil(len(examples) / ranks)
    own: Any
    try:
        own = measure_examples(
            plan.task.predictor(model, plan.train.validation_engine),
            examples[rank * share : (rank + 1) * share],
            plan.decode,
        )
    except (BadInput, WorkFailed) as error:
        own = error
    parts: list[Any] = [None] * ranks
    dist.all_gather_object(parts, own)
    for part in parts:
        if isinstance(part, Exception) and not isinstance(part, Diverged):
            raise part
    if any(isinstance(part, Diverged) or not all(math.isfinite(s.log_probability) for s in part) for part in parts):
        raise Diverged(f"Training diverged: the model's scores on the {split} set are not finite. {DIVERGENCE_ADVICE}")
    return summarize(list(chain.from_iterable(parts)), plan.directions.first.target)
