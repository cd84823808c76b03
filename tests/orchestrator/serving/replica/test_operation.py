import asyncio
import copy
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import workers
from orchestrator.base.access import KeyDigest, check_exposure, users_key
from orchestrator.serving.replica import batcher as batching
from orchestrator.serving.replica import board as board_module
from orchestrator.serving.replica import metrics
from orchestrator.serving.replica import responder as replica
from orchestrator.serving.replica.board import Board, News
from tests.orchestrator.serving.local import Watched, endpoint, metric, served, soon
from tests.toy import toy_pairs
from workers.base.directions import Directions
from workers.base.errors import BadInput, WorkFailed
from workers.models.networks import save_model
from workers.translation.requests import TextRequest


@pytest.fixture
def watched(translator):
    watched = Watched(translator)
    yield watched
    watched.gate.set()


def held_up(client, watched, pool, texts):
    """Sends the texts while the model is busy with another, and returns once all are waiting."""
    watched.gate.clear()
    watched.batches.clear()
    pool.submit(client.post, "/translate", json={"q": "first"})
    soon(lambda: watched.batches)
    replies = [pool.submit(client.post, "/translate", json={"q": text}) for text in texts]
    soon(lambda: metric(client, metrics.QUEUE_REQUESTS) == len(list(filter(None, texts))))
    return replies


def test_requests_share_a_batch_and_a_bad_one_fails_alone_and_unlogged(translator, watched, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("ray.serve"), "propagate", True)
    texts = [source for source, _ in toy_pairs(9)]
    with endpoint({served("toy"): watched}) as client, ThreadPoolExecutor(12) as pool:
        sent = held_up(client, watched, pool, [*texts, None, "poison pill"])
        watched.gate.set()
        *replies, invalid, failed = [reply.result() for reply in sent]
        assert client.get("/health").status_code == 200
    assert len(watched.batches[1]) == 10
    assert (invalid.status_code, failed.status_code) == (400, 500)
    for text, reply in zip(texts, replies, strict=True):
        [expected] = translator.translate_requests([TextRequest(text)], translator.decode)
        assert reply.json()["translatedText"] == expected.text
    assert "RuntimeError" in caplog.text
    assert "pill" not in caplog.text + failed.text


def test_a_long_text_is_shared_out_over_batches_and_a_short_one_goes_between(translator, watched):
    document = "\n".join(source for source, _ in toy_pairs(12))
    with endpoint({served("toy"): watched}, batch_cost=80) as client, ThreadPoolExecutor(3) as pool:
        sent = held_up(client, watched, pool, [document, "six"])
        watched.gate.set()
        long, _ = [reply.result().json()["translatedText"] for reply in sent]
    assert "six" in watched.batches[1]
    assert len(watched.batches) > 3
    assert long == translator.translate_requests([TextRequest(document)], translator.decode)[0].text


def test_overload_is_refused_while_the_model_is_still_busy(watched, monkeypatch):
    monkeypatch.setattr(batching, "MAX_WAITING_REQUESTS", 3)
    with endpoint({served("toy"): watched}) as client, ThreadPoolExecutor(4) as pool:
        sent = held_up(client, watched, pool, ["one", "two", "three"])
        refused = client.post("/translate", json={"q": "four"})
        assert (refused.status_code, refused.json()) == (503, {"error": "The queue is full."})
        assert int(refused.headers["retry-after"]) >= 1
        assert client.get("/health").status_code == 200
        assert metric(client, metrics.QUEUE_TOKENS) >= 6
        watched.gate.set()
        assert [reply.result().status_code for reply in sent] == [200] * 3
        assert client.post("/translate", json={"q": "four"}).status_code == 200


def test_requests_that_are_still_being_split_count_towards_overload(translator, watched, monkeypatch):
    monkeypatch.setattr(batching, "MAX_WAITING_REQUESTS", 1)
    entered = threading.Event()

    def held_plan(request):
        entered.set()
        assert watched.gate.wait(60)
        return translator.plan(request)

    with endpoint({served("toy"): watched}) as client, ThreadPoolExecutor(1) as pool:
        watched.plan = held_plan
        watched.gate.clear()
        first = pool.submit(client.post, "/translate", json={"q": "one", "glossary": {"two": "zwei"}})
        assert entered.wait(60)
        assert client.post("/translate", json={"q": "two"}).status_code == 503
        watched.gate.set()
        assert first.result().status_code == 200


def test_health_is_false_while_a_model_is_broken_or_stuck(watched, monkeypatch):
    with endpoint({served("toy"): watched}) as client, ThreadPoolExecutor(1) as pool:
        assert client.get("/health").json() == {"status": "ok"}
        watched.broken = True
        assert client.post("/translate", json={"q": "one"}).status_code == 500
        soon(lambda: "toy/1 no longer answers" in client.get("/health").text)
        assert client.get("/health").status_code == 503
        watched.broken = False
        soon(lambda: client.get("/health").is_success)

        with monkeypatch.context() as patch:  # with no request to show it
            patch.setattr(replica, "PROOF_SECONDS", 0)
            watched.broken = True
            soon(lambda: client.get("/health").is_error)
            watched.broken = False
            soon(lambda: client.get("/health").is_success)

        held_up(client, watched, pool, [])
        monkeypatch.setattr(replica, "STUCK_SECONDS", 0)
        assert "has been running" in client.get("/health").json()["error"]
        watched.gate.set()


