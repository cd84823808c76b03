"""The Ray jobs that deploy the endpoint and then watch over it, as seen from outside."""

import shlex
import time
import uuid
from datetime import UTC, datetime

from orchestrator.base.credentials import ADVICE
from orchestrator.cluster.ray_api import Attempt, Cluster, storage_environment
from orchestrator.serving.deploy.served_record import ServedSet
from orchestrator.serving.settings import (
    DEPLOY_SECONDS,
    FAILURE_MARK,
    READY_LINE,
    SERVED_SET_VARIABLE,
    SETTINGS_KEY,
    EndpointSettings,
    Member,
    StartFailure,
)
from workers.base.errors import BadInput, WorkFailed
from workers.base.locations import Location

WATCHER_KEY = "transduce_watcher"
# Ray Serve's own processes inherit these if it is our job that starts them.
SERVE_SETTINGS = {
    "RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH": "orchestrator.serving.front.middlewares",
    # Nothing of ours blocks an event loop, so a request need not be handed from thread to thread.
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    # By default they wake ten times a second, and each time hold up all of a model's threads.
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.5",
    "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "5000",
}
OUTSIDE_ADVICE = (
    "The cluster looks for models by itself, and cannot see this machine's disk. Give a folder in S3 or one that all "
    "its nodes mount, or a run or registered name in an MLflow server that they reach (MLFLOW_TRACKING_URI)."
)


class WatcherLost(WorkFailed):
    """It failed without a word of its own, as when Ray cannot start a job in time on a busy machine."""


def watchers(cluster: Cluster) -> list[Attempt]:
    """Oldest first."""
    found = [job for job in cluster.attempts() if WATCHER_KEY in job.metadata]
    return sorted(found, key=lambda watcher: watcher.metadata[WATCHER_KEY])


def live_watchers(cluster: Cluster) -> list[Attempt]:
    return [watcher for watcher in watchers(cluster) if watcher.is_live]


def newest_set(cluster: Cluster) -> ServedSet | None:
    """The newest watcher's. It may have been stopped since, which leaves its endpoint up."""
    found = watchers(cluster)
    deployed = [each for each in found if each.is_live] or [each for each in found if each.status != "FAILED"] or found
    if not deployed:
        return None
    references = shlex.split(deployed[-1].entrypoint)[3:]  # after `python -m MODULE`
    settings = EndpointSettings.model_validate_json(deployed[-1].metadata[SETTINGS_KEY])
    return ServedSet(members=tuple(Member(reference=each) for each in references), settings=settings)


def start_watcher(cluster: Cluster, served: ServedSet) -> str:
    """Returns its submission id at once."""
    submission_id, references = f"serve-{uuid.uuid4().hex[:12]}", [each.reference for each in served.members]
    metadata = {WATCHER_KEY: datetime.now(UTC).isoformat(), SETTINGS_KEY: served.settings.model_dump_json()}
    environment = SERVE_SETTINGS | storage_environment(*map(Location, references))
    environment[SERVED_SET_VARIABLE] = served.model_dump_json()
    cluster.submit(submission_id, "serve", references, metadata, environment)
    return submission_id


def is_ready(cluster: Cluster, submission_id: str) -> bool:
    return READY_LINE in (cluster.logs(submission_id) or "").splitlines()


def wait_until_ready(cluster: Cluster, submission_id: str) -> None:
    deadline = time.monotonic() + 2 * DEPLOY_SECONDS
    while True:
        attempt = cluster.attempt(submission_id)
        lines = (cluster.logs(submission_id) or "").splitlines()
        if READY_LINE in lines:
            return
        if line := next((line for line in lines if line.startswith(FAILURE_MARK)), None):
            failure = StartFailure.model_validate_json(line.removeprefix(FAILURE_MARK))
            if not failure.is_bad_input:
                raise WorkFailed(f"The new replicas did not start: {failure.reason}")
            advice = "" if cluster.embedded else f"\n{OUTSIDE_ADVICE} {ADVICE}"
            raise BadInput(f"A model cannot be read: {failure.reason}{advice}")
        more = f"See the Ray job {submission_id} at {cluster.url}."
        if attempt and attempt.status == "FAILED":
            raise WatcherLost(f"The endpoint did not start: {attempt.ending}\n{more}")
        if attempt is None or not attempt.is_live:
            raise WorkFailed("The endpoint was stopped before it had started.")
        if time.monotonic() > deadline:
            raise WorkFailed(f"The endpoint did not start in {2 * DEPLOY_SECONDS} s. {more}")
        time.sleep(0.5)
