"""One model of several directions, beside one that has a single direction."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import workers
from orchestrator.serving.replica.served_models import ServedModel
from orchestrator.tracking.model_folders import locate_model
from tests.orchestrator.serving.local import endpoint, served
from tests.toy import model_of_directions

pytestmark = pytest.mark.filterwarnings("ignore:text [0-9]+")


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    return locate_model(str(model_of_directions(tmp_path_factory.mktemp("many") / "many", "en-de", "en-fr", "de-en")))


@pytest.fixture(scope="module")
def client(many, translator):
    with endpoint({served("single"): translator, ServedModel.of(many): workers.load(many.folder)}) as client:
        yield client


def test_each_direction_is_listed(client):
    targets = {each["code"]: each["targets"] for each in client.get("/languages").json()}
    assert targets == {"en": ["de", "fr"], "de": ["en"], "fr": []}
    single, many = client.get("/models").json()
    assert (single["source"], single["target"], many["source"], many["target"]) == ("en", "de", None, None)
    assert many["directions"][1] == {"sources": ["en"], "targets": ["fr"]}


def test_requests_at_once_are_each_answered_in_their_own_direction(client, many):
    asked, model = [("en", "de"), ("en", "fr"), ("de", "en")] * 4, workers.load(many.folder)

    def score_of(direction):
        question = {"q": "one two", "source": direction[0], "target": direction[1], "model": "many", "scores": True}
        return client.post("/translate", json=question).json()["scores"][0]["log_probability"]

    with ThreadPoolExecutor(12) as pool:
        found = list(pool.map(score_of, asked))
    own = [model.towards(*each).search(["one two"], model.decode)[0].candidates[0].log_probability for each in asked]
    assert found == pytest.approx(own, abs=1e-3) and len({round(score, 2) for score in own}) == 3


def test_only_what_leaves_a_choice_must_be_given(client, many):
    assert client.post("/translate", json={"q": "one", "target": "de"}).json()["model"] == "single/1"
    reply = client.post("/translate", json={"q": "eins", "target": "en"}).json()
    assert (reply["model"], reply["detectedLanguage"]["language"]) == (many.pinned, "de")
    refusal = client.post("/translate", json={"q": "one", "source": "en"})
    assert refusal.status_code == 400 and "many (en to de, en to fr, de to en)" in refusal.json()["error"]
