"""What only Ray Serve can show. The rest is tested without it."""

import json
import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from libretranslatepy import LibreTranslateAPI

import workers
from model.config import SearchConfig
from orchestrator.cluster.embedded import EmbeddedStack
from orchestrator.cluster.ray_api import embedded_cluster
from orchestrator.serving.application import MAX_ONGOING_REQUESTS, build
from orchestrator.serving.deploy.control import add_model, endpoint_health, served_models
from orchestrator.serving.deploy.served_record import remembered
from orchestrator.serving.replica import metrics
from orchestrator.tracking.logged_models import log_model
from orchestrator.tracking.records import Records
from orchestrator.tracking.registry import Registry
from tests.command import eventually, transduce, transduce_json
from tests.orchestrator.serving.local import metric
from tests.toy import untrained_model
from workers.base.errors import BadInput
from workers.corpora.catalogue import catalogue_files
from workers.models.networks import save_model
from workers.textfiles.lines import read_lines

pytestmark = pytest.mark.slow

KEY, PRIVATE_TEXT = "key-5e1f0c7a", "private-9b3d27e4"


@pytest.fixture
def client(quickstart):
    with httpx.Client(base_url=transduce_json("status")["urls"]["endpoint"], timeout=120) as client:
        yield client


def ray_api(method, path, **content):
    headers = {"Authorization": f"Bearer {EmbeddedStack().token_file.read_text()}"}
    return httpx.request(method, embedded_cluster().url + path, headers=headers, timeout=120, **content)


def test_concurrent_requests_are_batched_and_answered_as_if_alone(quickstart, client):
    sentences = list(read_lines(catalogue_files("synthetic", "test", "en", "de")[0]))[:48]
    [before] = client.get("/models").json()
    with ThreadPoolExecutor(24) as pool:
        sent = [*sentences[:9], None, *sentences[9:]]
        replies = list(pool.map(lambda q: client.post("/translate", json={"q": q}), sent))
    assert replies.pop(9).status_code == 400
    translator = workers.load(quickstart["model"], engine="auto")
    assert [reply.json()["translatedText"] for reply in replies] == list(map(translator.translate, sentences))
    eventually(lambda: client.get("/models").json()[0]["requests"] - before["requests"] == 48)
    assert client.get("/models").json()[0]["batches"] - before["batches"] < 48
    assert LibreTranslateAPI(str(client.base_url)).translate("The dog sees the cat.", "en", "de") == (
        "Der Hund sieht die Katze."
    )


def test_five_abandoned_requests_are_dropped_and_the_sixth_is_answered(client):
    body = json.dumps({"q": ["The woman sleeps because the small dog has found the ball."] * 60, "beam": 32}).encode()
    head = b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body)
    texts_before = metric(client, f"{metrics.BATCH_TEXTS}_sum")
    abandoned_before = metric(client, metrics.REQUESTS, status="499")
    with ExitStack() as connections:
        for content in (body[:20], body[:20], body, body, body):
            address = client.base_url.host, client.base_url.port
            connections.enter_context(socket.create_connection(address)).sendall(head + content)
        while not metric(client, metrics.QUEUE_REQUESTS):
            pass
    assert client.post("/translate", json={"q": "The dog sees the cat."}).status_code == 200
    eventually(lambda: metric(client, metrics.QUEUE_REQUESTS) == 0)
    eventually(lambda: metric(client, metrics.REQUESTS, status="499") - abandoned_before > 2)
    assert metric(client, f"{metrics.BATCH_TEXTS}_sum") - texts_before < 3 * 60


