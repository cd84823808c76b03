from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import workers
from orchestrator.serving.served import ServedModel, choose
from orchestrator.tracking.packaging import log_model
from orchestrator.tracking.records import Records
from orchestrator.tracking.registry import Registry
from tests.command import eventually, transduce, transduce_json
from tests.toy import untrained_model
from workers.corpora.catalogue import catalogue_files
from workers.corpora.lines import read_lines
from workers.errors import BadInput


@pytest.fixture
def client(quickstart):
    with httpx.Client(base_url=transduce_json("status")["urls"]["endpoint"], timeout=60) as client:
        yield client


def test_a_request_picks_its_model_or_is_told_why_not():
    models = [ServedModel(name, "1", f"{name}/1", "en", name[:2], "") for name in ("de-old", "de-new", "fr")]
    assert choose(models, "EN", "DE", None).name == "de-old"
    assert choose(models, "auto", None, "de-new/1").name == "de-new"
    for source, target, name in (("auto", None, None), ("de", "en", None), ("en", "fr", "de-old")):
        with pytest.raises(BadInput, match="Served: de-old"):
            choose(models, source, target, name)


@pytest.mark.slow
def test_concurrent_requests_are_batched_and_answered_as_if_alone(quickstart, client):
    sentences = list(read_lines(catalogue_files("synthetic", "test", "en", "de")[0]))[:48]
    [before] = client.get("/models").json()
    with ThreadPoolExecutor(24) as pool:
        replies = list(
            pool.map(lambda q: client.post("/translate", json={"q": q}), [*sentences[:9], None, *sentences[9:]])
        )
    [after] = client.get("/models").json()
    assert replies.pop(9).status_code == 400
    assert [reply.json()["translatedText"] for reply in replies] == workers.load(quickstart["model"]).translate(
        sentences
    )
    assert after["batches"] - before["batches"] < after["requests"] - before["requests"] == 48


@pytest.mark.slow
def test_lists_forms_and_blanks(client):
    reply = client.post("/translate", json={"q": ["", "  ", "\u200b", "The dog sees the cat."], "source": "en"}).json()
    assert reply["translatedText"] == ["", "", "", "Der Hund sieht die Katze."]
    assert reply["model"] == "synthetic-en-de/1"
    form = client.post("/translate", data={"q": "The dog sees the cat.", "source": "auto", "target": "de", "beam": "1"})
    assert form.json()["translatedText"] == "Der Hund sieht die Katze."
    assert client.get("/health").json() == {"status": "ok"}
    assert client.get("/languages").json()[0]["targets"] == ["de"]
    assert "/translate" in client.get("/openapi.json").json()["paths"]


@pytest.mark.slow
def test_bad_requests_get_a_400_that_names_the_cause(client):
    causes = {
        b'{"q": ""}': "q is empty",
        b'{"q": []}': "q is empty",
        b"{}": "q",
        b'{"q": ["a", 1]}': "list of strings",
        b'{"q": "a", "target": "fr"}': "en to de",
        b'{"q": "a", "beam": 999}': "beam",
        b'{"q": "a", "alpha": NaN}': "alpha",
        b'{"q": "a", "baem": 2}': "baem",
        b'{"q": "a", "format": "html"}': "format",
        b'{"q": "\\ud800"}': "JSON",
        b'{"q": "%s"}' % (b"a" * 10_001): "characters",
        b"[" * 5000: "JSON",
        b"\xff": "JSON",
        b" " * 1_000_001: "larger",
    }
    for body, cause in causes.items():
        reply = client.post("/translate", content=body, headers={"content-type": "application/json"})
        assert (reply.status_code, cause in reply.json()["error"]) == (400, True), (body[:40], reply.text)


def recorded_model(records, folder, seed):
    run_id = records.create("untrained", "train", {})
    log_model(records, run_id, untrained_model(folder / str(seed) / "model", seed), [])
    records.close(run_id, "succeeded")
    return run_id


@pytest.mark.slow
def test_the_served_set_is_replaced_follows_its_alias_and_stops(quickstart, client, tmp_path):
    records = Records()
    first, second = (recorded_model(records, tmp_path, seed) for seed in (1, 2))
    Registry(records).promote(first, "moving")
    try:
        served = transduce_json("serve", "moving@champion", quickstart["model"])
        assert [model["pinned"] for model in served["models"]] == ["moving/1", quickstart["model"]]
        assert transduce_json("promote", second, "--name", "moving")["version"] == "2"
        eventually(
            lambda: client.post("/translate", json={"q": "one"}).raise_for_status().json()["model"] == "moving/2"
        )
        assert "absent" in transduce("serve", "absent", expect=2).stderr
        assert transduce_json("serve", "--stop")["urls"]["endpoint"] is None
        with pytest.raises(httpx.ConnectError):
            httpx.get(f"{client.base_url}/health")
    finally:
        quickstart["urls"] = transduce_json("serve", "synthetic-en-de")["urls"]
