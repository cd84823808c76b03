import pytest

import workers
from tests.orchestrator.serving.local import endpoint, served
from tests.trees import untrained_parser

pytestmark = pytest.mark.filterwarnings("ignore:text")


@pytest.fixture(scope="module")
def parser(tmp_path_factory):
    return workers.load(untrained_parser(tmp_path_factory.mktemp("parser") / "model"), "cpu")


@pytest.fixture(scope="module")
def both(parser, translator):
    with endpoint({served("trees", target="tree"): parser, served("toy"): translator}) as client:
        yield client


def test_the_endpoint_parses_as_the_library_does(both, parser):
    texts = ["The dog sings. The cat (too).", " ", "the fox"]
    reply = both.post("/parse", json={"q": texts}).json()
    assert (reply["tree"], reply["model"]) == (parser.translate(texts), "trees/1")
    form = {"q": "f(x) sings.", "tokenized": "true", "format": "json", "alternatives": "2"}
    reply = both.post("/parse", data=form).json()
    assert [tree["words"] for tree in [reply["tree"], *reply["alternatives"]]] == [["f(x)", "sings."]] * 3
    assert both.post("/parse", json={"q": " "}).json()["tree"] == ""


def test_parsers_and_translators_keep_to_their_routes(both, local):
    assert both.post("/translate", json={"q": "one", "source": "auto"}).json()["model"] == "toy/1"
    assert [language["code"] for language in both.get("/languages").json()] == ["en", "de"]
    for client, route, fields in (
        (both, "/translate", {"target": "tree"}),
        (both, "/parse", {"model": "toy"}),
        (both, "/parse", {"q": ""}),
        (local, "/parse", {}),
    ):
        assert client.post(route, json={"q": "one"} | fields).status_code == 400
