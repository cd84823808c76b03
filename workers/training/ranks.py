"""What all ranks do together, so that none is left waiting for another."""

import errno
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeVar, cast

import torch
import torch.distributed as dist
from safetensors import SafetensorError

from workers.data.prepared import PreparedData
from workers.errors import BadInput, Diverged, WorkFailed
from workers.evaluation import Evaluation, measure, summarize
from workers.locations import Location
from workers.networks import Weights, network_with
from workers.training.plan import TrainingPlan
from workers.translation.translator import Translator

Result = TypeVar("Result")

DIVERGENCE_ADVICE = "Lower train.learning_rate, raise train.warmup, or set train.clip_norm."
NO_SPACE = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT)]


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


@contextmanager
def explaining_full_disk(what: str, where: Location) -> Iterator[None]:
    """Restarting the workers would not mend this, as it may other failures of storage."""
    try:
        yield
    except (OSError, SafetensorError) as error:
        if not any(reason in str(error) for reason in NO_SPACE):
            raise OSError(f"{what} could not be written to {where}: {error}") from error
        place = where if where.is_local else f"{where}, by way of the node's TRANSDUCE_HOME"
        raise WorkFailed(
            f"The disk is full: {what} could not be written to {place}. The checkpoints before it are whole. "
            "Free some space, and resume the job."
        ) from error


def evaluate(plan: TrainingPlan, data: PreparedData, weights: Weights, device: torch.device, split: str) -> Evaluation:
    """On a plain copy of the network: ranks decode for different lengths, which shards could not follow."""
    translator = Translator(network_with(plan.model, weights, device), data.tokenizer, plan.decode, *plan.languages)
    pairs, rank, ranks = data.held_out(split), dist.get_rank(), dist.get_world_size()
    share = math.ceil(len(pairs) / ranks)
    own: Any
    try:
        own = measure(translator, pairs[rank * share : (rank + 1) * share], plan.decode)
    except (BadInput, WorkFailed) as error:
        own = error
    parts: list[Any] = [None] * ranks
    dist.all_gather_object(parts, own)
    for part in parts:
        if isinstance(part, Exception) and not isinstance(part, Diverged):
            raise part
    if any(isinstance(part, Diverged) or not all(math.isfinite(s.log_probability) for s in part) for part in parts):
        raise Diverged(f"Training diverged: the model's scores on the {split} set are not finite. {DIVERGENCE_ADVICE}")
    return summarize(list(chain.from_iterable(parts)), plan.languages[1])
