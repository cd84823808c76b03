import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import workers
from tests.toy import untrained_model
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
        ("It has 1.7m people.", "Es hat 1,7 Millionen Einwohner."),
        ("She lifts 70 kg and 3 cm.", "Sie hebt 70 Kilo und drei Zentimeter."),
        ("We meet at 11:10 a.m. today.", "Wir treffen uns heute um 11 Uhr 10."),
        ("It is -15 outside.", "Draußen sind es minus 15."),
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
    ],
)
def test_a_wrong_number_is_translated_again_with_a_stand_in(literate, figure, wrong, expected):
    translator = literate(lambda text: text.replace(figure, wrong))
    result = translator.ask(f"A sign says {figure} near the car.")
    assert (result.text, result.warnings) == (f"A sign says {expected} near the car.", [])


def test_a_number_inside_a_compound_counts_if_the_model_was_looking_at_it(literate, monkeypatch):
    monkeypatch.setattr("workers.translation.alignment.Draft.attends", lambda *_: True)
    assert literate(lambda _: "Ein Dreijähriger.").ask("A 3-year-old.").text == "Ein Dreijähriger."


def test_a_number_that_the_model_insists_on_making_up_is_removed_and_flagged(literate):
    result = literate(lambda _: "Ein Hund mit 91 Hüten.").ask("A dog with hats.")
    assert (result.text, result.warnings) == ("Ein Hund mit Hüten.", [NUMBER_WARNING])


@pytest.mark.parametrize("written", ["5 Hunde hat Fünf Hunde.", "5 Hunde hat Hunde fünf.", "5 Hunde hat Hunde 91."])
def test_a_stand_in_that_the_model_repeats_is_not_shown(literate, written):
    assert literate(lambda _: written).ask("He has %d dogs.").text == "%d Hunde hat Hunde."


FIGURES = st.lists(st.integers(101, 999_999).map(str), max_size=3)
OUTPUTS = st.lists(st.sampled_from([*"0123456789", " ", " ", "Hunde", " fünf ", " vier ", ", ", "-"])).map("".join)


@given(FIGURES, OUTPUTS)
def test_whatever_the_model_writes_the_numbers_are_the_sources(literate, figures, output):
    result = literate(lambda _: output).ask(f"A man sells {' apples and '.join(figures)} pears.").text
    assert sorted(re.findall(r"\d+", result)) == sorted(figures)


@pytest.mark.parametrize("engine", ["pytorch", "ctranslate2"])
def test_the_same_holds_for_each_alternative_of_a_real_engine(tmp_path, engine):
    translator = workers.load(untrained_model(tmp_path / "model"), engine=engine)
    [result] = translator.translate_requests([TextRequest("A man sells 317 of 48213 pears.")], translator.decode, 3)
    assert [sorted(re.findall(r"\d+", each.text)) for each in result.candidates] == [["317", "48213"]] * 3
