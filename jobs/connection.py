"""The stack as commands see it: started with the dashboard, and described by its URLs."""

import sys

from jobs.console import results, say
from orchestrator.cluster import Cluster, started_cluster
from orchestrator.serving.control import endpoint_url
from orchestrator.stack.embedded import EmbeddedStack
from orchestrator.tracking.location import mlflow_url

DASHBOARD_COMMAND = (sys.executable, "-P", "-m", "dashboards")


def connect(address: str | None) -> Cluster:
    return started_cluster(address, [*DASHBOARD_COMMAND, *([f"--address={address}"] if address else [])], say)


def urls(cluster: Cluster | None) -> dict[str, str | None]:
    return {
        "dashboard": EmbeddedStack().url("dashboard"),
        "ray": cluster.url if cluster else None,
        "mlflow": mlflow_url(EmbeddedStack().url("mlflow")),
        "endpoint": endpoint_url(cluster) if cluster else None,
    }


def print_urls(cluster: Cluster | None) -> None:
    for name, url in urls(cluster).items():
        token = (
            f"  (its token is in {EmbeddedStack().token_file})"
            if name == "ray" and cluster and cluster.embedded
            else ""
        )
        results.print(f"{name:<10} {url or 'not running'}{token}")
