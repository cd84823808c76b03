"""An endpoint with a key, through promotions, a broken version and a killed replica, and then to its end."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import httpx
import pytest

import workers
from model.config import SearchConfig
from orchestrator.cluster.embedded import EmbeddedStack
from orchestrator.cluster.ray_api import embedded_cluster
from orchestrator.serving.deploy.control import add_model, endpoint_health, served_models
from orchestrator.serving.deploy.served_record import remembered
from orchestrator.serving.replica import metrics
from orchestrator.tracking.logged_models import log_model
from orchestrator.tracking.records import Records
from orchestrator.tracking.registry import Registry
from tests.clusters.embedded.probes import ray_api
from tests.command import eventually, transduce, transduce_json
from tests.orchestrator.serving.local import metric
from tests.toy import untrained_model
from workers.base.directions import Directions
from workers.base.errors import BadInput
from workers.base.home import transduce_home
from workers.models.networks import save_model

KEY, PRIVATE_TEXT = "key-5e1f0c7a", "private-9b3d27e4"


def recorded_model(folder, seed, diverged=False):
    model = untrained_model(folder / "sound", seed)
    if diverged:
        sound = workers.load(model, "cpu", "pytorch")
        sound.network.embedding.weight.data.fill_(float("nan"))
        model = folder / "diverged"
        save_model(model, sound.network, sound.tokenizer, SearchConfig(), Directions.of("en", "de"), {})
    records = Records()
    run_id = records.create("untrained", "train", {})
    log_model(records, run_id, model, [])
    records.close(run_id, "succeeded")
    return run_id


def answering_model(client):
    reply = client.post("/translate", params={"q": PRIVATE_TEXT, "api_key": KEY, "target": "de"})
    return reply.json()["model"] if reply.is_success else reply.status_code


@contextmanager
def steady_requests(client):
    """Gives the list of the models that answered them, with a status for each failure."""
    answers, done = [], threading.Event()

    def ask():
        while not done.wait(0.2):
            answers.append(answering_model(client))

    with ThreadPoolExecutor(2) as pool:
        askers = [pool.submit(ask) for _ in range(2)]
        try:
            yield answers
        finally:
            done.set()
        for asker in askers:
            asker.result()


def everything_recorded():
    """Ray's logs and what its API shows, and all of our own state, MLflow's included."""
    ray_logs = EmbeddedStack().private_folder / "ray/session_latest/logs"
    for path in (*ray_logs.rglob("*"), *transduce_home().rglob("*")):
        with suppress(FileNotFoundError, IsADirectoryError):
            yield path, path.read_bytes()
    for route in ("/api/jobs/", "/api/serve/applications/"):
        yield route, ray_api("GET", route).content


@pytest.fixture(scope="module")
def deployed(quickstart, tmp_path_factory):
    Registry(Records()).promote(recorded_model(tmp_path_factory.mktemp("first"), seed=1), "moving")
    arguments = "moving@champion", quickstart["model"], "--engine", "pytorch"
    return transduce_json("serve", *arguments, env={"TRANSDUCE_API_KEY": KEY})["models"]


@pytest.fixture(scope="module")
def swapped(deployed, client, tmp_path_factory):
    """The alias moves to a sound version and then to a broken one, while requests keep coming."""
    registry, folder = Registry(Records()), tmp_path_factory.mktemp("later")
    second, broken = (recorded_model(folder / str(seed), seed, diverged=seed == 3) for seed in (2, 3))
    with steady_requests(client) as answers:
        eventually(lambda: answers)
        registry.promote(second, "moving")
        eventually(lambda: answers[-1] == "moving/2")
        registry.promote(broken, "moving")
        failure = eventually(lambda: client.get("/models").json()[0]["failed_swap"])
        eventually(lambda: endpoint_health(embedded_cluster())["status"] == "RUNNING")
    return SimpleNamespace(answers=answers, failure=failure)


def test_an_alias_is_followed_and_a_folder_is_not(quickstart, deployed):
    assert [(model["pinned"], model["engine"], model["follows"]) for model in deployed] == [
        ("moving/1", "pytorch", "moving@champion"),
        (quickstart["model"], "pytorch", None),
    ]


def test_a_wrong_key_is_refused_and_the_key_is_not_taken_off_by_accident(quickstart, deployed, client):
    assert client.post("/translate", json={"q": PRIVATE_TEXT, "api_key": KEY + "x"}).status_code == 403
    assert "has a key" in transduce("serve", quickstart["model"], expect=2).stderr


def test_no_request_fails_during_a_swap_and_all_are_counted(swapped, client):
    assert set(swapped.answers) == {"moving/1", "moving/2"}
    eventually(lambda: metric(client, metrics.REQUESTS, route="/translate", status="200") >= len(swapped.answers))


def test_a_broken_version_is_reported(swapped, client):
    assert swapped.failure["pinned"] == "moving/3"
    assert "moving/3 failed on a sample sentence" in swapped.failure["error"]
    assert metric(client, metrics.FAILED_SWAPS) == 1


def test_a_request_outlives_its_replica(swapped, client):
    eventually(lambda: endpoint_health(embedded_cluster())["replicas"] == {"RUNNING": 1})
    [deployment] = (
        ray_api("GET", "/api/serve/applications/").json()["applications"]["transduce"]["deployments"].values()
    )
    with ThreadPoolExecutor(1) as pool:
        body = {"q": [PRIVATE_TEXT] * 100, "api_key": KEY, "beam": 32}
        under_way = pool.submit(client.post, "/translate", json=body, timeout=600)
        while not (metric(client, metrics.QUEUE_REQUESTS) or under_way.done()):
            pass
        os.kill(deployment["replicas"][0]["pid"], signal.SIGKILL)
        assert under_way.result().json()["model"] == "moving/2"


def test_what_is_served_is_remembered_with_its_settings(quickstart, swapped):
    served = remembered()
    assert [each.pinned for each in served.members] == ["moving/2", quickstart["model"]]
    assert (served.settings.engine, served.settings.key.accepts(KEY)) == ("pytorch", True)


def test_a_rollback_clears_the_failure(swapped, client):
    Registry(Records()).roll_back("moving")
    eventually(lambda: client.get("/models").json()[0]["failed_swap"] is None)


def test_neither_the_key_nor_a_users_text_is_recorded(swapped):
    secrets = KEY.encode(), PRIVATE_TEXT.encode()
    assert [place for place, content in everything_recorded() if any(s in content for s in secrets)] == []


def test_a_serve_config_file_takes_the_application_over(quickstart, deployed, client):
    """As KubeRay would send it."""
    args = {"models": [quickstart["model"]], "allow_unauthenticated": True}
    config = {
        "http_options": {"host": client.base_url.host, "port": client.base_url.port},
        "applications": [{"name": "transduce", "import_path": "orchestrator.serving.application:build", "args": args}],
    }
    ray_api("PUT", "/api/serve/applications/", json=config)
    eventually(lambda: len(served_models(str(client.base_url)) or []) == 1)
    eventually(lambda: client.post("/translate", json={"q": "The dog sees the cat."}).is_success)
    with pytest.raises(BadInput, match="config file"):
        add_model(embedded_cluster(), "moving")


def test_a_stopped_endpoint_frees_its_port_and_is_forgotten(client):
    assert transduce_json("serve", "--stop")["urls"]["endpoint"] is None
    assert remembered() is None
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"{client.base_url}/health")
