import json
import re
from collections import Counter
from urllib.error import HTTPError

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from libretranslatepy import LibreTranslateAPI
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from orchestrator.serving.replica.language_list import languages
from orchestrator.serving.replica.served_models import choose
from tests.orchestrator.serving.local import endpoint, served
from workers.base.errors import BadInput
from workers.translation.requests import TextRequest


def alone(translator, text, n_best=1, beam=None, alpha=None, **options):
    [result] = translator.translate_requests(
        [TextRequest(text, **options)], translator.search_config(beam, alpha), n_best
    )
    return result


def test_a_language_may_be_spelled_in_any_way():
    models = [served("simple", "eng_Latn", "zho_Hans"), served("old", "en", "zho_Hant"), served("de", "eng", "deu")]
    asked = {"zh-CN": "simple", "cmn_Hans": "simple", "zh_TW": "old", "ger": "de", "de-AT": "de"}
    assert {target: choose(models, "en-US", target, None)[0].name for target in asked} == asked
    assert choose([models[2], served("same", "en", "de")], "auto", None, None)[0].name == "de"
    assert [(each["code"], each["targets"]) for each in languages(models)][:2] == [
        ("eng_Latn", ["deu", "zho_Hans", "zho_Hant"]),
        ("zho_Hans", []),
    ]


def test_a_request_picks_its_model_or_is_told_why_not():
    models = [served("old"), served("new"), served("br", target="pt-BR"), served("pt", target="pt-PT")]
    models.append(served("fr-de", source="fr"))
    assert choose(models, "EN", "DE", None)[0].name == "old"
    assert choose(models, "auto", None, "new/1")[0].name == "new"
    assert choose(models, "AUTO", "pt_br", None)[0].name == "br"
    assert choose(models, "fr-CA", None, None)[0].name == "fr-de"
    refusals = {
        ("auto", "de", None): "source cannot be auto",
        ("en", None, None): "More than one language pair",
        ("en", "pt", None): "More than one language pair",
        ("de", "en", None): "No served model",
        ("en", "pt-BR", "old"): "No served model",
        ("", "", None): "No served model",
    }
    for asked, cause in refusals.items():
        with pytest.raises(BadInput, match=rf"{cause}.*Served: old \(en to de\)"):
            choose(models, *asked)
    assert [
        each["name"] for each in languages([models[2], served("x", "text", "gloss"), served("y", "en", "tree")])
    ] == [
        "English",
        "Portuguese (pt-BR)",
        "text",
        "gloss",
        "Portuguese",
    ]


def test_libretranslates_client_works_unchanged(toy_translators):
    german, french = toy_translators
    with endpoint({served("de"): german, served("fr", target="fr"): french}, key="sésame & co") as client:
        libre = LibreTranslateAPI(str(client.base_url), "sésame & co")
        text = "one & two = 100% fünf+"
        assert libre.translate(text, "en", "de") == alone(german, text).text != alone(french, text).text
        assert libre.translate(text, "auto", "fr") == alone(french, text).text
        assert libre.languages()[:2] == [
            {"code": "en", "name": "English", "targets": ["de", "fr"]},
            {"code": "de", "name": "German", "targets": []},
        ]
        assert client.post("/languages").json() == libre.languages()
        with pytest.raises(HTTPError, match="400"):
            libre.translate(text, "en", "es")


def test_every_kind_of_body_means_the_same(local, translator):
    fields = {"q": "one two\r\nfünf", "source": "en", "beam": "2", "scores": "true", "glossary": '{"two": "ZWEI"}'}
    typed = fields | {"q": "one two\nfünf", "beam": 2, "scores": True, "glossary": {"two": "ZWEI"}}
    expected = local.post("/translate", json=typed).json()
    assert expected["translatedText"] == alone(translator, typed["q"], beam=2, glossary=typed["glossary"]).text
    for body in (
        {"data": fields},
        {"params": fields},
        {"data": fields | dict.fromkeys(["api_key", "format", "alternatives", "target"], "")},
        {"json": typed | dict.fromkeys(["api_key", "format", "alternatives", "target"])},
        {"content": json.dumps(typed).encode("utf-8-sig")},
        {"files": {name: (None, value) for name, value in fields.items()}},
        {"content": json.dumps(typed), "headers": {"content-type": "application/x-www-form-urlencoded"}},
    ):
        assert local.post("/translate", **body).json() == expected


def test_a_list_gets_lists_and_blanks_stay_blank(local, translator):
    reply = local.post("/translate", json={"q": ["", "one two three", "  ", "four"], "alternatives": 1}).json()
    assert [text.strip() for text in reply["translatedText"][::2]] == ["", ""]
    assert reply["translatedText"][1::2] == [alone(translator, text).text for text in ("one two three", "four")]
    assert reply["alternatives"][::2] == [[], []]
    joined = local.post("/translate", json={"q": "one two three four"}).json()
    assert reply["detectedLanguage"] == [joined["detectedLanguage"]] * 4
    assert (len(reply["warnings"]), reply["model"]) == (4, "toy/1")
    assert set(local.post("/translate", json={"q": "one", "source": "en"}).json()) == {
        "translatedText",
        "warnings",
        "model",
    }


