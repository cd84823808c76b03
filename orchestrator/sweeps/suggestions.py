"""Optuna's suggestions, through Ray Tune. A point is judged by its mean over seeds."""

import statistics
from typing import Any

import optuna
from optuna import distributions
from ray.tune.search.optuna import OptunaSearch

from orchestrator.sweeps.config import Range, Search, Sweep
from orchestrator.sweeps.ledger import Trial
from orchestrator.tracking.records import Record


def _distribution(values: Range) -> Any:
    if values.choice:  # by position, since Optuna takes only scalars
        return distributions.CategoricalDistribution(range(len(values.choice)))
    if values.randint:
        return distributions.IntDistribution(*values.randint)
    low, high = values.extremes
    return distributions.FloatDistribution(low, high, log=values.loguniform is not None)


def suggest_point(sweep: Sweep, search: Search, trials: dict[Trial, Record]) -> dict[str, Any]:
    """The study is rebuilt from the record each time, so a resumed sweep remembers all that it had learned."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    space = {key: _distribution(values) for key, values in search.space.items()}
    searcher = OptunaSearch(space, metric=sweep.metric, mode=sweep.mode, seed=search.seed + len(sweep.variants))
    for name, variant in sweep.variants.items():
        # A pruned trial counts with its last validation, which marks its region as poor.
        records = [trials.get((name, seed)) for seed in sweep.seeds_of(name)]
        ended = [record for record in records if record and record.status != "running"]
        scores = [record.metrics[sweep.metric] for record in ended if sweep.metric in record.metrics]
        if name != sweep.baseline and len(scores) == len(records):
            point = {
                key: choices.index(value) if (choices := search.space[key].choice) else value
                for key, value in variant.changes.items()
            }
            searcher.add_evaluated_point(point, statistics.mean(scores))
    drawn = searcher.suggest(str(len(sweep.variants)))
    return {key: values.choice[drawn[key]] if values.choice else drawn[key] for key, values in search.space.items()}
