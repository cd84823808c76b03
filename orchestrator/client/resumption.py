"""Continues a job that ended, from its last checkpoint and in the same MLflow run."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from filelock import FileLock

from orchestrator.base.validation import Origins, flattened, overridden, validated
from orchestrator.client.submission import Connect, Submitted, is_external, launch, open_site
from orchestrator.cluster.job_status import checked, trusted_address_of
from orchestrator.cluster.ray_api import started_cluster
from orchestrator.cluster.resources import NODES_FILE
from orchestrator.kinds.train.input_files import (
    INPUTS_FILE,
    hash_inputs,
    hash_rewritten_objects,
    input_paths,
    recorded_hashes,
    refuse_changed,
)
from orchestrator.kinds.train.moved_home import rehomed
from orchestrator.kinds.train.run_data import Binding, binding_for, refuse_other_readers, restore_data, sweep_bindings
from orchestrator.spec.job import Job, with_first_defaults
from orchestrator.spec.preflight import check_inputs
from orchestrator.spec.sweep_spec import Sweep
from orchestrator.tracking.imported_models import IMPORT
from orchestrator.tracking.ledger import outcome, outstanding, sweep_of, trial_records
from orchestrator.tracking.model_folders import locate_model
from orchestrator.tracking.records import Record, Records
from orchestrator.tracking.rollback import undone_if_refused
from workers.base.errors import BadInput
from workers.base.home import transduce_home
from workers.base.key_rules import Rule, keys_with
from workers.training.checkpoints import CheckpointStore

SWEEP_KEYS, LAYOUT_KEYS = keys_with(Sweep, Rule.LENGTH), keys_with(Job, Rule.LAYOUT)
LENGTH_KEYS, ENDING_KEYS = keys_with(Job, Rule.LENGTH), keys_with(Job, Rule.ENDING)


class _Continuation(NamedTuple):
    config: Job | Sweep
    jobs: list[Job]
    bindings: list[Binding]  # to the data that it has had
    has_begun: bool  # so that it can take no other


def resume(
    job_id: str, overrides: Mapping[str, Any], origins: Origins, address: str | None, connect: Connect = started_cluster
) -> Submitted:
    """Whatever can refuse it is tried here and not in the job, so that a refusal leaves the record as it was."""
    records = Records()
    run_id = records.get(job_id).run_id
    # Of two resumes at once, the second must find the job running.
    with FileLock(transduce_home() / "cache" / f".resume-{run_id}.lock"):
        record = _ended(records, run_id)
        with undone_if_refused(records, run_id, ("config.json", INPUTS_FILE, NODES_FILE)):
            return _continued(records, rehomed(records, record), overrides, origins, address, connect)


def _continued(
    records: Records,
    record: Record,
    overrides: Mapping[str, Any],
    origins: Origins,
    address: str | None,
    connect: Connect,
) -> Submitted:
    run_id = record.run_id
    changed = _changed_sweep if record.tags["kind"] == "sweep" else _changed_job
    config, jobs, bindings, has_begun = changed(records, record, overrides, origins)
    if not jobs[0].storage:
        _refuse_another_home(record, jobs[0])
    address = address or trusted_address_of(record)
    paths = input_paths(jobs)
    before = {path: value for path, value in recorded_hashes(records, run_id).items() if path in paths}
    hashes = before | hash_inputs(jobs) | hash_rewritten_objects(before, record.started)
    if has_begun:
        refuse_changed(jobs, before, hashes)
    elif hashes != before:
        bindings = []
    _check_sources(records, record, jobs, bindings, is_external(address))
    _, cluster = open_site(jobs, address, connect)
    if record.tags.get("data_hash") and not bindings:
        records.tag(run_id, data_hash="")
    if any(key not in SWEEP_KEYS + LAYOUT_KEYS + LENGTH_KEYS + ENDING_KEYS for key in flattened(overrides)):
        records.tag(run_id, recipe_changed="yes")
    return launch(records, cluster, run_id, jobs, hashes, config)


def _ended(records: Records, run_id: str) -> Record:
    record = checked(records, records.get(run_id))
    if record.status == "running":
        raise BadInput(f"Job {run_id} is still running. Follow it: transduce jobs status {run_id} --follow")
    if record.tags["kind"] == "trial":
        raise BadInput(f"{run_id} is a trial. Resume its sweep, {record.tags['sweep']}.")
    if record.tags["kind"] == IMPORT:
        raise BadInput(f"{run_id} is an imported model. To train on from it, give it as train.init_from.")
    return record


def _check_sources(records: Records, record: Record, jobs: list[Job], bindings: list[Binding], external: bool) -> None:
    """Of the data and the first weights."""
    for binding in bindings:
        restore_data(records, binding)
    # Files that were uploaded need not be on the machine that resumes.
    are_uploaded = bool(bindings and record.tags.get("uploaded") and external)
    for job in {job.data: job for job in jobs if not binding_for(job, bindings)}.values():
        if not are_uploaded:
            check_inputs(job, download=not external)
        refuse_other_readers(records, job, bindings)
    for parent in {job.train.init_from for job in jobs} - (input_paths(jobs).keys() if are_uploaded else set()):
        if parent:
            try:
                locate_model(parent)
            except BadInput as error:
                raise BadInput(f"train.init_from: {error}") from error


def _refuse_another_home(record: Record, job: Job) -> None:
    """Its checkpoints would not be found, and training would start over."""
    if (before := record.tags.get("storage")) not in (None, str(job.storage_location)):
        raise BadInput(f"Job {record.run_id} keeps its checkpoints in {before}. Set TRANSDUCE_HOME to that folder.")


def _changed_sweep(records: Records, record: Record, overrides: Mapping[str, Any], origins: Origins) -> _Continuation:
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
    sweep = sweep.model_copy(update={"variants": variants})
    trials = trial_records(records, record.run_id)
    if record.status == "succeeded" and not outstanding(sweep, trials) and not sweep.points_to_draw:
        raise BadInput(f"Sweep {record.run_id} has no trial left to run. To add seeds, give seeds=[...].")
    invalid = {name for (name, _), trial in trials.items() if outcome(trial) == "invalid"}
    bindings = sweep_bindings(records, record.run_id)
    jobs = [sweep.trial_job(name) for name in sweep.variants if name not in invalid]
    return _Continuation(sweep, jobs, bindings, has_begun=bool(bindings))


def _changed_job(records: Records, record: Record, overrides: Mapping[str, Any], origins: Origins) -> _Continuation:
    before = validated(Job, with_first_defaults(records.config(record.run_id)))
    job = validated(Job, overridden(before.as_json(), overrides), origins)
    old, new = flattened(before.as_json()), flattened(job.as_json())
    step = int(record.metrics.get("step", 0))
    has_checkpoint = CheckpointStore(before.run_folder(record.run_id)).newest_step() > 0
    for key, value in new.items():
        if has_checkpoint and key in keys_with(Job, Rule.FIXED) and value != old.get(key):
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
    binding = Binding(record, job)
    is_bound = has_checkpoint or (record.tags.get("data_hash") and job.data == before.data and binding.is_stored)
    return _Continuation(job, [job], [binding] if is_bound else [], has_checkpoint)
