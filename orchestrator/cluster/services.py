"""The command lines and settings that keep the embedded services private."""

import os
import secrets
import site
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.base.processes import LOOPBACK, free_port
from orchestrator.tracking import QUIET_MLFLOW
from orchestrator.tracking.store import users_tracking_uri
from workers.base.home import transduce_home

# -P keeps the working directory off the import path.
PYTHON = (sys.executable, "-P")
USUAL_PORTS = {"ray": 8265, "mlflow": 5001, "dashboard": 8300, "endpoint": 5000}
LOOPBACK_INTERFACE = "lo0" if sys.platform == "darwin" else "lo"


@dataclass(frozen=True)
class Service:
    command: Sequence[str]
    port: int
    ready_path: str
    settings: dict[str, str] = field(default_factory=dict)
    ready_text: str = ""  # what the reply from `ready_path` must hold
    # These are about the user's own servers.
    withheld: tuple[str, ...] = ("RAY_ADDRESS", "RAY_AUTH_TOKEN", "MLFLOW_TRACKING_URI")
    host: str = LOOPBACK

    @property
    def url(self) -> str:
        host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    def environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if name not in self.withheld}
        inherited["TRANSDUCE_HOME"] = str(transduce_home())
        no_proxy = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), LOOPBACK]))
        return inherited | QUIET_MLFLOW | {"no_proxy": no_proxy, "NO_PROXY": no_proxy} | self.settings


def ray_service(folder: Path, token_file: Path, temporary: Path) -> Service:
    # Ray asks the cloud metadata addresses where it runs unless this file is in its HOME. No setting turns that off.
    private_home = folder / "ray-home"
    private_home.mkdir(exist_ok=True)
    (private_home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    if not token_file.exists():
        token_file.touch(mode=0o600)
    if not token_file.read_text():
        token_file.write_text(secrets.token_hex(32))
    port = free_port(USUAL_PORTS["ray"])
    options = {
        "node-ip-address": LOOPBACK,
        "dashboard-host": LOOPBACK,
        "dashboard-port": port,
        # Ray opens this folder to every account, so it lies inside one that is closed.
        "temp-dir": temporary / "ray",
        # Ray's defaults for these are fixed numbers, which another Ray on this machine may hold.
        "port": free_port(),
        "ray-client-server-port": free_port(),
        "dashboard-agent-listen-port": free_port(),
        "min-worker-port": 0,
        "max-worker-port": 0,
    }
    command = [*PYTHON, "-m", "ray.scripts.scripts", "start", "--head", "--block", "--disable-usage-stats"]
    settings = {
        "HOME": str(private_home),
        "PYTHONUSERBASE": site.getuserbase(),  # which would otherwise move with HOME
        # A job sent through --address asks for plain `python`, and our environment need not be activated.
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN_PATH": str(token_file),
        "RAY_USAGE_STATS_ENABLED": "0",
        # One report is posted even with statistics off. This is not a URL, so it fails before a socket opens.
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
        # On Linux too: without it, Ray swaps the loopback address for a routable one.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "GLOO_SOCKET_IFNAME": LOOPBACK_INTERFACE,
        "NCCL_SOCKET_IFNAME": LOOPBACK_INTERFACE,
        # Ray Train frees a stopped run's CPUs through this API, and could otherwise find a dead cluster's.
        "RAY_API_SERVER_ADDRESS": f"http://{LOOPBACK}:{port}",
        "RAY_TMPDIR": str(temporary),
        "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S": "0",
        # A process for each run, to watch for nodes being drained. This one never is.
        "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
        # With fewer logs than this, Ray looks for new ones ten times a second instead of twice.
        "RAY_LOG_MONITOR_MANY_FILES_THRESHOLD": "0",
        # Ray polls the logs of workers that have ended until it has this many open.
        "RAY_LOG_MONITOR_MAX_OPEN_FILES": "32",
        "DASHBOARD_METRIC_PORT": str(free_port()),
        "AUTOSCALER_METRIC_PORT": str(free_port()),
    }
    command += [f"--{name}={value}" for name, value in options.items()]
    # The API answers a moment before the node has joined, when no job would seem to fit.
    return Service(command, port, "/api/v0/nodes", settings, ready_text="ALIVE")


def mlflow_service(database_uri: str, artifacts: Path) -> Service:
    port = free_port(USUAL_PORTS["mlflow"])
    command = [*PYTHON, "-m", "orchestrator.tracking.server", str(port), database_uri, artifacts.as_uri()]
    return Service(command, port, "/health", {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})


def dashboard_service(command: Sequence[str]) -> Service:
    given = dict(part.split("=", 1) for part in command if part.startswith(("--host=", "--address=")))
    host = given.get("--host", LOOPBACK)
    port = free_port(USUAL_PORTS["dashboard"], host)
    # Every account can read a command line, and the address may hold a password.
    settings = {
        "MLFLOW_TRACKING_URI": users_tracking_uri() or "",
        "RAY_ADDRESS": given.get("--address") or os.environ.get("RAY_ADDRESS", ""),
    }
    shown = [part for part in command if not part.startswith("--address=")]
    return Service([*shown, f"--port={port}"], port, "/health", settings, withheld=(), host=host)
