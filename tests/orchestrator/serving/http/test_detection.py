"""`source: auto`, `/detect` and the codes in `/languages`."""

from hypothesis import given
from hypothesis import strategies as st

from orchestrator.serving.replica.language_list import languages
from orchestrator.serving.replica.served_models import ServedModel, choose
from tests.orchestrator.serving.local import Watched, endpoint, served
from workers.base.directions import Direction, Directions
from workers.base.language import Language

ENGLISH = "The children walked to the station this morning."
GERMAN = "Die Kinder sind heute Morgen zum Bahnhof gegangen."
FRENCH = "Les enfants sont allés à la gare ce matin."


def ask(client, q, **fields):
    return client.post("/translate", json={"q": q, "beam": 1} | fields)


def test_text_in_an_unserved_language_is_refused_by_name_unless_the_source_is_given(translator):
    watched = Watched(translator)
    with endpoint({served("toy"): watched}) as client:
        watched.batches.clear()
        for fields in ({"source": "auto"}, {}, {"format": "html"}):
            reply = ask(client, FRENCH, **fields)
            assert reply.status_code == 400 and "French (fr)" in reply.text and "toy (en to de)" in reply.text
        assert "Item 2 of q is in French" in ask(client, [ENGLISH * 3, FRENCH, ENGLISH.lower(), "Yes, we did."]).text
        assert not watched.batches
        assert "detectedLanguage" not in ask(client, FRENCH, source="en").raise_for_status().json()
        assert client.post("/score", json={"q": FRENCH, "translation": "eins"}).is_success
        found = [ask(client, q).json()["detectedLanguage"] for q in (ENGLISH, "Bonjour", "42")]
    assert [each["language"] for each in found] == ["en"] * 3
    assert found[0]["confidence"] > 50 > found[1]["confidence"] >= found[2]["confidence"] == 0


def test_the_source_is_chosen_among_models_and_among_one_models_directions(translator):
    both = Directions.of("en", "de").root + Directions.of("de", "en").root
    models = {ServedModel("both", "1", "both/1", Directions(both), ""): translator, served("fr", "fra"): translator}
    with endpoint(models) as client:
        replies = [ask(client, q).json() for q in (ENGLISH, GERMAN, FRENCH)]
        assert [(each["model"], each["detectedLanguage"]["language"]) for each in replies] == [
            ("both/1", "en"),
            ("both/1", "de"),
            ("fr/1", "fra"),
        ]
        listed = ask(client, ["OK", FRENCH], target="de").json()
        assert [each["language"] for each in listed["detectedLanguage"]] == ["fra", "fra"]
        assert "French" in ask(client, FRENCH, target="en").json()["error"]
        assert "French" in ask(client, FRENCH, model="both").json()["error"]


def test_a_model_that_states_no_source_takes_what_the_others_do_not(translator):
    with endpoint({served("en"): translator, served("any", "mul"): translator}) as client:
        replies = [ask(client, q).json() for q in (ENGLISH, FRENCH)]
    assert [(each["model"], each["detectedLanguage"]["language"]) for each in replies] == [
        ("en/1", "en"),
        ("any/1", "fr"),
    ]


def test_a_language_that_cannot_be_detected_is_not_refused_as_another(translator):
    asturian = "Los neños fueron a la estación esta mañana porque nun vieno l'autobús."
    models = {served(tag, tag, target): translator for tag, target in (("ast", "de"), ("en", "de"), ("gloss", "fr"))}
    with endpoint(models) as client:
        assert ask(client, asturian, model="ast").json()["detectedLanguage"] == {"language": "ast", "confidence": 0}
        assert ask(client, ENGLISH, target="de").json()["model"] == "en/1"
        assert "Asturian (ast) cannot be detected" in ask(client, asturian, target="de").json()["error"]


def test_detect_names_any_language_and_always_answers(local):
    def detect(q):
        return local.post("/detect", json={"q": q}).raise_for_status().json()

    assert [detect(q)[0]["language"] for q in (ENGLISH, GERMAN, FRENCH, ["", FRENCH])] == ["en", "de", "fr", "fr"]
    assert detect("12:30") == [{"language": "en", "confidence": 0}]
    confidences = [each["confidence"] for each in detect("Hallo Welt")]
    assert confidences == sorted(confidences, reverse=True) and len(confidences) > 1
    for wrong in ({"q": ""}, {"q": "a" * 10_001}, {"q": "a", "source": "en"}):
        assert local.post("/detect", json=wrong).status_code == 400


def listed(*names):
    models = [served(name, *Direction.parse(name)) for name in names]
    return models, {each["code"]: each["targets"] for each in languages(models)}


def test_a_plain_code_is_listed_beside_a_regional_one_if_it_leaves_no_choice():
    assert listed("en_US-pt_BR")[1] == {"en_US": ["pt", "pt_BR"], "pt_BR": [], "en": ["pt", "pt_BR"], "pt": []}
    assert listed("en-pt_BR", "en-pt_PT")[1]["en"] == ["pt_BR", "pt_PT"]
    models, targets = listed("eng_Latn-zho_Hant", "eng_Latn-zho_Hans")
    assert "zh" in targets["en"] and choose(models, "en", "zh", None)[1].target == "zho_Hans"


TAGS = st.sampled_from(["en", "en_US", "en_GB", "eng_Latn", "pt", "pt_BR", "pt_PT", "zh_Hans", "zh_TW", "deu", "gloss"])


@given(st.lists(st.tuples(TAGS, TAGS), min_size=1, max_size=4))
def test_every_listed_pair_can_be_asked_for(pairs):
    models, targets = listed(*map("-".join, pairs))
    for source, target in [(code, each) for code in targets for each in targets[code]]:
        direction = choose(models, source, target, None)[1]
        assert target in targets
        assert [Language.of(tag).code for tag in direction] == [Language.of(tag).code for tag in (source, target)]
