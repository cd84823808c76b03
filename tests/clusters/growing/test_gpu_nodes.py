"""A head with CPUs, and a node with GPUs that Ray's own autoscaler starts on demand.

The node only declares its GPUs, so PyTorch cannot use them. These tests go in order, from before it has come.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import pytest

import orchestrator
from orchestrator.base import processes
from orchestrator.base.code_archive import CODE_ROOT
from orchestrator.cluster.placement import GROWING, place_engines
from orchestrator.cluster.ray_api import running_cluster
from orchestrator.cluster.services import ray_service
from orchestrator.kinds.engine_pool import EnginePool
from orchestrator.tracking.records import Records
from tests.clusters.foreign.site import answer
from tests.clusters.warm_starts import warm_starts
from tests.command import eventually, transduce
from tests.toy import toy_job
from workers.base.errors import BadInput

GPUS = 3
HEAD_ID = "f" * 51 + "00000"  # as the fake provider has it
AUTOSCALER = {
    "RAY_FAKE_CLUSTER": "1",
    "RAY_enable_autoscaler_v2": "1",
    "RAY_CLOUD_INSTANCE_ID": HEAD_ID,
    "RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD_ID,
    "AUTOSCALER_UPDATE_INTERVAL_S": "1",
    "CUDA_VISIBLE_DEVICES": "97,98,99",  # that no machine has
}


def autoscaling_config(gcs_port):
    """`ray.cluster_utils.AutoscalingCluster` is not used, as it ends every Ray on the machine."""
    provider = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
    node_types = {"ray.head.default": ({"CPU": 1}, 0), "gpu": ({"CPU": 4, "GPU": GPUS}, 1), "cpu": ({"CPU": 1}, 1)}
    commands = ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")
    return {
        "cluster_name": "growing",
        "max_workers": 2,
        "idle_timeout_minutes": 60,
        "provider": {"type": "external", "module": provider, "gcs_address": f"127.0.0.1:{gcs_port}"}
        | {"use_node_id_as_ip": True, "disable_node_updaters": True, "launch_multiple": True},
        "available_node_types": {
            name: {"resources": resources, "node_config": {}, "max_workers": most}
            for name, (resources, most) in node_types.items()
        },
        "head_node_type": "ray.head.default",
        "cluster_synced_files": [],
        "file_mounts": {},
    } | {f"{name}_commands": [] for name in commands}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("growing")
    with (
        tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp") as temporary,
        pytest.MonkeyPatch.context() as patch,
        warm_starts(patch),
    ):
        patch.setenv("TRANSDUCE_HOME", str(folder / "home"))
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/mlflow.db")
        patch.setenv("RAY_AUTH_TOKEN_PATH", str(folder / "token"))
        patch.chdir(folder)
        head = ray_service(folder, folder / "token", Path(temporary))
        [port] = (word.removeprefix("--port=") for word in head.command if word.startswith("--port="))
        (folder / "scaling.json").write_text(json.dumps(autoscaling_config(port)))
        command = [*head.command, "--num-cpus=1", "--num-gpus=0", f"--autoscaling-config={folder}/scaling.json"]
        started = processes.start(command, head.url, folder, folder / "head.log", head.environment() | AUTOSCALER)
        try:
            Records()
            headers = {"Authorization": f"Bearer {(folder / 'token').read_text()}"}
            eventually(lambda: head.ready_text in answer(head.url + head.ready_path, headers=headers).text, 90)
            yield running_cluster(head.url)
        finally:
            processes.end([started], [folder, Path(temporary)])


def gpus_of(cluster):
    return sum(node.get("GPU", 0) for node in cluster.nodes())


def test_a_job_beyond_the_autoscalers_limit_is_refused_and_starts_no_node(cluster, tmp_path):
    with pytest.raises(BadInput, match=f"needs {GPUS + 1} GPU"):
        orchestrator.submit(toy_job(tmp_path, workers=GPUS + 1, gpus_per_worker=1), address=cluster.url)
    assert (gpus_of(cluster), Records().jobs()) == (0, [])


@pytest.fixture(scope="module")
def from_zero(cluster, tmp_path_factory):
    assert gpus_of(cluster) == 0
    job = toy_job(tmp_path_factory.mktemp("job"), gpus_per_worker=1)
    return orchestrator.submit(job, address=cluster.url).wait(timeout=300)


def test_a_job_for_gpus_has_a_node_started_and_goes_there_though_the_head_has_room(cluster, from_zero):
    assert gpus_of(cluster) == GPUS
    assert "autoscaler is adding nodes" in from_zero["notices"][0]
    assert (from_zero["status"], from_zero["step"]) == ("failed", 0)
    assert "cannot use its GPUs" in from_zero["error"]


def test_gpus_that_pytorch_cannot_use_refuse_a_job_that_needs_them_and_no_other(cluster, from_zero, tmp_path):
    with pytest.raises(BadInput, match=r"1 of 2 node\(s\) cannot use their GPUs(.|\n)*gpus_per_worker=0"):
        orchestrator.submit(toy_job(tmp_path, gpus_per_worker=1), address=cluster.url)
    status = orchestrator.submit(toy_job(tmp_path, steps=1), address=cluster.url).wait(timeout=300)
    assert status["status"] == "succeeded"
    assert status["notices"][0].startswith("This job trains on CPUs. 1 of 2 node(s) cannot use their GPUs")


def test_each_worker_takes_the_gpu_that_ray_reserved_for_it_and_sees_its_neighbours(cluster, from_zero):
    script = Path(__file__).with_name("devices_job.py")
    path = os.pathsep.join([os.environ["PYTHONPATH"], str(CODE_ROOT)])
    job = {"submission_id": "devices", "entrypoint": f"{sys.executable} {script}"}
    cluster._request("POST", "/api/jobs/", json=job | {"runtime_env": {"env_vars": {"PYTHONPATH": path}}})
    assert cluster.wait("devices", 300).status == "SUCCEEDED", cluster.logs("devices")
    [line] = (line for line in cluster.logs("devices").splitlines() if line.startswith("workers: "))
    workers = json.loads(line.removeprefix("workers: "))
    reserved = sorted(worker["reserved"] for worker in workers)
    assert len(set(reserved)) == 2
    for worker in workers:
        assert (worker["used"], worker["seen"]) == ([worker["reserved"]] * 2, reserved)


def test_doctor_names_the_node_and_the_remedy(cluster, from_zero):
    report = json.loads(transduce("doctor", "--address", cluster.url, "--json", expect=1).stdout)
    [problem] = (check for check in report["checks"] if check["level"] == "problem")
    assert problem["subject"] in ("driver", "gpus") and problem["remedy"]
    subjects = {check["subject"] for check in report["checks"] if check["machine"] == problem["machine"]}
    assert subjects >= {"libraries", "compiler", "disk", "ports", "storage", "mlflow"}
    assert len({check["machine"] for check in report["checks"]}) == 3


def test_a_batch_has_a_node_started_for_the_engines_that_it_asks_for(cluster, from_zero):
    placement = place_engines(cluster, "cpu", workers=6)
    assert (EnginePool.on(placement.nodes, "cpu").size, placement.notices) == (6, [GROWING])
    eventually(lambda: sum(node["CPU"] for node in cluster.nodes()) == 6)
