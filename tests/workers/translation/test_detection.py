import pytest
from hypothesis import given
from hypothesis import strategies as st

from workers.text.detection import Reading, is_known, prose_of

SENTENCES = {
    "en": "The children walked to the station, because the bus did not come this morning.",
    "de": "Die Kinder gingen zum Bahnhof, weil der Bus heute Morgen nicht gekommen ist.",
    "fr": "Les enfants sont allés à la gare à pied, parce que le bus n'est pas venu ce matin.",
    "ru": "Дети пошли на вокзал пешком, потому что автобус сегодня утром не пришёл.",
    "ja": "今朝はバスが来なかったので、子供たちは駅まで歩きました。",
}


def read(text, is_html=False):
    return Reading(prose_of(text, is_html))


@pytest.mark.parametrize("language", SENTENCES)
def test_a_sentence_is_foreign_to_every_language_but_its_own(language):
    reading = read(SENTENCES[language])
    assert {other: reading.foreign_language([other]) for other in SENTENCES} == {
        other: None if other == language else language for other in SENTENCES
    }
    best = reading.likeliest(list(SENTENCES))
    assert best.language == language and 50 < best.confidence <= 100


@pytest.mark.parametrize(
    "text",
    [
        "Bonjour",
        "Tagbanwa",
        "12:30 🙂 ???",
        "The word 你好世界朋友们 is a greeting in Chinese.",
        "He said «Доброе утро, товарищи» and left the room.",
        "See https://exemple.fr/les-enfants-sont-alles-a-la-gare-parce-que-le-bus {nombre_des_enfants}",
        pytest.param(f"{SENTENCES['fr'] * 30} {SENTENCES['en'] * 200}", id="a French preface"),
    ],
)
def test_short_mixed_or_wordless_text_is_not_foreign_to_english(text):
    assert read(text).foreign_language(["en"]) is None


def test_only_the_words_of_a_page_count():
    page = f"<style>{SENTENCES['en'] * 50}</style><pre>{SENTENCES['en']}</pre><p>{SENTENCES['fr']}</p>"
    assert read(page.replace("é", "&eacute;"), is_html=True).foreign_language(["en"]) == "fr"


def test_any_spelling_is_expected_and_the_script_picks_the_variety():
    assert read(SENTENCES["de"]).likeliest(["eng_Latn", "deu_Latn"]).language == "deu_Latn"
    assert read("Barna gikk til stasjonen fordi bussen ikke kom.").likeliest(["en", "nb"]).language == "nb"
    varieties = ["zh-Hans", "zh-Hant", "sr-Cyrl", "sr-Latn"]
    texts = [
        "这个问题我们还没有讨论过。",
        "這個問題我們還沒有討論過。",
        "Деца су отишла на станицу.",
        "Deca su otišla.",
    ]
    assert [read(text).likeliest(varieties).language for text in texts] == varieties
    assert [tag for tag in ("pt-BR", "iw", "hi-Latn", "ast", "gloss", "mul") if is_known(tag)] == ["pt-BR", "iw"]


@given(st.text(), st.booleans(), st.lists(st.sampled_from(["en", "zh-TW", "sr", "gloss"]), min_size=1))
def test_any_text_gets_an_expected_language_and_is_never_foreign_as_one(text, is_html, expected):
    reading = read(text, is_html)
    best = reading.likeliest(expected)
    assert best.language in expected and 0 <= best.confidence <= 100
    assert reading.foreign_language(expected) not in (*expected, "zxx")
