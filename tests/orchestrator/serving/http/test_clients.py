"""LibreTranslate's clients: the libraries themselves, and the requests that applications make."""

import pytest
from deep_translator import LibreTranslator
from deep_translator.exceptions import AuthorizationException
from libretranslatepy import LibreTranslateAPI

from tests.orchestrator.serving.local import endpoint, served

KEY = "sésame"
ENGLISH, FRENCH = "The children walked home.", "Les enfants sont rentrés à la maison."


@pytest.fixture(scope="module")
def client(toy_translators):
    first, second = toy_translators
    with endpoint(
        {served("en", "en-US", "pt-BR"): first, served("fr", "fr", "pt-BR"): second}, KEY, front=True
    ) as client:
        yield client


@pytest.fixture(scope="module")
def expected(client):
    def translated(text, source):
        fields = {"q": text, "source": source, "target": "pt-BR", "api_key": KEY}
        return client.post("/translate", json=fields).json()["translatedText"]

    return {ENGLISH: translated(ENGLISH, "en-US"), FRENCH: translated(FRENCH, "fr")}


def test_libretranslatepy_detects(client, expected):
    libre = LibreTranslateAPI(str(client.base_url), KEY)
    assert [libre.detect(text)[0]["language"] for text in expected] == ["en", "fr"]
    assert {text: libre.translate(text, "auto", "pt") for text in expected} == expected


def test_deep_translator(client, expected):
    url = str(client.base_url.join("/"))
    assert LibreTranslator("auto", "pt", KEY, custom_url=url).translate_batch([*expected]) == [*expected.values()]
    with pytest.raises(AuthorizationException):
        LibreTranslator("en", "pt", "wrong", custom_url=url).translate(ENGLISH)


def test_weblate_finds_its_codes_and_sends_a_list_or_a_form(client, expected):
    assert {"en", "pt"} <= {each["code"] for each in client.get("/languages").json()}
    fields = {"api_key": KEY, "source": "en", "target": "pt"}
    assert client.post("/translate", json=fields | {"q": [ENGLISH]}).json()["translatedText"] == [expected[ENGLISH]]
    assert client.post("/translate", data=fields | {"q": ENGLISH}).json()["translatedText"] == expected[ENGLISH]


def test_discourse_detects_looks_the_code_up_and_translates_html(client):
    source = client.post("/detect", data={"q": ENGLISH, "api_key": KEY}).json()[0]["language"]
    assert {source, "pt"} <= {each["code"] for each in client.get("/languages").json()}
    fields = {"q": f"<p>{ENGLISH}</p>", "source": source, "target": "pt", "format": "html", "api_key": KEY}
    reply = client.post("/translate", data=fields).json()
    assert reply["model"] == "en/1" and reply["translatedText"].startswith("<p>")


def test_mastodon_reads_the_targets_and_each_items_language(client):
    listed = client.get("/languages", headers={"content-type": "application/json"}).json()
    assert "pt" in {each["code"]: each["targets"] for each in listed}["en"]
    tag = '<a href="https://social.example/tags/school" class="mention hashtag" rel="tag">#<span>school</span></a>'
    fields = {"q": [f"<p>{FRENCH} {tag}</p>", "Oui"], "source": "auto", "target": "pt", "format": "html"}
    reply = client.post("/translate", json=fields | {"api_key": KEY}).json()
    assert [each["language"] for each in reply["detectedLanguage"]] == ["fr", "fr"]
    assert 'href="https://social.example/tags/school"' in reply["translatedText"][0]


def test_dialect_checks_the_server_its_settings_and_the_key(client, local):
    spec = client.get("/spec").json()
    assert spec["info"]["title"] == "LibreTranslate" and {"/detect", "/translate_file"} <= set(spec["paths"])
    assert client.get("/openapi.json").json()["info"]["title"] == "Transduce"
    settings = client.get("/frontend/settings").json()
    assert (settings["apiKeys"], settings["keyRequired"], settings["suggestions"]) == (True, True, False)
    assert ".docx" in settings["supportedFilesFormat"] and settings["language"]["target"]["code"] == "pt-BR"
    assert not local.get("/frontend/settings").json()["keyRequired"]
    for length, status in ((settings["charLimit"], 200), (settings["charLimit"] + 1, 400)):
        assert client.post("/translate", json={"q": "1" * length, "api_key": KEY}).status_code == status
    assert "confidence" in client.post("/detect", data={"q": "hello", "api_key": KEY}).json()[0]
    assert client.post("/detect", data={"q": "hello", "api_key": "wrong"}).json() == {"error": "Invalid API key"}
