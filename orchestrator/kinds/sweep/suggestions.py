"""Optuna's suggestions, through Ray Tune. A point is judged by its mean over seeds."""

import math
import statistics
from typing import Any

import optuna
from optuna import distributions
from ray.tune.search.optuna import OptunaSearch

from orchestrator.base.validation import flattened
from orchestrator.kinds.trial_ledger import Trial, outcome
from orchestrator.spec.sweep_spec import Range, Search, Sweep
from orchestrator.tracking.records import Record

MAX_DRAWS = 50


def _distribution(values: Range) -> Any:
    if values.choice:  # by position, since Optuna takes only scalars
        return distributions.CategoricalDistribution(range(len(values.choice)))
    if values.randint:
        return distributions.IntDistribution(*values.randint)
    low, high = values.extremes
    return distributions.FloatDistribution(low, high, log=values.loguniform is not None)


def suggest_point(sweep: Sweep, search: Search, trials: dict[Trial, Record]) -> dict[str, Any] | None:
    """A point not yet tried, if one turns up. The study is rebuilt from the record, so a resume forgets nothing."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    # Optuna's own ten random points at the start would be all that a small search ever drew.
    sampler = optuna.samplers.TPESampler(
        seed=search.seed + len(sweep.variants), n_startup_trials=min(10, max(2, search.samples // 3))
    )
    space = {key: _distribution(values) for key, values in search.space.items()}
    searcher = OptunaSearch(space, metric=sweep.metric, mode=sweep.mode, sampler=sampler)
    for name, score in _scores(sweep, trials).items():
        point = {
            key: choices.index(value) if (choices := search.space[key].choice) else value
            for key, value in sweep.variants[name].changes.items()
        }
        searcher.add_evaluated_point(point, score)
    base = flattened(sweep.trial_job(sweep.baseline).as_json())
    tried = [{key: base.get(key) for key in space}, *(variant.changes for variant in sweep.variants.values())]
    # The sampler may keep returning to its favourite among few choices; an uninformed one then finds the rest.
    for source in (searcher, OptunaSearch(space, metric=sweep.metric, mode=sweep.mode, seed=search.seed)):
        for draw in range(MAX_DRAWS):
            drawn = source.suggest(str(draw))
            changes = {key: v.choice[drawn[key]] if v.choice else drawn[key] for key, v in search.space.items()}
            if changes not in tried:
                return changes
    return None


def _scores(sweep: Sweep, trials: dict[Trial, Record]) -> dict[str, float]:
    """Of points whose trials have all ended. A pruned trial has its last validation, and a diverged one the worst."""
    worst = math.inf if sweep.mode == "min" else -math.inf
    scores = {}
    for name in (name for name in sweep.variants if name != sweep.baseline):
        records = [trials.get((name, seed)) for seed in sweep.seeds_of(name)]
        outcomes = set(map(outcome, records))
        if outcomes & {"diverged", "invalid"}:
            scores[name] = worst
        elif outcomes <= {"succeeded", "pruned"}:
            scores[name] = statistics.mean(record.metrics.get(sweep.metric, worst) for record in records if record)
    return scores