def test_a_model_that_cannot_translate_never_starts(translator, tmp_path):
    network = copy.deepcopy(translator.network)
    next(weight for weight in network.decoder.parameters() if weight.dim() == 2).data.fill_(float("nan"))
    save_model(tmp_path / "model", network, translator.tokenizer, translator.decode, Directions.of("en", "de"), {})
    with pytest.raises(WorkFailed, match="diverged"):
        workers.load(tmp_path / "model", "cpu", "auto")
    diverged = workers.load(tmp_path / "model", "cpu", "pytorch")
    with pytest.raises(WorkFailed, match="new/1 failed on a sample sentence"):
        replica.Replica({served("old"): translator, served("new"): diverged}, None)


def test_any_replica_gives_the_totals_of_all(translator):
    board, models = Board(), {served("toy"): translator}
    texts = ["one two", "three"]
    generated = sum(r.tokens for r in translator.translate_requests(list(map(TextRequest, texts)), translator.decode))
    with endpoint(models, board=board) as staying:
        with endpoint(models, board=board) as leaving:
            for client in (staying, leaving, leaving):
                client.post("/translate", json={"q": texts})
            leaving.post("/translate", json={})
            leaving.get("/a-users-text")
            soon(lambda: metric(staying, metrics.REPLICAS) == 2)
        assert metric(staying, metrics.REPLICAS) == 1
        assert metric(staying, metrics.REQUESTS, route="/translate", status="200") == 3
        assert metric(staying, metrics.REQUESTS, route="/translate", status="400") == 1
        assert metric(staying, metrics.REQUESTS, route="other") == 1
        assert metric(staying, f"{metrics.REQUEST_SECONDS}_count", route="/translate") == 4
        assert metric(staying, f"{metrics.QUEUE_SECONDS}_count") == 3
        assert metric(staying, f"{metrics.BATCH_TEXTS}_sum", model="toy/1") == 6
        assert metric(staying, metrics.OUTPUT_TOKENS) == 3 * generated > 0
        [model] = staying.get("/models").json()
        assert (model["requests"], model["batches"], model["replicas"], model["engine"]) == (3, 3, 1, "pytorch")


def test_translation_goes_on_without_the_board(translator):
    with endpoint({served("toy"): translator}, board=object()) as client:
        assert client.post("/translate", json={"q": "one"}).status_code == 200
        assert client.get("/models").json()[0]["requests"] is None
        assert client.get("/metrics").status_code == 503


def test_the_board_forgets_the_silent_and_heeds_the_newest_watcher(monkeypatch):
    async def scenario():
        board, alias = Board(), {"a/1": {"follows": "a", "failed_swap": None}}
        await board.post(News("killed", ["a/1"], waiting_requests=5))
        assert [await board.leads(name, alias) for name in ("old", "new", "old")] == [True, True, False]
        assert await board.describe(["a/1"]) == [{"requests": 0, "batches": 0, "replicas": 1} | alias["a/1"]]
        monkeypatch.setattr(board_module, "SILENCE_SECONDS", 0.05)
        await asyncio.sleep(0.1)
        assert await board.describe(["a/1"]) == [{"requests": 0, "batches": 0, "replicas": 0}]
        assert f"\n{metrics.QUEUE_REQUESTS} 0.0".encode() in await board.exposition()
        assert await board.leads("old", alias)

    asyncio.run(scenario())


def test_a_key_is_needed_for_the_models_work_and_checked_before_the_fields(translator):
    with endpoint({served("toy"): translator}, key="schlüssel") as client:
        for route, fields in (("/translate", {"q": "one"}), ("/score", {"q": "one", "translation": "eins"})):
            assert client.post(route, json=fields | {"api_key": "schlüssel"}).status_code == 200
            assert client.post(route, json=fields, params={"api_key": "schlüssel"}).status_code == 200
            assert client.post(route, json=fields, headers={"authorization": "bearer schlüssel".encode()}).is_success
            for missing in ({}, {"api_key": ""}, {"api_key": None}):
                reply = client.post(route, json=fields | missing)
                assert (reply.status_code, "needs its key" in reply.text) == (400, True)
            for wrong in ("schlüsse", "schlüssel ", True, ["schlüssel"]):
                assert client.post(route, json={"api_key": wrong, "target": "fr"}).status_code == 403
        assert all(client.get(route).is_success for route in ("/health", "/languages", "/models", "/metrics"))


def test_only_loopback_goes_without_a_key_or_an_opt_out(monkeypatch):
    for host in ("127.0.0.1", "127.8.0.1", "::1", "[::1]", "LocalHost"):
        check_exposure(host, None, opted_out=False)
    for host in ("0.0.0.0", "::", "", "192.0.2.1", "localhost.example", "127.0.0.1.example"):
        check_exposure(host, KeyDigest.of("key"), opted_out=False)
        check_exposure(host, None, opted_out=True)
        with pytest.raises(BadInput, match="TRANSDUCE_API_KEY"):
            check_exposure(host, None, opted_out=False)
    monkeypatch.setenv("TRANSDUCE_API_KEY", " \n")
    assert users_key() is None
