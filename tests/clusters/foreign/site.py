"""Somebody else's servers, all on loopback: two Ray nodes that want a token, MLflow, and SeaweedFS as S3."""

import os
import secrets
import shlex
import subprocess
import sys
from contextlib import suppress

import httpx
import psutil

from orchestrator.base import processes
from orchestrator.base.processes import LOOPBACK, free_port
from orchestrator.cluster.services import ray_service
from tests.clusters.actors import ACTORS, train_workers
from tests.clusters.warm_starts import kill
from tests.command import eventually

BUCKET = "bucket"
# Ray takes a minute by default to give a node up.
QUICK_TO_NOTICE = {
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "500",
    "RAY_health_check_failure_threshold": "4",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "4",
}
# Ray's one setting either forbids a second node or moves it off loopback.
RAY_ON_LOOPBACK = f"""
from ray._private import ray_constants, services
from ray.scripts.scripts import main
ray_constants.ENABLE_RAY_CLUSTER = True
# As on a disk of its own: a node that joins unpacks the job's code afresh, and would delete the head's copy.
ray_constants.DEFAULT_RUNTIME_ENV_DIR_NAME = "second_runtime_resources"
services.get_node_ip_address = lambda address=None: "{LOOPBACK}"
main()
"""


def answer(url, **options):
    with suppress(httpx.HTTPError):
        return httpx.get(url, **options)
    return httpx.Response(599)


def can_hide_folders():
    with suppress(OSError):
        return subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode == 0
    return False


class Site:
    """The nodes have a `python` with our dependencies. They cannot see the folders in `hidden`."""

    def __init__(self, folder, ray_temporary, hidden):
        self.folder, self.ray_temporary, self.hidden = folder, ray_temporary, hidden
        self.services = {}
        self.mlflow_port, s3_port = free_port(), free_port()
        self.mlflow_url = f"http://{LOOPBACK}:{self.mlflow_port}"
        self.s3 = {
            "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{s3_port}",
            "AWS_ACCESS_KEY_ID": "tester",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(8),
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        servers = ("master", "volume", "filer", "s3")
        self._s3_ports = {f"{name}.{port}": free_port() for name in servers for port in ("port", "port.grpc")}
        self._s3_ports["s3.port"] = s3_port
        self._head = ray_service(folder, folder / "token", ray_temporary)
        self.ray_url, self.token = self._head.url, (folder / "token").read_text()

    def start(self):
        """With one node."""
        self._start_node("head", [*self._head.command, "--num-cpus=1"])
        eventually(lambda: self.alive_nodes() == 1)  # alone, as Ray gives a node only 30 s to start
        self.start_s3()
        self.start_mlflow()
        eventually(self.has_bucket)

    def start_second_node(self):
        [port] = [word for word in self._head.command if word.startswith("--port=")]
        ports = [f"--dashboard-agent-listen-port={free_port()}", "--min-worker-port=0", "--max-worker-port=0"]
        address = [f"--address={LOOPBACK}:{port.removeprefix('--port=')}", f"--node-ip-address={LOOPBACK}"]
        start = [sys.executable, "-P", "-c", RAY_ON_LOOPBACK, "start", "--block", "--num-cpus=1"]
        self._start_node("second", [*start, *address, *ports])
        eventually(lambda: self.alive_nodes() == 2)

    def alive_nodes(self):
        for name in self.services.keys() & {"head", "second"}:
            process = self.services[name].process()
            assert process and process.status() != psutil.STATUS_ZOMBIE, (self.folder / f"{name}.log").read_text()
        return self.ask_ray("/api/v0/nodes").text.count("ALIVE")

    def ask_ray(self, path):
        return answer(self.ray_url + path, headers={"Authorization": f"Bearer {self.token}"})

    def train_workers(self):
        return train_workers(self.ask_ray(ACTORS))

    def start_mlflow(self):
        """It keeps artifacts to itself, as a remote one does."""
        settings = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": ""}
        command = [sys.executable, "-m", "mlflow", "server", f"--port={self.mlflow_port}", "--workers=1"]
        self._start("mlflow", command, os.environ | settings)
        eventually(lambda: answer(f"{self.mlflow_url}/health").is_success)

    def kill(self, name):
        leader = self.services.pop(name).process()
        kill([leader, *leader.children(recursive=True)])

    def close(self):
        processes.end(self.services.values(), [self.folder, self.ray_temporary])

    def _start(self, name, command, environment):
        self.services[name] = processes.start(command, "", self.folder, self.folder / f"{name}.log", environment)

    def _start_node(self, name, command):
        own_disk = self.folder / "node-disk"
        own_disk.mkdir(exist_ok=True)
        mounts = " && ".join(f"mount -t tmpfs none {shlex.quote(str(path))}" for path in [*self.hidden, own_disk])
        environment = self._head.environment() | QUICK_TO_NOTICE | self.s3  # jobs bring no credentials
        environment["TRANSDUCE_HOME"] = str(own_disk)
        environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])  # noqa: PTH120
        self._start(name, ["unshare", "--mount", "sh", "-c", f'{mounts} && exec "$@"', "node", *command], environment)

    def start_s3(self):
        options = self._s3_ports | {
            "s3.port.iceberg": 0,
            "ip": LOOPBACK,
            "ip.bind": LOOPBACK,
            "dir": self.folder,
            "master.volumeSizeLimitMB": 64,
            "master.telemetry": "false",
            "volume.max": 100,
            "volume.preStopSeconds": 0,
        }
        command = ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
        self._start("s3", command, os.environ | self.s3)

    def has_bucket(self):
        from pyarrow.fs import S3FileSystem

        if answer(self.s3["AWS_ENDPOINT_URL"]).status_code == 599:
            return False
        keys = {"access_key": self.s3["AWS_ACCESS_KEY_ID"], "secret_key": self.s3["AWS_SECRET_ACCESS_KEY"]}
        s3 = S3FileSystem(
            endpoint_override=self.s3["AWS_ENDPOINT_URL"], region="us-east-1", allow_bucket_creation=True, **keys
        )
        with suppress(OSError):
            s3.create_dir(f"{BUCKET}/ready")
            return True
        return False
