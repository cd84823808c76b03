"""Scores a model during a run. Each rank translates its share, and rank 0 alone computes the scores."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any

import torch.distributed as dist

from model.transformer import Transformer
from workers.base.directions import Example
from workers.base.errors import BadInput, Diverged, WorkFailed
from workers.dataset.prepared import PreparedData
from workers.engines.predictor import LoadedModel
from workers.tasks.evaluation import Evaluation, measure_examples, summarize
from workers.training.plan import TrainingPlan
from workers.training.ranks import on_lead

DIVERGENCE_ADVICE = "Lower train.learning_rate, raise train.warmup, or set train.clip_norm."


def as_model(plan: TrainingPlan, data: PreparedData, network: Transformer) -> LoadedModel:
    return LoadedModel(network, data.tokenizer, plan.decode, plan.directions)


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
    return on_lead(lambda: summarize(list(chain.from_iterable(parts)), plan.directions.first.target))
