"""Expands a search into variants, and checks every trial before anything is spent."""

import json
import math
import random
from collections.abc import Iterator
from itertools import product
from typing import Any

from orchestrator.base.model_names import check_model_name
from orchestrator.base.validation import Origins, flattened
from orchestrator.spec.job import Job
from orchestrator.spec.preflight import check_inputs
from orchestrator.spec.sweep_spec import MAX_TRIALS, Range, Search, Sweep, changes_between
from workers.base.errors import BadInput
from workers.base.key_rules import Rule, keys_with
from workers.tasks import task_of


def point_name(changes: dict[str, Any]) -> str:
    def shown(value: Any) -> str:
        return f"{value:.4g}" if isinstance(value, float) else value if isinstance(value, str) else json.dumps(value)

    return " ".join(f"{key.rpartition('.')[2]}={shown(value)}" for key, value in changes.items())[:190]


def with_point(sweep: Sweep, changes: dict[str, Any]) -> tuple[Sweep, str]:
    name = point_name(changes)
    name = f"{name} #{len(sweep.variants)}" if name in sweep.variants else name
    return sweep.with_variant(name, changes), name


def with_search_points(sweep: Sweep, base_job: Job) -> Sweep:
    """A point that is the base job, or an earlier point, is not run again."""
    if sweep.search is None or sweep.search.method == "optuna":
        return sweep
    base = flattened(base_job.as_json())
    seen = [{key: base.get(key) for key in sweep.search.space}]
    for changes in _points(sweep.search):
        if changes not in seen:
            seen.append(changes)
            sweep, _ = with_point(sweep, changes)
    return sweep


def _points(search: Search) -> Iterator[dict[str, Any]]:
    if search.method == "random":
        generator = random.Random(search.seed)
        return ({key: _draw(values, generator) for key, values in search.space.items()} for _ in range(search.samples))
    lists = [values.extremes for values in search.space.values()]
    if (size := math.prod(map(len, lists))) > MAX_TRIALS:
        raise BadInput(f"search.space is a grid of {size} points, and the limit is {MAX_TRIALS}.")
    return (dict(zip(search.space, point, strict=True)) for point in product(*lists))


def _draw(values: Range, generator: random.Random) -> Any:
    if values.uniform:
        return generator.uniform(*values.uniform)
    if values.loguniform:
        return math.exp(generator.uniform(*map(math.log, values.loguniform)))
    return generator.randint(*values.randint) if values.randint else generator.choice(values.extremes)


def checked_jobs(sweep: Sweep, origins: dict[str, Origins]) -> dict[str, Job]:
    """Each variant's job. `origins` goes by variant."""
    if sweep.promote is not None:
        check_model_name(sweep.promote)
    if sweep.trial_count > MAX_TRIALS:
        raise BadInput(f"The sweep has {sweep.trial_count} trials, and the limit is {MAX_TRIALS}.")
    probed = sweep
    if sweep.search and sweep.points_to_draw:
        for key, values in sweep.search.space.items():
            for value in values.extremes:
                probed, _ = with_point(probed, {key: value})
    jobs: dict[str, Job] = {}
    for name in sorted(probed.variants, key=lambda name: name != sweep.baseline):
        try:
            jobs[name] = probed.trial_job(name, origins=origins.get(name, origins.get(sweep.baseline)))
            _check_comparable(probed, name, jobs[sweep.baseline], jobs[name])
        except BadInput as error:
            raise BadInput(f"Variant {name}: {error}") from error
    return {name: jobs[name] for name in sweep.variants}


def _check_comparable(sweep: Sweep, name: str, baseline: Job, job: Job) -> None:
    if "train.seed" in sweep.variants[name].changes:
        raise BadInput("train.seed is set by `seeds`.")
    if sweep.measure not in (task := task_of(job.data.target)).metrics:
        raise BadInput(f"metric is {sweep.metric}, which {task.name} does not measure. Use dev_{task.headline}.")
    changed = changes_between(baseline, job)
    for key in keys_with(Job, Rule.SHARED):
        if key in changed:
            raise BadInput(f"{key} differs from the baseline's, so their scores could not be compared.")
    if "data.train" in changed and job.data.dev is None:
        raise BadInput("data.train differs from the baseline's, so the job needs a data.dev for both.")
    if sweep.metric == "dev_perplexity" and any(key.startswith("data.") for key in changed):
        raise BadInput(f"perplexity cannot be compared across vocabularies. Use dev_{task.headline} as the metric.")
    if sweep.asha and (steps := job.train.steps):
        last_validation = (steps - 1) // job.train.validate_every * job.train.validate_every
        if last_validation < sweep.asha.grace * steps:
            raise BadInput("asha decides at validations, and none comes after its grace. Lower train.validate_every.")


def vocabulary_sizes(jobs: dict[str, Job], download: bool) -> dict[str, int]:
    """Checks each distinct `data` section's files, once."""
    sizes: dict[str, int] = {}
    for job in jobs.values():
        if (key := job.data.model_dump_json()) not in sizes:
            sizes[key] = check_inputs(job, download)
    return {name: sizes[job.data.model_dump_json()] for name, job in jobs.items()}


def planned_rows(sweep: Sweep, jobs: dict[str, Job]) -> list[dict[str, Any]]:
    sizes = vocabulary_sizes(jobs, download=False)
    return [planned_row(sweep, name, job, sizes[name]) for name, job in jobs.items()]


def planned_row(sweep: Sweep, name: str, job: Job | None, vocab_size: int | None = None) -> dict[str, Any]:
    variant = sweep.variants[name]
    return {
        "name": name,
        "changes": changes_between(sweep.trial_job(sweep.baseline), job) if job else variant.changes,
        "parameters": job and job.network_config(vocab_size).parameter_count,
        "seeds": list(sweep.seeds_of(name)),
        "paper": variant.paper and variant.paper.model_dump(),
    }
