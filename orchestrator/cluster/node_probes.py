"""Asks every node of a cluster whether it could run a job, before the job is started."""

import json
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from orchestrator.base.credentials import ADVICE, without_credentials
from orchestrator.cluster import FINDINGS_MARK, Questions
from orchestrator.cluster.checks import Finding, Subject, problems
from orchestrator.cluster.ray_api import Cluster, storage_environment
from orchestrator.tracking.store import tracking_uri
from workers.base.errors import BadInput, WorkFailed
from workers.base.locations import Location
from workers.base.program_output import last_words

PROBE_SECONDS = 600
MAX_NODES_NAMED = 3
# Ray may hide the GPUs from a task that reserves none.
SEEING_GPUS = {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}


@dataclass(frozen=True)
class Answers:
    nodes: dict[str, list[Finding]]
    will_provide: bool


def probe(cluster: Cluster, questions: Questions, environment: Mapping[str, str] | None = None) -> Answers:
    name = f"probe-{uuid.uuid4().hex}"
    cluster.submit(name, "probe", [json.dumps(questions)], environment=SEEING_GPUS | dict(environment or {}))
    cluster.wait(name, PROBE_SECONDS)
    log = cluster.logs(name) or ""
    line = next((line for line in log.splitlines() if line.startswith(FINDINGS_MARK)), None)
    if line is None:
        raise WorkFailed(
            f"The cluster at {cluster.url} could not run Transduce's check of its nodes. `python` on each must have "
            f"Transduce's dependencies. Its log says:\n{last_words(log)}"
        )
    answers = json.loads(line.removeprefix(FINDINGS_MARK))
    nodes = {node: [Finding(*each) for each in found] for node, found in answers["nodes"].items()}
    return Answers(nodes, answers["will_provide"])


def probe_with_storage(cluster: Cluster, storage: Location, questions: Questions) -> dict[str, list[Finding]]:
    marker = storage / f".probe-{uuid.uuid4().hex}"
    # A folder of the same name on each node would pass any test that the nodes made alone.
    marker.write_bytes(b"probe")
    try:
        return probe(cluster, questions._replace(marker=str(marker)), storage_environment(storage)).nodes
    finally:
        marker.remove()


def check_nodes(cluster: Cluster, storage: Location, run_id: str) -> None:
    findings = probe_with_storage(cluster, storage, Questions(run_id=run_id))
    faults: dict[Subject, str] = {
        "libraries": "lack libraries",
        "storage": f"cannot use {storage}",
        "mlflow": f"cannot use MLflow at {without_credentials(tracking_uri())}",
    }
    if lines := list(described(findings, faults)):
        may_lack_keys = any(each.subject != "libraries" for found in findings.values() for each in problems(found))
        advice = [ADVICE] if may_lack_keys else []
        raise BadInput("\n".join([f"The cluster at {cluster.url} cannot run this job.", *lines, *advice]))


def described(findings: Mapping[str, list[Finding]], faults: Mapping[Subject, str]) -> Iterator[str]:
    """A line for each of these subjects that some nodes have a problem with."""
    for subject, fault in faults.items():
        at_fault = {node: each for node in findings for each in problems(findings[node]) if each.subject == subject}
        if first := next(iter(at_fault.values()), None):
            named = ", ".join(list(at_fault)[:MAX_NODES_NAMED])
            count = f"{len(at_fault)} of {len(findings)} node(s)"
            yield f"{count} {fault}: {first.detail}. Among them: {named}. {first.remedy}"
