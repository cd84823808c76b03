import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from unicode_rbnf import RbnfEngine

import workers
from tests.toy import untrained_model
from workers.base.language import Language
from workers.text.numbers.audit import source_figures
from workers.text.numbers.numerals import numerals_of
from workers.translation.requests import TextRequest
from workers.translation.results import NUMBER_WARNING


@pytest.mark.parametrize(
    "cell",
    [
        *["417,93 €", "417,93\xa0€", "€417,93", "$ 12.50", "1 250 000", "15 %", "+1 202 555 0143", "2024-03-14 09:30"],
        *["10 - 20", "12 kg", "3.100.457", "AB-1234", "(030) 123-4567", "−3.5 °C", "½", "v1.2.3", "٣٤٥", "12 m²"],
    ],
)
def test_a_cell_without_words_is_copied(literate, cell):
    assert literate(lambda _: "Hund").ask(f"A dog\t{cell}\n{cell}").text == f"Hund\t{cell}\n{cell}"


@pytest.mark.parametrize(
    ("source", "written"),
    [
        ("I see 1,250 dogs.", "Ich sehe 1.250 Hunde."),
        ("I see 1,250 dogs.", "Ich sehe 1250 Hunde."),
        ("I see 2 dogs.", "Ich sehe zwei Hunde."),
        ("I see 25 dogs.", "Ich sehe fünfundzwanzig Hunde."),
        ("I see three dogs.", "Ich sehe 3 Hunde."),
        ("I see two dogs.", "Ich sehe beide Hunde."),
        ("I see a dozen dogs.", "Ich sehe zwölf Hunde."),
        ("We meet at 3 p.m. today.", "Wir treffen uns heute um 15 Uhr."),
        ("We meet at 10:30 today.", "Wir treffen uns heute um 10.30 Uhr."),
        ("It costs $12.50.", "Es kostet 12,50 Dollar."),
        ("It rose by 3.5%.", "Es stieg um 3,5 Prozent."),
        ("It costs 2.5 billion.", "Es kostet 2,5 Milliarden."),
        ("It was on March 14, 2019.", "Es war am 14.03.2019."),
        ("He came 3rd.", "Er wurde Dritter."),
        ("It was in the 1990s.", "Es war in den 1990er Jahren."),
        ("It was in the mid-1990's.", "Es war Mitte der 90er Jahre."),
        ("It was in the 1980s.", "Es war in den achtziger Jahren."),
        ("It has 1.7m people.", "Es hat 1,7 Millionen Einwohner."),
        ("She lifts 70 kg and 3 cm.", "Sie hebt 70 Kilo und drei Zentimeter."),
        ("We meet at 11:10 a.m. today.", "Wir treffen uns heute um 11 Uhr 10."),
        ("It is -15 outside.", "Draußen sind es minus 15."),
        ("It weighs .5 kg.", "Es wiegt 0,5 kg."),
        ("It has 10k dogs.", "Es hat 10.000 Hunde."),
        ("It costs $2.5M.", "Es kostet 2,5 Millionen Dollar."),
        ("It costs USD 20.", "Es kostet 20 US-Dollar."),
        ("It costs CHF 20.", "Es kostet CHF 20."),
        ("We sleep at 11 pm today.", "Wir schlafen heute um 11 Uhr abends."),
        ("I see three hundred dogs.", "Ich sehe dreihundert Hunde."),
        ("I see two million dogs.", "Ich sehe zwei Millionen Hunde."),
        ("I see two million dogs.", "Ich sehe 2 Millionen Hunde."),
        ("It has five million people.", "Es hat fünf Millionen Einwohner."),
        ("I see two dozen dogs.", "Ich sehe zwei Dutzend Hunde."),
        ("I see hundreds of dogs.", "Ich sehe Hunderte Hunde."),
        ("I see a hundred dogs.", "Ich sehe hundert Hunde."),
        ("She sang of seven seas.", "Sie sang von den „Seven Seas“."),
    ],
)
def test_a_right_conversion_stands(literate, source, written):
    translator = literate(lambda _: written)
    result = translator.ask(source)
    assert (result.text, result.warnings, len(translator.engine.sources)) == (written, [], 1)


