"""A running job, while first its terminal, then MLflow's server and at last Ray itself go away."""

import re
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from orchestrator.base import credentials
from orchestrator.cluster.embedded import EmbeddedStack
from orchestrator.cluster.ray_api import embedded_cluster
from orchestrator.serving.deploy.served_record import remembered
from orchestrator.tracking.records import Records
from tests.clusters.embedded.probes import (
    LOOPBACK_ADDRESSES,
    addresses_listened_on,
    all_processes,
    ray_api,
    service,
    survivors,
)
from tests.command import TRANSDUCE, eventually, transduce, transduce_json, write_yaml
from tests.toy import toy_job

SECRET = "secret-4f7a"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Submitted with a password in the environment, and followed until Ctrl-C."""
    folder = tmp_path_factory.mktemp("job")
    command = [TRANSDUCE, "train", write_yaml(folder / "job.yaml", toy_job(folder, steps=10**6))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_PASSWORD", SECRET)
        following = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    with following:
        job_id = re.search(r"job (\w{32})", following.stderr.readline())[1]
        assert any("tokens/s" in line and "left" in line for line in following.stderr)
        following.send_signal(signal.SIGINT)
        return SimpleNamespace(id=job_id, advice=following.stderr.read())


def test_ctrl_c_leaves_the_job_running_and_says_how_to_go_on(job):
    assert f"jobs status {job.id} --follow" in job.advice
    assert f"jobs stop {job.id}" in job.advice
    records = Records()
    step = records.get(job.id).metrics["step"]
    eventually(lambda: records.get(job.id).metrics["step"] > step)
    assert "still running" in transduce("jobs", "resume", job.id, expect=2).stderr


def test_a_job_listens_only_on_loopback(job):
    assert addresses_listened_on(all_processes()) <= LOOPBACK_ADDRESSES


def test_a_password_reaches_the_job_through_a_file_and_not_through_ray(job):
    # A fork shows its server's environment, so this asks the stand-in.
    [driver] = (each for each in set(all_processes()) if each.cmdline()[-1:] == [job.id])
    assert SECRET in Path(driver.environ()[credentials.FILE_VARIABLE]).read_text()
    assert SECRET not in ray_api("GET", "/api/jobs/").text


def test_services_that_crash_or_get_other_settings_come_back_without_costing_ray_or_its_job(job):
    ray = service("ray")
    service("mlflow").kill()
    eventually(lambda: not EmbeddedStack().url("mlflow"))
    dashboard = transduce_json("up", env={"TRANSDUCE_API_KEY": "key"})["urls"]["dashboard"]
    assert (httpx.get(dashboard).status_code, httpx.get(dashboard, auth=("", "key")).status_code) == (401, 200)
    assert EmbeddedStack().url("mlflow") and service("ray") == ray
    assert embedded_cluster().attempt(f"{job.id}-1").is_live


def test_down_leaves_nothing_but_the_records_even_after_a_crash(job):
    stack, started, served = EmbeddedStack(), all_processes(), remembered()
    earlier_crashes = set(stack.folder.glob("logs/crash-*/gcs_server.out"))
    service("ray").kill()
    # The job's driver may live just long enough to record the failure.
    assert transduce_json("jobs", "status", job.id)["status"] in ("interrupted", "failed")
    transduce("down")
    assert transduce_json("jobs", "status", job.id)["status"] in ("stopped", "failed")
    assert survivors(started) == []
    assert not stack.private_folder.exists()
    assert set(stack.folder.glob("logs/crash-*/gcs_server.out")) - earlier_crashes
    assert remembered() == served
    assert "No log" not in transduce("jobs", "logs", job.id).stdout
