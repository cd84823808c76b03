"""Continues a job that ended, from its last checkpoint and in the same MLflow run."""

from collections.abc import Mapping
from typing import Any

from orchestrator.cluster import started_cluster
from orchestrator.inputs import hash_inputs, recorded_hashes, refuse_changed
from orchestrator.job import Job
from orchestrator.preflight import check_inputs
from orchestrator.rehoming import rehomed
from orchestrator.status import checked, trusted_address_of
from orchestrator.submission import Connect, Submitted, is_external, launch, open_site
from orchestrator.sweeps.config import Sweep
from orchestrator.sweeps.ledger import outcome, outstanding, sweep_of, trial_records
from orchestrator.tracking.imports import IMPORT
from orchestrator.tracking.records import Record, Records
from orchestrator.validation import Origins, flattened, overridden, validated
from workers.errors import BadInput
from workers.training.checkpoints import CheckpointStore

# These decide the weights' meaning, or which batch a step number stands for.
FIXED_KEYS = (
    "task",
    "storage",
    "model.",
    "data.",
    "train.seed",
    "train.batch_tokens",
    "train.batch_by_length",
    "train.init_from",
    "train.optimizer",
)
LENGTH_KEYS = ("train.steps", "train.minutes")
# Only these decide what is delivered from the checkpoints, and when.
ENDING_KEYS = ("train.average_last", "train.deliver", "train.patience", "train.best_metric")
# All that may change in a sweep.
SWEEP_KEYS = ("seeds", "budget.minutes", "budget.concurrent")
LAYOUT_KEYS = (
    "train.workers",
    "train.min_workers",
    "train.grow_every_minutes",
    "train.max_restarts",
    "train.cpus_per_worker",
    "train.gpus_per_worker",
    "train.zero_stage",
    "train.micro_batch_tokens",
)


def resume(
    job_id: str, overrides: Mapping[str, Any], origins: Origins, address: str | None, connect: Connect = started_cluster
) -> Submitted:
    records = Records()
    record = checked(records, records.get(job_id))
    if record.status == "running":
        raise BadInput(
            f"Job {record.run_id} is still running. Follow it: transduce jobs status {record.run_id} --follow"
        )
    if record.tags["kind"] == "trial":
        raise BadInput(f"{record.run_id} is a trial. Resume its sweep, {record.tags['sweep']}.")
    if record.tags["kind"] == IMPORT:
        raise BadInput(f"{record.run_id} is an imported model. To train on from it, give it as train.init_from.")
    record = rehomed(records, record)
    config: Job | Sweep
    if record.tags["kind"] == "sweep":
        config = _changed_sweep(records, record, overrides, origins)
        trials = trial_records(records, record.run_id)
        left = outstanding(config, trials)
        if record.status == "succeeded" and not left and not config.points_to_draw:
            raise BadInput(f"Sweep {record.run_id} has no trial left to run. To add seeds, give seeds=[...].")
        invalid = {name for (name, _), trial in trials.items() if outcome(trial) == "invalid"}
        jobs, has_begun = [config.trial_job(name) for name in config.variants if name not in invalid], bool(trials)
    else:
        config, has_begun = _changed_job(records, record, overrides, origins)
        jobs = [config]
    if not jobs[0].storage:
        _refuse_another_home(record, jobs[0])
    address = address or trusted_address_of(record)
    before, hashes = recorded_hashes(records, record.run_id), hash_inputs(jobs)
    if has_begun:
        refuse_changed(jobs, before, hashes)
    # Files that were uploaded need not be on the machine that resumes.
    if not (has_begun and record.tags.get("uploaded") and is_external(address)):
        check_inputs(jobs[0], download=not is_external(address))
    _, cluster = open_site(jobs, address, connect)
    if any(key not in SWEEP_KEYS + LAYOUT_KEYS + LENGTH_KEYS + ENDING_KEYS for key in flattened(overrides)):
        records.tag(record.run_id, recipe_changed="yes")
    return launch(records, cluster, record.run_id, jobs, before | hashes, config)


def _refuse_another_home(record: Record, job: Job) -> None:
    """Its checkpoints would not be found, and training would start over."""
    if (before := record.tags.get("storage")) not in (None, str(job.storage_location)):
        raise BadInput(f"Job {record.run_id} keeps its checkpoints in {before}. Set TRANSDUCE_HOME to that folder.")


def _changed_sweep(records: Records, record: Record, overrides: Mapping[str, Any], origins: Origins) -> Sweep:
    changes = flattened(overrides)
    for key in changes:
        if key not in SWEEP_KEYS + LAYOUT_KEYS:
            raise BadInput(
                f"{key} cannot change in a sweep that has begun, as its trials could no longer be compared. "
                f"These can: {', '.join(SWEEP_KEYS + LAYOUT_KEYS)}."
            )
    before = sweep_of(records, record)
    placed = {key if key in SWEEP_KEYS else f"job.{key}": value for key, value in changes.items()}
    sweep = validated(Sweep, overridden(before.as_json(), placed), origins)
    if not set(before.seeds) <= set(sweep.seeds):
        raise BadInput(
            f"seeds may gain values but not lose any of {list(before.seeds)}: that would be picking results."
        )
    if before.trial_job(before.baseline).train.minutes and set(changes) & set(LAYOUT_KEYS):
        raise BadInput("These trials are limited by train.minutes, so on another layout they could not be compared.")
    added = [seed for seed in sweep.seeds if seed not in before.seeds]
    variants = {
        name: variant.model_copy(update={"seeds": variant.seeds and tuple(dict.fromkeys([*variant.seeds, *added]))})
        for name, variant in sweep.variants.items()
    }
    return sweep.model_copy(update={"variants": variants})


def _changed_job(records: Records, record: Record, overrides: Mapping[str, Any], origins: Origins) -> tuple[Job, bool]:
    """Also returns whether it has a checkpoint."""
    before = validated(Job, records.config(record.run_id))
    job = validated(Job, overridden(before.as_json(), overrides), origins)
    old, new = flattened(before.as_json()), flattened(job.as_json())
    step = int(record.metrics.get("step", 0))
    has_checkpoint = CheckpointStore(before.run_folder(record.run_id)).newest_step() > 0
    for key, value in new.items():
        if has_checkpoint and key.startswith(FIXED_KEYS) and value != old.get(key):
            raise BadInput(
                f"{key} cannot change from {old.get(key)} to {value} in a job that has begun training. Start a new "
                "job; train.init_from starts one from a finished model."
            )
    finished = job.train.progress(step, record.result.get("training_seconds", 0)) >= 1
    same_limits = (job.train.steps, job.train.minutes) == (before.train.steps, before.train.minutes)
    if record.status == "succeeded" and all(new[key] == old[key] for key in ENDING_KEYS):
        if record.tags.get("stopped_early"):
            raise BadInput(f"Job {record.run_id} stopped early at step {step}. To train on, raise train.patience.")
        if finished or same_limits:
            raise BadInput(
                f"Job {record.run_id} finished at step {step}. To train on, raise train.steps or train.minutes."
            )
    return job, has_checkpoint
