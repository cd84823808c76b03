"""What only Ray Serve can show. The rest is tested without it."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from libretranslatepy import LibreTranslateAPI

import workers
from orchestrator.cluster.embedded import EmbeddedStack
from orchestrator.cluster.ray_api import embedded_cluster
from orchestrator.serving.application import MAX_ONGOING_REQUESTS
from orchestrator.serving.replica import metrics
from tests.command import eventually, transduce
from tests.orchestrator.serving.local import metric
from workers.corpora.catalogue import catalogue_files
from workers.textfiles.lines import read_lines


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


def test_an_uploaded_file_is_translated_and_downloaded(client):
    cue = "1\n00:00:01,000 --> 00:00:03,500\n{}\n"
    reply = client.post("/translate_file", files={"file": ("film.srt", cue.format("The dog sees the cat.").encode())})
    url = reply.raise_for_status().json()["translatedFileUrl"]
    assert url.startswith(str(client.base_url.join("/download_file/")))
    assert client.get(url).text == cue.format("Der Hund sieht die Katze.")
    assert client.get("/download_file/absent.srt").status_code == 404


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
