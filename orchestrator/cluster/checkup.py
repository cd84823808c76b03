"""Everything that `doctor` looks at."""

from collections.abc import Iterator
from pathlib import Path

from orchestrator.base.credentials import ADVICE
from orchestrator.base.processes import LOOPBACK
from orchestrator.cluster import Questions
from orchestrator.cluster.checks import Finding, machine, problems
from orchestrator.cluster.checks.gpus import count_gpus, gpu_findings, read_setup
from orchestrator.cluster.embedded import EmbeddedStack
from orchestrator.cluster.node_probes import probe_with_storage
from orchestrator.cluster.ray_api import Cluster
from orchestrator.cluster.services import USUAL_PORTS
from orchestrator.spec.preflight import check_writable
from orchestrator.tracking.records import Records
from orchestrator.tracking.store import users_tracking_uri
from workers.base.errors import BadInput, WorkFailed
from workers.base.home import transduce_home
from workers.base.locations import Location

HERE = "this machine"


def examine(cluster: Cluster | None, storage: Location | None) -> dict[str, list[Finding]]:
    """By machine. Without a cluster of the user's, jobs would run on this one."""
    shared = storage or Location(str(transduce_home()))
    reach = list(_reach(shared))
    if storage and storage.is_local and not problems(reach):
        reach.append(machine.disk(Path(storage.path), machine.AMPLE_FREE_BYTES, "Free some space there."))
    if cluster is None or cluster.embedded:
        return {HERE: [*_this_machine(is_up=cluster is not None), *reach]}
    try:
        nodes = cluster.nodes()
        cpus, gpus = (sum(node.get(kind, 0) for node in nodes) for kind in ("CPU", "GPU"))
        size = Finding("ray", "ok", f"{cluster.url} has {len(nodes)} node(s), with {cpus:g} CPU(s) and {gpus:g} GPU(s)")
        theirs = {} if problems(reach) else probe_with_storage(cluster, shared, Questions(gpus=True, machine=True))
    except (BadInput, WorkFailed) as error:
        remedy = "Check that the address is that of Ray's dashboard, and the token is its own."
        return {HERE: [Finding("ray", "problem", str(error).rstrip("."), remedy), *reach]}
    return {HERE: [size, *reach]} | {node: list(map(_with_advice, found)) for node, found in theirs.items()}


def _this_machine(is_up: bool) -> Iterator[Finding]:
    yield (libraries := machine.libraries())
    if libraries.level == "ok":
        yield from gpu_findings(read_setup(count_gpus()))
        yield machine.compiler()
    yield from machine.disks()
    stack = EmbeddedStack()
    to_start = {} if is_up else {name: port for name, port in USUAL_PORTS.items() if not stack.url(name)}
    yield machine.ports(LOOPBACK, to_start)


def _reach(storage: Location) -> Iterator[Finding]:
    remedy = "Name another with --storage, or set TRANSDUCE_HOME."
    yield machine.tried("storage", lambda: check_writable(storage), f"{storage} can be written to", remedy)
    if users_tracking_uri():
        yield machine.tried("mlflow", Records, "It answers", "Check MLFLOW_TRACKING_URI, and your credentials for it.")


def _with_advice(finding: Finding) -> Finding:
    may_lack_keys = finding.level == "problem" and finding.subject in ("storage", "mlflow")
    return finding._replace(remedy=f"{finding.remedy} {ADVICE}") if may_lack_keys else finding
