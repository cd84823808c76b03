"""Builds a sweep from a file or preset, what it extends, and the command line's overrides."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jobs.files.job_files import Document, Settings, job_settings, parse_overrides, read_chain
from jobs.terminal.console import say
from orchestrator.base.validation import Origins, flattened, validated
from orchestrator.spec.job import Inherited, Job, job_from, settled_by_parent
from orchestrator.spec.job_paths import with_absolute_paths
from orchestrator.spec.sweep_spec import Sweep
from orchestrator.spec.variants import checked_jobs, with_search_points
from workers.base.errors import BadInput
from workers.base.key_rules import Rule, keys_with
from workers.tasks import task_named
from workers.training.train_config import TrainConfig

BASELINE = "baseline"
VARIANT_OWN_KEYS = ("seeds", "paper")


def load_sweep(reference: str, overrides: Sequence[str] = ()) -> tuple[Sweep, dict[str, Job]]:
    """The sweep, and each variant's job."""
    documents = read_chain(reference, Path(), "sweep")
    own, base = Settings(), Settings()
    variants: dict[str, dict[str, Any]] = {}
    space: dict[str, Any] = {}
    for document in documents:
        content = dict(document.content)
        for key in map(str, content):
            if key.startswith(("job.", "variants.", "search.")):
                raise BadInput(f"{document.origins[key]}: write {key} under `{key.partition('.')[0]}:`, not beside it.")
        base = _base_job(document, content.pop("job", {}), base)
        for name, variant in _variants(document, content.pop("variants", {})).items():
            earlier = variants.get(name, {"changes": {}})
            variants[name] = earlier | variant | {"changes": earlier["changes"] | variant["changes"]}
        if "search" in content:
            content["search"] = _mapping(document, "search", content["search"], "keys, such as method and space")
            space |= _space(document, content["search"].pop("space", {}))
        own = own.then(Settings(content, document.origins))
    own = own.then(Settings({"name": documents[-1].content.get("name", documents[-1].path.stem)}))
    if not base.values:
        raise BadInput(f"{documents[-1].path} is not a sweep file: it needs `job`, a job's file, preset or keys.")
    if bool(variants) == bool(space):
        raise BadInput(f"{documents[-1].path} needs either `variants` or `search` with a `space`, and not both.")

    for_sweep, for_jobs = split_overrides(parse_overrides(overrides))
    own, base = own.then(for_sweep), base.then(for_jobs)
    if "train.init_from" in flattened(base.values):
        # Like a preset's, these give way to a variant that names another parent.
        settled = settled_by_parent(job_from(base.values, base.origins))
        chosen = {
            key: origin for key, origin in base.origins.items() if key in keys_with(Job, Rule.LANGUAGE, Rule.INHERITED)
        }
        base = base.then(Settings(settled, dict.fromkeys(settled, Inherited("preset from train.init_from")) | chosen))
    _yield_to_overrides(variants, space, for_sweep, for_jobs)
    variants = variants or {BASELINE: {"changes": {}}}
    raw = {
        "seeds": [flattened(base.values).get("train.seed", TrainConfig().seed)],
        "baseline": BASELINE if BASELINE in variants else next(iter(variants)),
        "metric": f"dev_{task_named(base.values.get('task')).headline}",
        **own.values,
        "job": base.values,
        "variants": variants,
    }
    if space:
        raw["search"] = raw["search"] | {"space": space}
    if "seeds" in own.values and "train.seed" in for_jobs.origins:
        raise BadInput("This sweep lists its seeds. Override them with seeds=[1,2,3], not train.seed.")
    sweep = validated(Sweep, raw, own.origins)
    shared = base.origins | _within(own.origins, "search.space.")
    origins: dict[str, Origins] = {
        name: shared | _within(own.origins, f"variants.{name}.") | for_jobs.origins for name in sweep.variants
    }
    if sweep.search:
        sweep = with_search_points(sweep, sweep.trial_job(BASELINE, origins=base.origins))
    jobs = checked_jobs(sweep, origins)
    settled_variants = {
        name: variant.model_copy(update={"changes": variant.changes | settled_by_parent(jobs[name])})
        for name, variant in sweep.variants.items()
        if "train.init_from" in variant.changes
    }
    return sweep.model_copy(update={"variants": sweep.variants | settled_variants}), jobs


def split_overrides(overrides: Settings) -> tuple[Settings, Settings]:
    """Those of the sweep itself, such as `seeds` and `budget.minutes`, and those of its jobs."""
    for key in overrides.origins:
        if key == "search" or f"{key}.".startswith(("job.", "variants.", "search.space.")):
            raise BadInput(f"{key} cannot be set on the command line. Write a sweep file that extends this one.")

    def part(of_sweep: bool) -> Settings:
        def belongs(key: str) -> bool:
            return (key.partition(".")[0] in Sweep.model_fields) == of_sweep

        values = {key: value for key, value in overrides.values.items() if belongs(key)}
        return Settings(values, {key: origin for key, origin in overrides.origins.items() if belongs(key)})

    return part(True), part(False)


def _yield_to_overrides(
    variants: dict[str, dict[str, Any]], space: dict[str, Any], for_sweep: Settings, for_jobs: Settings
) -> None:
    """An override reaches every trial, also one that sets the same key itself."""
    for key in for_jobs.origins:
        if key in space:
            raise BadInput(f"{key} is in search.space, so it cannot also be fixed on the command line.")
        if overruled := [name for name, variant in variants.items() if key in variant["changes"]]:
            say(f"{key} on the command line replaces the value in: {', '.join(overruled)}.")
        for name in overruled:
            del variants[name]["changes"][key]
    if "seeds" in for_sweep.values:
        for variant in variants.values():
            variant.pop("seeds", None)


def _within(origins: Origins, prefix: str) -> dict[str, str]:
    return {key.removeprefix(prefix): origin for key, origin in origins.items() if key.startswith(prefix)}


def _mapping(document: Document, key: str, value: Any, wanted: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise BadInput(f"{document.origins.get(key, document.path)}: {key} should be {wanted}.")
    return {str(name): item for name, item in (value or {}).items()}


def _base_job(document: Document, value: Any, earlier: Settings) -> Settings:
    """A named job replaces the earlier one, and bare keys add to it."""
    keys = _mapping(document, "job", {"extends": value} if isinstance(value, str) else value, "a name, a path or keys")
    extended = job_settings(str(keys.pop("extends")), document.path.parent) if "extends" in keys else earlier
    return extended.then(Settings(with_absolute_paths(keys, document.path.parent), _within(document.origins, "job.")))


def _variants(document: Document, value: Any) -> dict[str, dict[str, Any]]:
    variants = {}
    for name, entry in _mapping(document, "variants", value, "names, each with its overrides").items():
        keys = _mapping(document, f"variants.{name}", entry, "overrides, such as {model.heads: 1}")
        own = {key: keys.pop(key) for key in VARIANT_OWN_KEYS if key in keys}
        variants[name] = {"changes": flattened(with_absolute_paths(keys, document.path.parent)), **own}
    return variants


def _space(document: Document, value: Any) -> dict[str, Any]:
    def choices(key: str, values: list[Any]) -> dict[str, Any]:
        return {"choice": [flattened(with_absolute_paths({key: v}, document.path.parent)).get(key, v) for v in values]}

    space = _mapping(document, "search.space", value, "dotted job keys, each with a list or a range")
    return {key: choices(key, values) if isinstance(values, list) else values for key, values in space.items()}
