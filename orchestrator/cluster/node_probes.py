"""Asks every node of somebody else's cluster whether it could run a job, before the job is started."""

import json
import uuid

from orchestrator.base.credentials import ADVICE, without_credentials
from orchestrator.cluster import FINDINGS_MARK
from orchestrator.cluster.ray_api import Cluster, storage_environment
from orchestrator.tracking.store import tracking_uri
from workers.base.errors import BadInput, WorkFailed
from workers.base.locations import Location
from workers.base.program_output import last_words

PROBE_SECONDS = 600
MAX_NODES_NAMED = 3


def check_nodes(cluster: Cluster, storage: Location, run_id: str) -> None:
    name = f"probe-{uuid.uuid4().hex}"
    marker = storage / f".{name}"
    # A folder of the same name on each node would pass any test that the nodes made alone.
    marker.write_bytes(name.encode())
    try:
        cluster.submit(name, "probe", [str(marker), run_id], environment=storage_environment(storage))
        cluster.wait(name, PROBE_SECONDS)
    finally:
        marker.remove()
    log = cluster.logs(name) or ""
    line = next((line for line in log.splitlines() if line.startswith(FINDINGS_MARK)), None)
    if line is None:
        raise WorkFailed(
            f"The cluster at {cluster.url} could not run Transduce's check of its nodes. `python` on each must have "
            f"Transduce's dependencies. Its log says:\n{last_words(log)}"
        )
    if problems := _described(json.loads(line.removeprefix(FINDINGS_MARK)), storage):
        raise BadInput("\n".join([f"The cluster at {cluster.url} cannot run this job.", *problems]))


def _described(findings: dict[str, dict[str, str]], storage: Location) -> list[str]:
    """`findings` goes by node, then by subject."""
    mlflow = without_credentials(tracking_uri())
    explanations = {
        "libraries": ("lack libraries", "Install Transduce's dependencies there."),
        "storage": (f"cannot use {storage}", "Set `storage` to a folder that all nodes share, or to s3://bucket/path."),
        "mlflow": (
            f"cannot use MLflow at {mlflow}",
            "Set MLFLOW_TRACKING_URI to a server that all nodes reach, and whose artifacts they reach too.",
        ),
    }
    lines = []
    for subject, (fault, remedy) in explanations.items():
        if nodes := [node for node, problems in findings.items() if subject in problems]:
            named, detail = ", ".join(nodes[:MAX_NODES_NAMED]), findings[nodes[0]][subject]
            lines.append(f"{len(nodes)} of {len(findings)} node(s) {fault}: {detail}. Among them: {named}. {remedy}")
    if any(problems.keys() & {"storage", "mlflow"} for problems in findings.values()):
        lines.append(ADVICE)
    return lines
