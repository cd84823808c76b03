"""However a sentence is typed, the model reads the form that it knows."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

import workers
from benchmarks.robustness import FORMS
from tests.toy import untrained_model
from tests.workers.translation.prose import ENGLISH, GERMAN
from workers.text.invisible_marks import without_invisible_marks
from workers.tokenizers.subwords import Tokenizer
from workers.translation.requests import TextRequest

INVISIBLE = "\xad\u200b\u200c\u200d\u200e\u200f\u202a\u202c\u2060\u2066\u2069\ufeff\u061c\x00"


def read(translator, text):
    translator.engine.sources.clear()
    translator.ask(text)
    return translator.engine.sources[0]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("languages", "sentences"), [(("en", "de"), ENGLISH), (("de", "en"), GERMAN)])
def test_the_model_reads_each_form_as_the_plain_sentence(literate, form, languages, sentences):
    translator = literate(str, *languages)
    assert [read(translator, FORMS[form](sentence)) for sentence in sentences] == sentences


@given(st.sampled_from(ENGLISH), st.lists(st.tuples(st.integers(0, 60), st.sampled_from(INVISIBLE)), min_size=1))
def test_invisible_marks_anywhere_change_nothing_that_a_reader_sees(literate, sentence, marks):
    translator, typed = literate(), sentence
    for at, mark in marks:
        typed = typed[:at] + mark + typed[at:]
    assert translator.ask(typed).text.translate(dict.fromkeys(map(ord, INVISIBLE))) == sentence
    assert translator.engine.sources == [sentence]


@pytest.mark.parametrize(
    "text", ["می\u200cخواهم", "क्\u200dष", "ನ್\u200c", "👩\u200d👩\u200d👧", "❤\ufe0f", "葛\U000e0100"]
)
def test_marks_that_carry_meaning_stay(text):
    assert without_invisible_marks(f"\u200f{text} \xad") == f"{text} "


def test_a_model_that_learned_decomposed_letters_gets_them(tmp_path):
    decomposed = unicodedata.normalize("NFD", "Un café à l’école.")
    translator = workers.load(untrained_model(tmp_path / "m", tokenizer=Tokenizer.learn([decomposed] * 20, 400)))
    [segment] = translator.plan(TextRequest("Un café à l'école.")).segments
    assert segment.text == decomposed


@pytest.mark.parametrize(
    ("source", "written", "expected"),
    [
        ("A DOG RUNS ON THE BEACH.", "Ein Hund rennt am Strand.", "EIN HUND RENNT AM STRAND."),
        ("A Dog Runs On The Beach.", "Ein Hund rennt am Strand.", "Ein Hund rennt am Strand."),
        ("A DOG RUNS TO {name}.", "Ein Hund rennt zu Tom.", "EIN HUND RENNT ZU {name}."),
        ("A Dog Runs To The NASA Car.", "Ein Hund rennt zur NASA.", "Ein Hund rennt zur NASA."),
        ("A Dog Runs To Kowalczyk.", "Ein Hund rennt zu kowalczyk.", "Ein Hund rennt zu Kowalczyk."),
    ],
)
def test_the_translation_gets_the_sources_case(literate, source, written, expected):
    assert literate(lambda _: written).ask(source).text == expected


@pytest.mark.parametrize("text", ["A boy watches TV with NASA and McDonald.", "Anna Lee", "The US and the UK"])
def test_acronyms_and_names_reach_the_model_as_typed(literate, text):
    assert read(literate(), text).rstrip(".") == text.rstrip(".")


def test_a_stressed_word_is_read_in_lower_case_and_stressed_again(literate, exact_attention):
    translator, text = literate(), "A woman is NOT wearing a hat."
    assert translator.ask(text).text == text
    assert translator.engine.sources == ["A woman is not wearing a hat."]


def test_capitals_follow_the_target_language(literate):
    assert literate(lambda _: "iki kedi.", target="tr").ask("A DOG RUNS.").text == "İKİ KEDİ."


@pytest.mark.parametrize(
    ("ending", "target", "expected"),
    [
        *[(ending, "de", f"Wort{ending}") for ending in ("", ".", "?", "!", "?!", ":", ";", "…", "...")],
        ("?", "fr", "Wort\xa0?"),
        ("?", "es", "¿Wort?"),
        ("?", "zh", "Wort？"),
        ("?", "ar", "Wort؟"),
        ("?", "el", "Wort;"),
    ],
)
def test_a_translation_ends_as_its_source_does(literate, ending, target, expected):
    assert literate(lambda _: "Wort.", target=target).ask(f"A dog runs{ending}").text == expected


@pytest.mark.parametrize(
    ("source", "written", "expected"),
    [
        ("Dogs and cats and so on", "Hunde, Katzen usw.", "Hunde, Katzen usw."),
        ('A sign says "open"', "Da steht „offen“.", "Da steht „offen“"),
        ("A dog runs.", "Ein Hund rennt", "Ein Hund rennt."),
        ("Is the dog red", "Ist der Hund rot?", "Ist der Hund rot?"),
    ],
)
def test_abbreviations_quotes_and_a_question_without_its_mark(literate, source, written, expected):
    assert literate(lambda _: written).ask(source).text == expected


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("Red car", "red car"),
        ("The car", "The car"),
        ("Red Smith", "Red Smith"),
        ("Red", "Red"),
        ("Red is.", "Red is."),
    ],
)
def test_a_label_begins_with_a_word_that_the_model_knows_unless_that_may_be_a_name(literate, label, expected):
    assert read(literate(), label) == expected
    assert literate().ask(label).text == label


def test_a_unit_among_capitals_keeps_its_case(literate):
    translator, text = literate(), "A DOG RUNS 3 km ON THE BEACH."
    assert translator.ask(text).text == text
    assert translator.engine.sources == ["A dog runs 3 km on the beach."]
