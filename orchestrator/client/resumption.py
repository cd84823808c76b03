"""Continues a job that ended, from its last checkpoint and in the same MLflow run."""

from collections.abc import Mapping, Sequence
from typing import Any

from filelock import FileLock

from orchestrator.base.validation import Origins
from orchestrator.client.startup import started_cluster
from orchestrator.client.submission import Connect, Submitted, is_external, launch, open_site
from orchestrator.cluster.job_status import checked, trusted_address_of
from orchestrator.cluster.resources import NODES_FILE
from orchestrator.kinds.inputs.input_files import (
    INPUTS_FILE,
    hash_local,
    hash_rewritten_objects,
    input_paths,
    recorded_hashes,
    refuse_changed,
)
from orchestrator.kinds.inputs.moved_home import rehomed
from orchestrator.kinds.inputs.pinned_models import pinned_models
from orchestrator.kinds.inputs.run_data import Binding, binding_for, refuse_other_readers, restore_data
from orchestrator.kinds.job_kinds import JOB_KINDS, KINDS
from orchestrator.spec.job import Job
from orchestrator.spec.preflight import check_inputs
from orchestrator.tracking.model_folders import locate_model
from orchestrator.tracking.records import Record, Records
from orchestrator.tracking.rollback import undone_if_refused
from orchestrator.tracking.run_state import RunState
from workers.base.errors import BadInput
from workers.base.home import transduce_home


def resume(
    job_id: str, overrides: Mapping[str, Any], origins: Origins, address: str | None, connect: Connect = started_cluster
) -> Submitted:
    """Whatever can refuse it is tried here and not in the job, so that a refusal leaves the record as it was."""
    records = Records()
    run_id = records.get(job_id).run_id
    # Of two resumes at once, the second must find the job running.
    with FileLock(transduce_home() / "cache" / f".resume-{run_id}.lock"):
        if (record := checked(records, records.get(run_id))).status == "running":
            raise BadInput(f"Job {run_id} is still running. Follow it: transduce jobs status {run_id} --follow")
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
    continuation = KINDS[record.kind].continuation(records, record, overrides, origins)
    jobs, bindings = continuation.jobs, continuation.bindings
    needs = (kind := JOB_KINDS[record.kind]).needs(continuation, pinned_models(records, run_id))
    if not needs.own_storage:
        _refuse_another_home(record)
    address = address or trusted_address_of(record)
    before = {path: value for path, value in recorded_hashes(records, run_id).items() if path in needs.paths}
    hashes = before | hash_local(needs.paths) | hash_rewritten_objects(before, record.started)
    if continuation.has_begun:
        refuse_changed(jobs, before, hashes)
    elif hashes != before:
        bindings = []
    _check_sources(records, record, jobs, bindings, is_external(address))
    _, cluster, placement = open_site(kind, continuation, needs, address, connect)
    if record.state.data_hash and not bindings:
        records.update(run_id, RunState(data_hash=""))
    if continuation.has_new_recipe:
        records.update(run_id, RunState(recipe_changed="yes"))
    for path in (path for path in before if hashes[path] != before[path]):
        records.add_notice(run_id, f"{path} has changed since the last attempt. The job has the new content.")
    return launch(records, cluster, placement, run_id, needs, hashes, continuation.config)


def _check_sources(
    records: Records, record: Record, jobs: Sequence[Job], bindings: Sequence[Binding], external: bool
) -> None:
    """Of the data and the first weights."""
    for binding in bindings:
        restore_data(records, binding)
    # Files that were uploaded need not be on the machine that resumes.
    are_uploaded = bool(bindings and record.state.uploaded and external)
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


def _refuse_another_home(record: Record) -> None:
    """Its checkpoints would not be found, and training would start over."""
    if (before := record.state.storage) not in ("", str(transduce_home())):
        raise BadInput(f"Job {record.run_id} keeps its checkpoints in {before}. Set TRANSDUCE_HOME to that folder.")
