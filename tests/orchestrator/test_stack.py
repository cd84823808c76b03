"""A stack of its own, beside the shared one if that is up."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest

from orchestrator.cluster import embedded_cluster
from orchestrator.stack.embedded import EmbeddedStack
from tests.command import eventually, transduce, transduce_json, write_yaml
from tests.toy import toy_job

pytestmark = [pytest.mark.slow, pytest.mark.own_stack]


def processes_of(stack):
    leaders = [service.process() for service in stack._services.values()]
    return [process for leader in leaders for process in (leader, *leader.children(recursive=True))]


def survivors(processes):
    alive = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process.cmdline())
    return alive


@pytest.fixture
def own_home(tmp_path, monkeypatch):
    # A long path with a space in it, and none of the settings that a careful user might have made for us.
    monkeypatch.setenv("TRANSDUCE_HOME", str(tmp_path / ("a long name " * 8).strip()))
    for name in [name for name in os.environ if name.startswith(("RAY_", "MLFLOW_", "GLOO_"))]:
        monkeypatch.delenv(name)
    yield
    transduce("down")


def test_the_stack_is_private_and_down_leaves_nothing_even_after_a_crash(own_home, tmp_path):
    urls = transduce_json("up")["urls"]
    assert embedded_cluster().nodes()
    assert transduce_json("up")["urls"] == urls
    stack = EmbeddedStack()
    assert httpx.get(f"{urls['ray']}/api/jobs/").status_code == 401
    assert stack.token_file.stat().st_mode & 0o077 == 0
    listening = {c.laddr.ip for p in processes_of(stack) for c in p.net_connections() if c.status == "LISTEN"}
    assert listening <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    ray = stack._services["ray"].process()
    assert (Path(ray.environ()["HOME"]) / "ray_bootstrap_config.yaml").is_file()
    assert ray.environ()["RAY_USAGE_STATS_REPORT_URL"] == "disabled"
    assert stack._services["mlflow"].process().environ()["MLFLOW_DISABLE_TELEMETRY"] == "true"

    shutil.copytree(stack.folder, tmp_path / "backup" / "stack")
    assert "not running" in transduce("down", env={"TRANSDUCE_HOME": str(tmp_path / "backup")}).stderr
    assert stack.url("ray") and stack._ray_temporary.exists()

    job = write_yaml(tmp_path / "job.yaml", toy_job(tmp_path, steps=10**6))
    job_id = transduce_json("train", job, "--detach")["job_id"]
    eventually(lambda: any("RayTrainWorker" in " ".join(command) for command in survivors(processes_of(stack))))

    # Services that crash, or get other settings, come back without costing Ray or its job.
    stack._services["mlflow"].process().kill()
    eventually(lambda: not stack.url("mlflow"))
    dashboard = transduce_json("up", env={"TRANSDUCE_API_KEY": "key"})["urls"]["dashboard"]
    assert (httpx.get(dashboard).status_code, httpx.get(dashboard, auth=("", "key")).status_code) == (401, 200)
    stack = EmbeddedStack()
    assert stack.url("mlflow") and stack._services["ray"].process() == ray
    assert embedded_cluster().attempt(f"{job_id}-1").is_live

    started = processes_of(stack)
    ray.kill()
    # The job's driver may live just long enough to record the failure.
    assert transduce_json("jobs", "status", job_id)["status"] in ("interrupted", "failed")
    transduce("down")
    assert transduce_json("jobs", "status", job_id)["status"] in ("stopped", "failed")
    assert survivors(started) == []
    assert not stack._ray_temporary.exists()
    assert "No log" not in transduce("jobs", "logs", job_id).stdout
