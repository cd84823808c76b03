"""How a job stands: MLflow's record, corrected by Ray where the job died without a last word."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrator.cluster.embedded import EMBEDDED, EmbeddedStack
from orchestrator.cluster.ray_api import Cluster, embedded_cluster, is_users_cluster, running_cluster
from orchestrator.tracking.records import Record, Records
from orchestrator.tracking.run_state import RunState
from orchestrator.tracking.store import anything_recorded, users_tracking_uri
from workers.base.errors import BadInput, WorkFailed
from workers.base.home import transduce_home
from workers.metrics.measures import METRIC_NAMES

# Between a run's creation and Ray's acceptance of its job.
SUBMISSION_SECONDS = 120
LIVE_METRICS = ("loss", "learning_rate", "tokens_per_second", *(f"dev_{name}" for name in METRIC_NAMES))


def address_of(record: Record) -> str | None:
    """None for an embedded stack."""
    return None if (name := record.state.cluster or EMBEDDED).startswith(EMBEDDED) else name


def trusted_address_of(record: Record) -> str | None:
    """Whoever shares the MLflow can write a run's tags, so they alone must not direct the user's token."""
    if (address := address_of(record)) and not is_users_cluster(address):
        raise WorkFailed(
            f"Job {record.run_id} belongs to the cluster at {address}, which this TRANSDUCE_HOME has not submitted "
            "to. If you trust that address with your token, set RAY_ADDRESS to it."
        )
    return address


def is_on_this_stack(record: Record) -> bool:
    """A copy of a home has the same name for its stack, and through an MLflow server it sees the original's jobs."""
    home = Path(record.state.home or transduce_home())
    is_originals = record.status == "running" and users_tracking_uri() and home != transduce_home() and home.exists()
    return record.state.cluster == EmbeddedStack().name and not is_originals


def cluster_of(record: Record) -> Cluster | None:
    """None if it was this home's embedded stack, and that is down."""
    if address := trusted_address_of(record):
        return running_cluster(address)
    if record.state.cluster and not is_on_this_stack(record):
        raise WorkFailed(f"Job {record.run_id} belongs to the embedded stack of another machine or TRANSDUCE_HOME.")
    return embedded_cluster()


def checked(records: Records, record: Record) -> Record:
    """A run that MLflow calls running, with nothing running it, is `interrupted`. Nothing is written."""
    if record.status != "running":
        return record
    if submission_id := record.state.attempt:
        try:
            cluster = cluster_of(record)
            attempt = cluster.attempt(submission_id) if cluster else None
        except (BadInput, WorkFailed):  # a cluster that cannot be asked may still be running it
            return record
        if attempt and attempt.is_live:
            return record
        reason = attempt.ending if attempt else "The cluster that ran it has stopped."
    elif time.time() - (record.state.submitted or record.started) < SUBMISSION_SECONDS:
        return record
    else:
        reason = "It never reached Ray."
    # It may have ended properly, or been resumed, since it was read.
    latest = records.get(record.run_id)
    if latest.status != "running" or latest.state.attempt != submission_id:
        return latest
    request = records.stop_request(latest)  # whoever made it is about to close the run
    state = latest.state | RunState(error=request or reason, phase="")
    return replace(latest, status="stopped" if request else "interrupted", state=state)


def describe(record: Record) -> dict[str, Any]:
    """The JSON form of a job."""
    running = record.status == "running"
    live = {key: record.metrics.get(key) for key in LIVE_METRICS}
    return {
        "job_id": record.run_id,
        "run_id": record.run_id,
        "sweep_id": record.job_id if record.kind in ("sweep", "trial") else None,
        "name": record.name,
        "kind": record.kind,
        "status": record.status,
        "phase": record.state.phase or None,
        "step": int(record.metrics.get("step", 0)),
        "progress": record.metrics.get("progress", 0.0),
        "seconds_left": record.metrics.get("seconds_left") if running else None,
        "started": record.started,
        "ended": record.ended,
        "seconds": record.seconds,
        "model": (record.state.model_folder or None) if record.status == "succeeded" else None,
        "output": record.state.output or None,
        "stopped_early": record.state.stopped_early,
        "winner": (record.state.winner or None) if record.result else None,
        "winner_seeds": record.state.winner_seeds if record.result else None,
        "registered": record.state.registered or None,
        "promotion": record.state.promotion,
        "metrics": live | record.result,
        "signature": record.state.signature or None,
        "notices": record.state.notices,
        "error": record.state.error or None,
    }


def recent_jobs(limit: int) -> list[dict[str, Any]]:
    if not anything_recorded():
        return []
    records = Records()
    return [describe(checked(records, record)) for record in records.jobs(limit)]