def test_the_extra_fields_reach_the_translator(local, translator):
    def ask(**fields):
        return local.post("/translate", json={"q": "One two. Three four."} | fields).raise_for_status().json()

    options = {"prefix": "eins", "glossary": {"four": "VIER"}, "split_sentences": False, "alignments": True}
    expected = alone(translator, "One two. Three four.", 3, beam=3, alpha=1.5, **options)
    reply = ask(beam=3, alpha=1.5, alternatives=9, scores=True, **options)
    assert reply["translatedText"] == expected.text
    assert reply["translatedText"].startswith("eins") and "VIER" in reply["translatedText"]
    assert [reply["translatedText"], *reply["alternatives"]] == list(dict.fromkeys(c.text for c in expected.candidates))
    assert len(reply["scores"]) == 1 + len(reply["alternatives"])
    assert reply["scores"][0]["score"] == pytest.approx(expected.candidates[0].score)
    assert reply["alignments"] == [{"source": [*p.source], "target": [*p.target]} for p in expected.alignments] != []
    assert ask(alternatives=3)["translatedText"] == ask()["translatedText"]
    html = ask(q="<b>one</b> {name}", format="html", alternatives=2)
    assert [html["translatedText"].count(part) for part in ("<b>", "</b>", "{name}")] == [1, 1, 1]
    assert html["alternatives"] == []


def test_pairs_are_scored(local, translator):
    sources, targets = ["one two three", "four"], ["eins zwei drei", ""]
    reply = local.post("/score", json={"q": sources, "translation": targets}).json()
    assert reply == {"log_probability": pytest.approx(translator.score(sources, targets)), "model": "toy/1"}
    form = local.post("/score", data={"q": sources[0], "translation": targets[0]}).json()
    assert form["log_probability"] == pytest.approx(reply["log_probability"][0])
    for translation, cause in ((["eins"], "two texts"), ("🐕" * 300, "limit is 1024"), (7, "list of strings")):
        assert cause in local.post("/score", json={"q": "one", "translation": translation}).json()["error"]


def test_bad_requests_get_a_400_that_names_the_cause_and_never_reach_the_model(local):
    part = b'--b\r\nContent-Disposition: form-data; name="q"%s\r\n\r\n%s\r\n--b--\r\n'
    causes = {
        "application/json": {
            b'{"q": ""}': "q is empty",
            b'{"q": []}': "q is empty",
            b"{}": "q",
            b"": "JSON",
            b"[]": "object",
            b'{"q": ["a", 1]}': "list of strings",
            b'{"q": "a", "target": "fr"}': "en to de",
            b'{"q": "a", "beam": 33}': "beam",
            b'{"q": "a", "beam": true}': "beam",
            b'{"q": "a", "alpha": NaN}': "alpha",
            b'{"q": "a", "baem": 2}': "baem",
            b'{"q": "a", "format": "pdf"}': "format",
            b'{"q": "a", "format": "html", "prefix": "b"}': "prefix",
            b'{"q": "a", "glossary": {"a": 1}}': "glossary",
            json.dumps({"q": "a", "glossary": {str(n): "b" for n in range(2001)}}).encode(): "2000",
            b'{"q": "\\ud800"}': "JSON",
            b'{"q": "%s"}' % (b"a" * 10_001): "characters",
            json.dumps({"q": ["a" * 9000] * 6}).encode(): "characters",
            json.dumps({"q": ["a"] * 257}).encode(): "256",
            b"[" * 5000: "JSON",
            b"\xff": "JSON",
            b" " * 1_000_001: "larger",
        },
        "application/x-www-form-urlencoded": {
            b"q=%ff": "UTF-8",
            b"q=a&q=b": "twice",
            b"q=a&glossary=b": "glossary",
            b"q=a&beam=wide": "beam",
            b"a=1&" * 99: "32 fields",
        },
        "multipart/form-data; boundary=b": {
            part % (b"", b"\xff"): "UTF-8",
            part % (b'; filename="a"', b"a"): "no file",
            (part % (b"", b"one two"))[:-12]: "complete",
        },
        "multipart/form-data": {part % (b"", b"a"): "multipart"},
    }
    [before] = local.get("/models").json()
    for kind, bodies in causes.items():
        for body, cause in bodies.items():
            reply = local.post("/translate", content=body, headers={"content-type": kind})
            assert (reply.status_code, cause in reply.json()["error"]) == (400, True), (body[:40], reply.text)
    assert "larger" in local.post("/translate", content=iter([b" " * 600_000] * 2)).json()["error"]
    assert local.get("/models").json() == [before]
    assert (local.get("/translate").status_code, local.get("/absent").json()) == (405, {"error": "Not Found"})


@given(
    st.sampled_from(["application/json", "application/x-www-form-urlencoded", "multipart/form-data; boundary=b"]),
    st.lists(
        st.sampled_from([b"--b", b"--", b"\r\n", b'Content-Disposition: form-data; name="q"', b"q=", b"&", b'{"q":'])
        | st.binary(max_size=4)
    ),
)
def test_no_body_is_a_server_error(local, kind, pieces):
    assert local.post("/translate", content=b"".join(pieces), headers={"content-type": kind}).status_code in (200, 400)


def test_the_docs_page_needs_no_other_host(local):
    links = re.findall(r"(?:src|href)=\"([^\"]+)\"", local.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/") and local.get(link).status_code == 200 for link in links)


@pytest.mark.slow
@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_requests_drawn_from_the_openapi_document_find_no_server_error(local, mode):
    document = schemathesis.openapi.from_url(f"{local.base_url}/openapi.json")
    checks, statuses = [not_a_server_error, status_code_conformance, response_schema_conformance], Counter()

    @settings(max_examples=150, suppress_health_check=list(HealthCheck))
    @given(st.one_of(document[path]["POST"].as_strategy(mode) for path in ("/translate", "/score")), st.booleans())
    def send(case, any_model):
        if any_model and isinstance(case.body, dict):  # or hardly a request would reach the model
            case.body = {name: value for name, value in case.body.items() if name not in ("source", "target", "model")}
        statuses[case.call_and_validate(checks=checks).status_code] += 1

    send()
    assert statuses[200 if mode.is_positive else 400] >= 10, statuses
    for path in ("/languages", "/models", "/health", "/metrics"):
        document[path]["GET"].Case().call_and_validate(checks=checks)
