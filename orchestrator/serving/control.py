"""Starts, finds and stops the endpoint."""

import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import httpx

from orchestrator.cluster import Attempt, Cluster
from orchestrator.models import locate_model
from orchestrator.stack.processes import LOOPBACK, free_port
from workers.errors import WorkFailed

READY_LINE = "The endpoint is ready."
PREFERRED_PORT = 5000
DEPLOY_SECONDS = 600
WATCHER_KEY = "transduce_watcher"


def _watchers(cluster: Cluster) -> list[Attempt]:
    return [job for job in cluster.attempts() if WATCHER_KEY in job.metadata]


def endpoint_url(cluster: Cluster) -> str | None:
    port = cluster.serve_port() if _watchers(cluster) else None
    return f"http://{LOOPBACK}:{port}" if port else None


def served_models(url: str) -> list[dict[str, Any]] | None:
    """None if the endpoint does not answer."""
    with suppress(httpx.HTTPError, ValueError):
        return list(httpx.get(f"{url}/models", timeout=5, trust_env=False).raise_for_status().json())
    return None


def servable(references: Sequence[str]) -> list[str]:
    """Checks the models, and names them so that a Ray job finds them. Aliases stay aliases, to be followed."""
    located = {reference: locate_model(reference) for reference in references}
    return [reference if model.version else model.pinned for reference, model in located.items()]


def serve_models(cluster: Cluster, references: Sequence[str]) -> str:
    """Makes these the served set, and returns the URL once they answer."""
    earlier = _watchers(cluster)
    # Ray Serve keeps the port that it was first started on.
    port = cluster.serve_port() or free_port(PREFERRED_PORT)
    submission_id = f"serve-{uuid.uuid4().hex[:12]}"
    cluster.submit(submission_id, "serve", [str(port), *references], {WATCHER_KEY: "yes"})
    try:
        _wait_until_ready(cluster, submission_id)
    except BaseException:
        cluster.stop(submission_id)
        raise
    _stop(cluster, earlier)
    return f"http://{LOOPBACK}:{port}"


def _stop(cluster: Cluster, watchers: list[Attempt]) -> None:
    for watcher in watchers:
        if watcher.is_live:
            cluster.stop(watcher.submission_id)


def _wait_until_ready(cluster: Cluster, submission_id: str) -> None:
    deadline = time.monotonic() + DEPLOY_SECONDS
    while READY_LINE not in (log := cluster.logs(submission_id) or "").splitlines():
        attempt = cluster.attempt(submission_id)
        if attempt is None or not attempt.is_live or time.monotonic() > deadline:
            raise WorkFailed(f"The endpoint did not start. The end of its log:\n{log.strip()[-1000:]}")
        time.sleep(0.5)


def stop_serving(cluster: Cluster) -> bool:
    """Returns whether there was an endpoint."""
    if endpoint_url(cluster) is None:
        return False
    _stop(cluster, _watchers(cluster))
    submission_id = f"serve-stop-{uuid.uuid4().hex[:12]}"
    cluster.submit(submission_id, "serve", ["--stop"])
    attempt = cluster.wait(submission_id, DEPLOY_SECONDS)
    if attempt is None or attempt.status != "SUCCEEDED":
        raise WorkFailed(f"The endpoint could not be stopped. {attempt.message[-1000:] if attempt else ''}")
    return True
