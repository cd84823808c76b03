"""The stack as commands see it: started with the dashboard, and described by its URLs."""

import sys

from jobs.terminal.console import results, say
from orchestrator.base.access import (
    KEY_VARIABLE,
    OPT_OUT_FLAG,
    check_exposure,
    is_loopback,
    users_key,
    users_key_digest,
)
from orchestrator.base.processes import LOOPBACK, free_port
from orchestrator.client.startup import started_cluster
from orchestrator.cluster.embedded import EmbeddedStack
from orchestrator.cluster.ray_api import Cluster, running_cluster
from orchestrator.serving.deploy.control import endpoint_url, wait_for_restoration
from orchestrator.tracking.store import mlflow_url
from workers.base.errors import BadInput

DASHBOARD_COMMAND = (sys.executable, "-P", "-m", "dashboards")


def connect(address: str | None, restore: bool = True) -> Cluster:
    """A dashboard that is already running is left as it is."""
    return started_cluster(address, _dashboard_command(address), say, restore)


def bring_up(address: str | None, host: str, unauthenticated: bool) -> None:
    """Also moves a running dashboard to these settings."""
    check_exposure(host, users_key_digest(), unauthenticated)
    try:
        free_port(host=host)
    except (OSError, TypeError) as error:
        raise BadInput(f"--host {host} is not an address of this machine. 0.0.0.0 means all of them.") from error
    if (cluster := running_cluster(address)) and not cluster.embedded:
        cluster.nodes()  # a wrong address should not cost the dashboard that is running
    command = _dashboard_command(address, host, unauthenticated)
    EmbeddedStack().end_dashboard_unless(command)
    wait_for_restoration(started_cluster(address, command, say), say)
    if not is_loopback(host):
        guard = f"It asks for {KEY_VARIABLE} as the password" if users_key() else "It asks for no key"
        say(f"The dashboard listens on {host}. {guard}, and speaks plain HTTP.")


def _dashboard_command(address: str | None, host: str = LOOPBACK, unauthenticated: bool = False) -> list[str]:
    command = [*DASHBOARD_COMMAND, f"--host={host}"]
    return command + ([f"--address={address}"] if address else []) + ([OPT_OUT_FLAG] if unauthenticated else [])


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
