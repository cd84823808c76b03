import pytest
from hypothesis import given
from hypothesis import strategies as st

from workers.base.language import Language
from workers.text.sentences import sentence_spans
from workers.translation.results import SHORT_WARNING, SPLIT_WARNING


@pytest.mark.parametrize(
    ("language", "marked"),
    [
        ("en", "A dog runs.|Dr. Lee reads.|Two girls sing."),
        ("en", "Mr. J. K. Smith of the U.S. pays $3.50, e.g. for No. 5.|Really?|Yes!"),
        ("en", 'He said: "It rains.|We stay."|(It did.|They did.)|"Why?" she asked.'),
        ("en", "It's the dogs' bowl.|Open System.IO in Node.js now."),
        ("de", "Das ist z. B. am 3. Mai bzw. ca. 5 Uhr.|Prof. Dr. Müller wohnt in der Hauptstr. 5, d.h. hier."),
        ("de-AT", "Hunde bzw. Katzen.|„Hallo!“, sagt er.|„Es regnet.|Wir bleiben.“|Gut."),
        ("fr", "M. Dupont et Mme. Durand sont nés av. J.-C. à Lyon.|Ça va ?|« Bonjour. »|Il part."),
        ("zh", "你好。|他说：“我很好！”|谢谢"),
        ("en", "A girl says no.|She sees a piece of art.|A boy is ill.|He wears the letter A.|Two dogs run."),
        ("en", "He lives in the U.S.|We leave at 5 p.m.|She wears the number 7.|A man holds approx. ten balloons."),
        ("en", "It rains…|A woman reads...|A dog runs.|a cat sleeps."),
        ("de", "Sie kam am 17. Juni an.|Es war ihr 3. Versuch.|Er zählt bis 17.|Dann geht er."),
        ("deu", "Hunde bzw. Katzen.|Gut."),
        ("unheard-of", "One ends.|Two ends."),
    ],
)
def test_sentences_end_where_a_reader_ends_them(language, marked):
    text = marked.replace("|", "" if language == "zh" else " ")
    assert [text[start:end] for start, end in sentence_spans(text, Language.of(language))] == marked.split("|")


@pytest.mark.parametrize("unit", ["好。", "«", ". ", "a", '"a." ', "1. ", "A dog runs. ", "(", " ", "?!"])
def test_no_character_of_a_long_repetitive_line_is_lost(unit):
    text = unit * (20_000 // len(unit))
    sentences = [text[start:end] for start, end in sentence_spans(text, Language.of("en"))]
    assert "".join(sentences).replace(" ", "") == text.replace(" ", "")
    assert unit not in ("好。", "A dog runs. ") or set(sentences) == {unit.strip()}


@pytest.mark.parametrize(
    "text", ["A dog runs on the beach.A woman reads.", "A dog runs on the beach 😀 A woman reads 😀"]
)
def test_a_sentence_ends_at_an_emoji_or_at_a_stop_without_its_space(literate, text):
    translator = literate()
    assert translator.ask(text).text.replace(" ", "") == text.replace(" ", "")
    assert [source.rstrip(".") for source in translator.engine.sources] == ["A dog runs on the beach", "A woman reads"]


def test_a_doubtful_split_that_loses_half_is_flagged(literate):
    result = literate(lambda _: "Ein Hund rennt.").ask("A dog runs to Mr. Two children are playing in the snow.")
    assert result.text.count("Hund") == 2 or result.warnings == [SHORT_WARNING]


SENTENCES = st.sampled_from(["A dog runs.", "Dr. Lee reads!", "Who sings?"])
GAPS = st.lists(st.sampled_from([" ", "  ", "\t", "\n", "\r\n", "\r", "\u2028", "\xa0", "\n \n", "\f"]), min_size=1)


@given(st.lists(st.tuples(GAPS.map("".join), SENTENCES), min_size=1), GAPS.map("".join))
def test_sentences_go_one_by_one_and_come_back_between_the_same_white_space(scripted, parts, ending):
    translator, text = scripted(), "".join(gap + sentence for gap, sentence in parts) + ending
    assert translator.ask(text).text == text.upper()
    assert translator.engine.sources == [sentence for _, sentence in parts]


def test_splitting_can_be_turned_off_and_test_sets_are_never_split(scripted):
    translator, line = scripted(), "A dog runs.\tSend {it}."
    translator.ask(line, split_sentences=False)
    translator.search([line], translator.decode)
    assert [source.count(".") for source in translator.engine.sources] == [2, 2]
    assert translator.engine.sources[1] == line


def test_bullets_numbers_and_rules_are_copied(scripted):
    translator = scripted(lambda _: "Wort")
    assert translator.ask("one\t3.50\t2024-01-31\n(12%)").text == "Wort\t3.50\t2024-01-31\n(12%)"
    assert translator.ask("  - one\n2. Two\n-----\n3) go\n{a}: %s").text == "  - Wort\n2. Wort\n-----\n3) Wort\n{a}: %s"


def test_a_space_is_put_between_sentences_that_had_none_if_the_target_needs_it(scripted):
    assert scripted(lambda _: "Hello.", "zh").ask("你好。你好。").text == "Hello. Hello."
    assert scripted(lambda _: "はい。", "zh").ask("你好。你好。").text == "はい。はい。"


def test_the_model_reads_a_no_break_space_that_it_does_not_know_as_a_space(scripted):
    assert scripted(str).ask("A\xa0dog\u202fruns\xa0!\nA\xa0{a}\xa0runs").text == "A dog runs !\nA {a} runs"


def test_the_model_cannot_add_a_line(scripted):
    assert scripted(lambda _: "a\u2028b\nc").ask("one\n{two} six").text.splitlines()[0] == "a b c"


@pytest.mark.parametrize("text", ["two six, " * 1500 + "end", "é" * 3000])
def test_an_over_long_sentence_is_translated_whole_in_parts_and_flagged(scripted, text):
    translator = scripted()
    result = translator.ask(text)
    assert result.text.replace(" ", "") == text.upper().replace(" ", "")
    assert result.warnings == [SPLIT_WARNING]
    assert all(len(translator.tokenizer.encode(source)) <= 512 for source in translator.engine.sources)
    assert all(source.endswith((",", "end", "é")) for source in translator.engine.sources)


def test_a_translation_that_stops_far_too_early_is_flagged(scripted):
    assert scripted(lambda _: "eins").ask("one two " * 30).warnings == [SHORT_WARNING]
