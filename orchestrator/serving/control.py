"""Starts, finds and stops the endpoint."""

import socket
import time
import uuid
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx

from orchestrator.cluster import Attempt, Cluster, storage_environment
from orchestrator.models import locate_model
from orchestrator.serving.access import KEY_VARIABLE, OPT_OUT_FLAG, check_exposure, users_key_digest
from orchestrator.serving.settings import (
    APPLICATION,
    DEPLOY_SECONDS,
    FAILURE_PREFIX,
    READY_LINE,
    REFUSAL_PREFIX,
    SETTINGS_VARIABLE,
    EndpointSettings,
)
from orchestrator.stack.processes import LOOPBACK, free_port
from workers.errors import BadInput, WorkFailed
from workers.locations import Location

PREFERRED_PORT = 5000
WATCHER_KEY = "transduce_watcher"
EVERY_INTERFACE = ("0.0.0.0", "::")
# Ray Serve's own processes inherit these if it is our job that starts them.
SERVE_TUNING = {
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


def _watchers(cluster: Cluster) -> list[Attempt]:
    return [job for job in cluster.attempts() if WATCHER_KEY in job.metadata]


def endpoint_url(cluster: Cluster) -> str | None:
    details = cluster.serve_details()
    if APPLICATION not in (details.get("applications") or {}):
        return None
    host, port = details["http_options"]["host"], details["http_options"]["port"]
    if host in EVERY_INTERFACE:
        host = urlsplit(cluster.url).hostname
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def endpoint_health(cluster: Cluster) -> dict[str, Any] | None:
    """As Ray Serve sees it, which is known even while no replica answers."""
    application = (cluster.serve_details().get("applications") or {}).get(APPLICATION)
    if application is None:
        return None
    deployments = application["deployments"].values()
    return {
        "status": application["status"],
        "message": " ".join(filter(None, [application["message"], *(each["message"] for each in deployments)])),
        "replicas": dict(Counter(replica["state"] for each in deployments for replica in each["replicas"])),
    }


def served_models(url: str) -> list[dict[str, Any]] | None:
    """None if the endpoint does not answer."""
    with suppress(httpx.HTTPError, ValueError):
        return list(httpx.get(f"{url}/models", timeout=5, trust_env=False).raise_for_status().json())
    return None


def servable(references: Sequence[str], outside: bool) -> list[str]:
    """Checks the models, and names them so that a Ray job finds them. Aliases stay aliases, to be followed."""

    def checked(reference: str) -> str:
        if outside and reference.startswith("/") and not Path(reference).exists():
            return reference  # a folder that only the cluster has
        model = locate_model(reference)
        return reference if model.version else model.pinned

    return list(dict.fromkeys(map(checked, references)))


def serve_models(cluster: Cluster, references: Sequence[str], settings: EndpointSettings | None = None) -> str:
    """Makes these the served set, and returns the URL once they answer. Without `settings`, the present ones stay."""
    earlier = [watcher for watcher in _watchers(cluster) if watcher.is_live]
    was_serving = endpoint_url(cluster) is not None
    present = _present_settings(earlier or _watchers(cluster)) if was_serving else None
    settings = settings or present or EndpointSettings(key=users_key_digest())
    if present and present.key and not (settings.key or settings.allow_unauthenticated):
        raise BadInput(f"The endpoint has a key. Set {KEY_VARIABLE}, or give {OPT_OUT_FLAG} to take the key off.")
    written = {SETTINGS_VARIABLE: _placed(cluster, settings).model_dump_json()}
    submission_id = f"serve-{uuid.uuid4().hex[:12]}"
    environment = SERVE_TUNING | written | storage_environment(*map(Location, references))
    cluster.submit(
        submission_id, "serve", references, {WATCHER_KEY: datetime.now(UTC).isoformat()} | written, environment
    )
    try:
        _wait_until_ready(cluster, submission_id)
    except BaseException:
        cluster.stop(submission_id)
        if not was_serving:
            stop_serving(cluster)
        raise
    for watcher in earlier:
        cluster.stop(watcher.submission_id)
    return str(endpoint_url(cluster))


def _present_settings(watchers: list[Attempt]) -> EndpointSettings | None:
    """The newest watcher's. It may have been stopped since, which leaves its endpoint up."""
    deployed = [watcher for watcher in watchers if watcher.status != "FAILED"] or watchers
    newest = max(deployed, key=lambda watcher: watcher.metadata[WATCHER_KEY], default=None)
    return EndpointSettings.model_validate_json(newest.metadata[SETTINGS_VARIABLE]) if newest else None


def _placed(cluster: Cluster, settings: EndpointSettings) -> EndpointSettings:
    """With the address that Ray Serve will really listen on: once started, it keeps the one that it has."""
    host, port = settings.host or LOOPBACK, settings.port
    if running := cluster.serve_details().get("http_options"):
        host, port = running["host"], running["port"]
        if settings.host not in (None, host) or settings.port not in (None, port):
            raise BadInput(
                f"Ray Serve already listens on {host}, port {port}, and cannot move while it runs. "
                "Leave out --host and --port, or first run: transduce serve --stop"
            )
    check_exposure(host, settings.key, settings.allow_unauthenticated)
    if cluster.embedded and not running:
        port = _open_port(host, port)
    if cluster.embedded and settings.gpus_per_replica and not any(node.get("GPU") for node in cluster.nodes()):
        raise BadInput("--gpus-per-replica needs a GPU, and Ray has found none on this machine.")
    placement = {"host": host, "port": port or PREFERRED_PORT, "reserve_cpus": not cluster.embedded}
    return settings.model_copy(update=placement)


def _open_port(host: str, port: int | None) -> int:
    """Ray's proxy would retry an address that it cannot have for minutes."""
    port = port or free_port(PREFERRED_PORT)
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise BadInput(f"Cannot listen on {host}, port {port}: {error.strerror}. Change --host or --port.") from error
    return port


def _wait_until_ready(cluster: Cluster, submission_id: str) -> None:
    deadline = time.monotonic() + 2 * DEPLOY_SECONDS
    while True:
        attempt = cluster.attempt(submission_id)
        log = cluster.logs(submission_id) or ""
        if READY_LINE in log.splitlines():
            return
        for line in log.splitlines():
            if line.startswith(REFUSAL_PREFIX):
                raise BadInput(line if cluster.embedded else f"{line}\n{OUTSIDE_ADVICE}")
            if line.startswith(FAILURE_PREFIX):
                raise WorkFailed(line)
        if attempt is None or not attempt.is_live or time.monotonic() > deadline:
            raise WorkFailed(f"The endpoint did not start. The end of its log:\n{log.strip()[-1000:]}")
        time.sleep(0.5)


def stop_serving(cluster: Cluster) -> bool:
    """Returns whether there was an endpoint."""
    watchers = _watchers(cluster)
    for watcher in watchers:
        if watcher.is_live:
            cluster.stop(watcher.submission_id)
    details = cluster.serve_details()
    applications = details.get("applications") or {}
    # A start that was interrupted may have left Ray Serve holding the port.
    if APPLICATION not in applications and not (watchers and details.get("http_options") and not applications):
        return False
    submission_id = f"serve-stop-{uuid.uuid4().hex[:12]}"
    cluster.submit(submission_id, "serve", ["--stop"])
    attempt = cluster.wait(submission_id, DEPLOY_SECONDS)
    if attempt is None or attempt.status != "SUCCEEDED":
        raise WorkFailed(f"The endpoint could not be stopped. {attempt.message[-1000:] if attempt else ''}")
    return True