@pytest.mark.parametrize(
    ("figure", "wrong", "expected"),
    [
        ("48213", "4881", "48213"),
        ("317", "", "317"),
        ("317", "317 317", "317"),
        ("1,250", "1,250", "1.250"),  # a German reads one and a quarter
        ("$12.50", "€12,50", "$12,50"),
        ("12 kg", "12 km", "12 kg"),
        ("-15", "15", "-15"),
        ("2:1", "1:2", "2:1"),
        ("2.5 billion", "2,5 Billionen", "2,5 Milliarden"),
        ("3 p.m.", "4 Uhr", "15:00"),
        ("AB-1234", "AB-1243", "AB-1234"),
        ("seven", "sechs", "7"),
        ("$.99", "$99", "$0,99"),
        ("10k", "10", "10k"),
        ("2.5bn", "2,5", "2,5 Milliarden"),
        ("$5M", "5M", "$5 Millionen"),
        ("USD 20", "20", "USD 20"),
        ("A$20", "$20", "A$20"),
        ("11 pm", "11", "23:00"),
        ("1e-5", "1 von 5", "1e-5"),
        ("2^10", "2 10", "2^10"),
        ("(555) 010-9999", "555", "(555) 010-9999"),
        ("one hundred and twenty", "viele", "120"),
        ("two million", "zwei", "2 Millionen"),
        ("two dozen", "zwei", "24"),
    ],
)
def test_a_wrong_number_is_translated_again_with_a_stand_in(literate, figure, wrong, expected):
    translator = literate(lambda text: text.replace(figure, wrong))
    result = translator.ask(f"A sign says {figure} near the car.")
    assert (result.text, result.warnings) == (f"A sign says {expected} near the car.", [])


def test_a_number_inside_a_compound_counts_if_the_model_was_looking_at_it(literate, monkeypatch):
    monkeypatch.setattr("workers.translation.target.alignment.Draft.attends", lambda *_: True)
    assert literate(lambda _: "Ein Dreijähriger.").ask("A 3-year-old.").text == "Ein Dreijähriger."


def test_a_number_that_the_model_insists_on_making_up_is_removed_and_flagged(literate):
    result = literate(lambda _: "Ein Hund mit 91 Hüten.").ask("A dog with hats.")
    assert (result.text, result.warnings) == ("Ein Hund mit Hüten.", [NUMBER_WARNING])


@pytest.mark.parametrize("written", ["5 Hunde hat Fünf Hunde.", "5 Hunde hat Hunde fünf.", "5 Hunde hat Hunde 91."])
def test_a_stand_in_that_the_model_repeats_is_not_shown(literate, written):
    assert literate(lambda _: written).ask("He has %d dogs.").text == "%d Hunde hat Hunde."


@given(st.sampled_from(["en", "de", "fr", "es"]), st.integers(3, 999), st.sampled_from([1, 100, 1000, 10**6]))
def test_a_number_in_words_is_read_rightly_or_not_at_all(code, digits, scale):
    numerals = numerals_of(Language.of(code))
    words = RbnfEngine.for_language(code).format_number(digits * scale, ruleset_names=["spellout-numbering"]).text
    read = [set(figure.numbers[0].values) for figure in source_figures(words, numerals, numerals)]
    assert read == [{str(digits * scale)}] or (not read and code != "en")


FIGURES = st.lists(st.integers(101, 999_999).map(str), max_size=3)
OUTPUTS = st.lists(st.sampled_from([*"0123456789", " ", " ", "Hunde", " fünf ", " vier ", ", ", "-"])).map("".join)


@given(FIGURES, OUTPUTS)
def test_whatever_the_model_writes_the_numbers_are_the_sources(literate, figures, output):
    result = literate(lambda _: output).ask(f"A man sells {' apples and '.join(figures)} pears.").text
    assert sorted(re.findall(r"\d+", result)) == sorted(figures)


@pytest.mark.parametrize("engine", ["pytorch", "ctranslate2", "native-int8"])
def test_the_same_holds_for_each_alternative_of_a_real_engine(tmp_path, engine):
    translator = workers.load(untrained_model(tmp_path / "model"), engine=engine)
    [result] = translator.translate_requests([TextRequest("A man sells 317 of 48213 pears.")], translator.decode, 3)
    assert [sorted(re.findall(r"\d+", each.text)) for each in result.candidates] == [["317", "48213"]] * 3


def test_a_percentage_may_be_written_as_in_canada(literate):
    written = "Il y a 75 p. 100 de plus."
    assert literate(lambda _: written, target="fr").ask("There are 75% more.").text == written
