"""A stack of its own, beside the shared one if that is up."""

import json
import os
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx
import psutil
import pytest

from orchestrator.base import credentials
from orchestrator.base.access import KeyDigest
from orchestrator.cluster.embedded import EmbeddedStack
from orchestrator.cluster.ray_api import embedded_cluster
from orchestrator.serving.deploy.served_record import ServedSet, remember, remembered
from orchestrator.serving.settings import EndpointSettings, Member
from orchestrator.tracking.records import Records
from tests.command import eventually, transduce, transduce_json, write_yaml
from tests.orchestrator.outsider import CAN_BE_ANOTHER, status_for_outsider
from tests.toy import toy_job, untrained_model
from workers.base.home import transduce_home

pytestmark = [pytest.mark.slow, pytest.mark.own_stack]

SECRET = "secret-4f7a"


def processes_of(stack):
    leaders = [service.process() for service in stack._services.values()]
    return [process for leader in leaders for process in (leader, *leader.children(recursive=True))]


def addresses_listened_on(stack):
    """A replica's gRPC port cannot be moved, and asks for Ray's token."""
    found = set()
    for process in processes_of(stack):
        with suppress(psutil.NoSuchProcess):
            if "ServeReplica" not in " ".join(process.cmdline()):
                found |= {each.laddr.ip for each in process.net_connections() if each.status == "LISTEN"}
    return found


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
    # As an earlier stack leaves its home, with one of two served models gone since.
    model, gone = (str(transduce_home() / "stack" / name) for name in ("model", "gone"))
    untrained_model(Path(model))
    settings = EndpointSettings(key=KeyDigest.of("key"), engine="pytorch", is_remembered=True)
    remember(ServedSet(members=[Member(reference=gone), Member(reference=model)], settings=settings))
    transduce_home().chmod(0o755)

    started = transduce("up", "--json")
    urls, [served] = (json.loads(started.stdout)[key] for key in ("urls", "models"))
    assert (served["pinned"], served["engine"]) == (model, "pytorch")
    assert "is not being served" in " ".join(started.stderr.split())
    ask = partial(httpx.post, f"{urls['endpoint']}/translate", timeout=60)
    assert [ask(json={"q": "one", "api_key": key}).status_code for key in ("key", "wrong")] == [200, 403]
    assert transduce_json("up")["urls"] == urls
    stack = EmbeddedStack()
    assert httpx.get(f"{urls['ray']}/api/jobs/").status_code == 401
    assert not any(
        path.stat().st_mode & 0o077 for path in (stack.token_file, stack.folder.parent, stack.private_folder)
    )
    for name in ("mlflow", "dashboard"):
        assert httpx.get(urls[name], timeout=60).status_code == 200
        assert not CAN_BE_ANOTHER or status_for_outsider(urls[name]) == 403
    for foreign in ({"origin": "http://localhost:9"}, {"host": "10.other.example"}):
        assert httpx.get(urls["mlflow"], headers=foreign).status_code == 403
    ray = stack._services["ray"].process()
    assert (Path(ray.environ()["HOME"]) / "ray_bootstrap_config.yaml").is_file()
    assert ray.environ()["RAY_USAGE_STATS_REPORT_URL"] == "disabled"
    assert stack._services["mlflow"].process().environ()["MLFLOW_DISABLE_TELEMETRY"] == "true"

    shutil.copytree(stack.folder, tmp_path / "backup" / "stack")
    assert "not running" in transduce("down", env={"TRANSDUCE_HOME": str(tmp_path / "backup")}).stderr
    assert stack.url("ray") and stack._ray_temporary.exists()

    job = write_yaml(tmp_path / "job.yaml", toy_job(tmp_path, steps=10**6))
    job_id = transduce_json("train", job, "--detach", env={"MLFLOW_TRACKING_PASSWORD": SECRET})["job_id"]
    eventually(lambda: Records().get(job_id).metrics.get("step"))
    assert addresses_listened_on(stack) <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    driver = psutil.Process(
        int(embedded_cluster()._request("GET", f"/api/jobs/{job_id}-1").json()["driver_info"]["pid"])
    )
    assert SECRET in Path(driver.environ()[credentials.FILE_VARIABLE]).read_text()
    assert SECRET not in embedded_cluster()._request("GET", "/api/jobs/").text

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
    assert not stack.private_folder.exists()
    assert list(stack.folder.glob("logs/crash-*/gcs_server.out"))
    assert [member.reference for member in remembered().members] == [gone, model]
    assert "No log" not in transduce("jobs", "logs", job_id).stdout
