"""Starts whatever the user does not bring."""

from collections.abc import Callable, Sequence

from orchestrator.cluster.embedded import EmbeddedStack
from orchestrator.cluster.ray_api import Cluster, running_cluster
from orchestrator.serving.deploy.control import restore_endpoint
from workers.base.errors import WorkFailed


def started_cluster(
    address: str | None,
    dashboard_command: Sequence[str] | None = None,
    say: Callable[[str], None] = lambda text: None,
    restore: bool = True,
) -> Cluster:
    """What was served comes back meanwhile, and is not waited for."""
    cluster = running_cluster(address)
    if cluster and not cluster.embedded:
        cluster.nodes()  # a wrong address should fail before anything is started
    EmbeddedStack().up(cluster is None or cluster.embedded, dashboard_command, say)
    cluster = running_cluster(address)
    if cluster is None:
        raise WorkFailed("The embedded Ray stopped right after it had started.")
    if restore:
        restore_endpoint(cluster, say)
    return cluster