def test_stalled_uploads_take_no_replicas_room_and_rays_own_errors_are_shaped(client):
    head = b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{"
    with ExitStack() as connections:
        for _ in range(MAX_ONGOING_REQUESTS + 8):
            connections.enter_context(socket.create_connection((client.base_url.host, client.base_url.port))).send(head)
        assert client.post("/translate", json={"q": "The dog sees the cat."}).status_code == 200
        assert client.get("/health").status_code == 200
    eventually(lambda: metric(client, metrics.REQUESTS, status="499") >= MAX_ONGOING_REQUESTS + 8)
    assert metric(client, metrics.REQUESTS, status="500") == 0
    late = client.post("/translate", json={"q": "The dog."}, headers={"x-request-timeout-seconds": "0.000001"})
    assert (late.status_code, late.json()) == (408, {"error": "Request Timeout."})


def test_what_cannot_be_served_is_refused_and_the_endpoint_stays(quickstart, client, tmp_path):
    model = quickstart["model"]
    assert "absent" in transduce("serve", "absent", expect=2).stderr
    assert "TRANSDUCE_API_KEY" in transduce("serve", model, "--host", "0.0.0.0", expect=2).stderr
    assert "serve --stop" in transduce("serve", model, "--port", client.base_url.port - 1, expect=2).stderr
    as_outsider = {"RAY_AUTH_TOKEN_PATH": str(EmbeddedStack().token_file), "RAY_ADDRESS": embedded_cluster().url}
    unseen = transduce("serve", tmp_path / "elsewhere", env=as_outsider, expect=2).stderr
    assert "cannot see this machine's disk" in " ".join(unseen.split())
    assert client.post("/translate", json={"q": "The dog sleeps."}).json()["model"] == "synthetic-en-de/1"


def recorded_model(folder, seed, diverged=False):
    model = untrained_model(folder / "sound", seed)
    if diverged:
        sound = workers.load(model, "cpu", "pytorch")
        sound.network.embedding.weight.data.fill_(float("nan"))
        model = folder / "diverged"
        save_model(model, sound.network, sound.tokenizer, SearchConfig(), ("en", "de"), {})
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


def everything_recorded(home):
    """Ray's logs and what its API shows, and all of our own state, MLflow's included."""
    ray_logs = (
        Path(json.loads((home / "stack" / "stack.json").read_text())["ray_temporary"]) / "ray/session_latest/logs"
    )
    for path in (*ray_logs.rglob("*"), *home.rglob("*")):
        with suppress(FileNotFoundError, IsADirectoryError):
            yield path, path.read_bytes()
    for route in ("/api/jobs/", "/api/serve/applications/"):
        yield route, ray_api("GET", route).raise_for_status().content


@pytest.fixture
def served_again_afterwards(quickstart):
    yield
    assert transduce_json("serve", "--stop")["urls"]["endpoint"] is None
    assert remembered() is None
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"{quickstart['urls']['endpoint']}/health")
    quickstart["urls"] = transduce_json("serve", "synthetic-en-de")["urls"]


def test_an_endpoint_with_a_key_outlives_promotions_a_broken_version_and_a_killed_replica(
    quickstart, client, served_again_afterwards, private_home, tmp_path
):
    registry = Registry(Records())
    first, second, broken = (recorded_model(tmp_path / str(seed), seed, diverged=seed == 3) for seed in (1, 2, 3))
    registry.promote(first, "moving")
    arguments = "moving@champion", quickstart["model"], "--engine", "pytorch"
    models = transduce_json("serve", *arguments, env={"TRANSDUCE_API_KEY": KEY})["models"]
    assert [(model["pinned"], model["engine"], model["follows"]) for model in models] == [
        ("moving/1", "pytorch", "moving@champion"),
        (quickstart["model"], "pytorch", None),
    ]
    assert client.post("/translate", json={"q": PRIVATE_TEXT, "api_key": KEY + "x"}).status_code == 403
    assert "has a key" in transduce("serve", quickstart["model"], expect=2).stderr

    with steady_requests(client) as answers:
        eventually(lambda: answers)
        registry.promote(second, "moving")
        eventually(lambda: answers[-1] == "moving/2")
        registry.promote(broken, "moving")
        failure = eventually(lambda: client.get("/models").json()[0]["failed_swap"])
        eventually(lambda: endpoint_health(embedded_cluster())["status"] == "RUNNING")
    assert set(answers) == {"moving/1", "moving/2"}
    assert (failure["pinned"], "moving/3 failed on a sample sentence" in failure["error"]) == ("moving/3", True)
    assert metric(client, metrics.FAILED_SWAPS) == 1
    eventually(lambda: metric(client, metrics.REQUESTS, route="/translate", status="200") >= len(answers))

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
    served = remembered()
    assert [each.pinned for each in served.members] == ["moving/2", quickstart["model"]]
    assert (served.settings.engine, served.settings.key.accepts(KEY)) == ("pytorch", True)
    registry.roll_back("moving")
    eventually(lambda: client.get("/models").json()[0]["failed_swap"] is None)

    secrets = KEY.encode(), PRIVATE_TEXT.encode()
    assert [place for place, content in everything_recorded(private_home) if any(s in content for s in secrets)] == []

    # A Serve config file takes the application over, as KubeRay would send it.
    args = {"models": [quickstart["model"]], "allow_unauthenticated": True}
    config = {
        "http_options": {"host": client.base_url.host, "port": client.base_url.port},
        "applications": [{"name": "transduce", "import_path": "orchestrator.serving.application:build", "args": args}],
    }
    ray_api("PUT", "/api/serve/applications/", json=config).raise_for_status()
    eventually(lambda: len(served_models(str(client.base_url)) or []) == 1)
    eventually(lambda: client.post("/translate", json={"q": "The dog sees the cat."}).is_success)
    with pytest.raises(BadInput, match="config file"):
        add_model(embedded_cluster(), "moving")


def test_a_config_file_needs_a_key_or_the_opt_out_and_known_arguments():
    with pytest.raises(BadInput, match=r"TRANSDUCE_API_KEY.*allow_unauthenticated: true"):
        build({"models": ["en-de"]})
    with pytest.raises(BadInput, match="max_replica is not a known key"):
        build({"models": ["en-de"], "max_replica": 3})
