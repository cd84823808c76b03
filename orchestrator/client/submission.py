"""Submits jobs, and follows them. Each attempt is a Ray job; the job itself is its MLflow run."""

import os
import time
from collections.abc import Callable
from typing import Any

from orchestrator.base.code_archive import code_versions
from orchestrator.client.startup import started_cluster
from orchestrator.cluster.embedded import EmbeddedStack
from orchestrator.cluster.job_status import checked, cluster_of, describe
from orchestrator.cluster.job_stops import starting, stop_job
from orchestrator.cluster.node_probes import check_nodes
from orchestrator.cluster.placement import Placement, check_local_gpus
from orchestrator.cluster.ray_api import Cluster, remember_cluster, storage_environment
from orchestrator.cluster.resources import NODES_FILE
from orchestrator.kinds.inputs.input_files import Hashes, hash_local, record_hashes, upload_inputs
from orchestrator.kinds.inputs.pinned_models import pin_models
from orchestrator.kinds.job_kinds import JOB_KINDS
from orchestrator.kinds.kind import Config, Continuation, JobKind, Needs, Request
from orchestrator.spec.preflight import check_inputs, check_writable
from orchestrator.tracking.records import Record, Records
from orchestrator.tracking.registry import Registry
from orchestrator.tracking.retries import patiently
from orchestrator.tracking.run_state import RunState
from orchestrator.tracking.store import anything_recorded
from workers.base.locations import Location

POLL_SECONDS = 1.5

# Gives the cluster for an address, starting what is missing.
Connect = Callable[[str | None], Cluster]


class Submitted:
    """A handle on a job. Dropping it leaves the job running."""

    def __init__(self, records: Records, job_id: str) -> None:
        self._records = records
        self.job_id = records.get(job_id).run_id

    def record(self) -> Record:
        return checked(self._records, self._records.get(self.job_id))

    def status(self) -> dict[str, Any]:
        """What `transduce jobs status --json` prints."""
        return describe(self.record())

    def wait(self, timeout: float | None = None) -> dict[str, Any]:
        """The status once the job has ended, however it ended. Raises TimeoutError after `timeout` seconds."""
        started = time.monotonic()
        while (status := patiently(self.status, lambda message: None))["status"] == "running":
            if timeout is not None and time.monotonic() - started > timeout:
                raise TimeoutError(f"Job {self.job_id} is still running after {timeout} s.")
            time.sleep(POLL_SECONDS)
        return status

    def stop(self, force: bool = False) -> None:
        """Ends the job, keeping its checkpoints. `force` records it as stopped even if its cluster cannot be asked."""
        stop_job(self._records, self.job_id, force)

    def logs(self) -> str:
        """Of all attempts, oldest first."""
        record = self._records.job_of(self._records.get(self.job_id))
        cluster, texts = cluster_of(record), []
        for number in range(1, record.state.attempts + 1):
            submission_id = f"{record.run_id}-{number}"
            text = (cluster and cluster.logs(submission_id)) or EmbeddedStack().past_job_log(submission_id)
            texts.append(f"--- attempt {number} ---\n{text or 'No log is available.'}")
        return "\n".join(texts)


def submit(request: Request, address: str | None = None, connect: Connect = started_cluster) -> Submitted:
    if request.champion_of is not None and anything_recorded():
        for job in {job.languages: job for job in request.jobs}.values():
            Registry(Records()).check_languages(request.champion_of, job.directions)
    if not is_external(address):
        check_local_gpus([job.train for job in request.jobs])
    for job in {job.data: job for job in request.jobs}.values():
        check_inputs(job, download=not is_external(address))
    needs = (kind := JOB_KINDS[request.kind]).needs(request)
    records, cluster, placement = open_site(kind, request, needs, address, connect)
    hashes = hash_local(needs.paths)
    run_id = records.create(request.config.name, request.kind, request.config.as_json(), request.state)
    return launch(records, cluster, placement, run_id, needs, hashes)


def is_external(address: str | None) -> bool:
    """Such a cluster fetches catalogue corpora itself."""
    return bool(address or os.environ.get("RAY_ADDRESS"))


def open_site(
    kind: JobKind, plan: Request | Continuation, needs: Needs, address: str | None, connect: Connect
) -> tuple[Records, Cluster, Placement]:
    """MLflow and a cluster that the job fits."""
    if needs.own_storage:
        check_writable(needs.storage)
    # The user's MLflow is tried before anything starts; the embedded one is created while Ray starts.
    records = Records() if anything_recorded() else None
    cluster = connect(address)
    placement = kind.placement(plan, cluster)
    return records or Records(), cluster, placement


def launch(
    records: Records,
    cluster: Cluster,
    placement: Placement,
    run_id: str,
    needs: Needs,
    hashes: Hashes,
    config: Config | None = None,
) -> Submitted:
    """Starts a run's next attempt, under `config` if it has changed."""
    record, storage = records.get(run_id), needs.storage
    number = record.state.attempts + 1
    submission_id = f"{run_id}-{number}"
    with starting(records, cluster, run_id):
        if not cluster.embedded:
            remember_cluster(cluster.address)
            check_nodes(cluster, storage, run_id)
            upload_inputs(storage, hashes)
        record_hashes(records, run_id, hashes)
        pin_models(records, run_id, storage, needs.models)
        records.save_json(run_id, NODES_FILE, placement.nodes)
        if config is not None:
            records.save_config(run_id, config.as_json())
        placed = RunState(cluster=cluster.name, storage=str(storage), uploaded=not cluster.embedded)
        records.update(run_id, placed | RunState(attempts=number, submitted=time.time(), **code_versions()))
        if config is None:  # a new run, which the user may have stopped already
            records.update(run_id, RunState(phase="queued"))
        else:
            records.reopen(run_id)
        for notice in placement.notices:
            records.add_notice(run_id, notice)
        environment = storage_environment(storage, needs.output or storage, *map(Location, needs.paths))
        environment |= JOB_KINDS[record.kind].environment(records.config(run_id), cluster)
        if not needs.own_storage:  # the nodes' own home would be another folder than the one that was checked
            environment["TRANSDUCE_HOME"] = str(storage)
        cluster.submit(submission_id, "attempt", [run_id], {"transduce_job": run_id}, environment)
        records.update(run_id, RunState(attempt=submission_id))
    return Submitted(records, run_id)
