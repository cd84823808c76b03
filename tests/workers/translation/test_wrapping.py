import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.workers.translation.prose import ENGLISH, GERMAN
from workers.base.language import Language
from workers.translation.requests import TextRequest
from workers.translation.source.hard_wraps import LineGroups

WRAPPED = "A man in a blue shirt is\nriding a bicycle down\nthe street."


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("margin", ["", "    ", "> "])
def test_a_wrapped_sentence_is_read_whole_and_keeps_its_lines(literate, ending, margin):
    translator = literate(lambda _: "Ein Mann in einem blauen Hemd fährt auf der Straße Fahrrad.")
    result = translator.ask("".join(margin + line + ending for line in WRAPPED.split("\n"))).text
    assert translator.engine.sources == [WRAPPED.replace("\n", " ")]
    lines = ["Ein Mann in einem blauen", "Hemd fährt auf der Straße", "Fahrrad."]
    assert result == "".join(margin + line + ending for line in lines)


def test_a_word_that_was_broken_is_read_whole(literate):
    translator = literate()
    translator.ask("In the snow, two chil-\ndren are playing.")
    assert translator.engine.sources == ["In the snow, two children are playing."]


@pytest.mark.parametrize(
    "text",
    [
        "- a man in a blue shirt\n- two children in the snow\n- a dog on the beach",
        "Things to bring along:\n1. a hat for the beach\n2. a shirt for the snow.",
        "A man in a blue shirt\nTwo children in the snow\nA dog runs on the beach.",
        "a man in a blue shirt\ntwo children in the snow\na dog runs on the beach",
        "a man in a blue shirt\ntwo children in the snow\na dog runs on the beach.",
        "Save the current file\nOpen a recent project\nClose all the windows",
        "Ask me tomorrow\nClean your room\nClose your book\nCats catch mice!",
        "Dogs on the Beach\nA dog runs on the beach.",
        "Dear Anna and Maria,\nthe dog runs on the beach.",
        "The dog to play with\tred\nthe car to sit in\tblue.",
        "A man in a blue shirt is\n\nriding a bicycle.",
    ],
)
def test_lists_captions_and_labels_stay_apart(text):
    groups = LineGroups(Language.of("en"))
    lines = text.split("\n")
    assert [group for line in lines for group in groups.add(line)] + groups.flush() == [[line] for line in lines]


def test_a_german_line_that_ends_in_a_pronoun_stays_apart(literate):
    text = "Ich weiß nicht, woher weißt du das\nSprich morgen mit mir"
    assert len(literate(str, "de", "en").plan(TextRequest(text)).segments) == 2


@given(st.permutations(ENGLISH), st.sampled_from([str, str.lower, str.upper]), st.randoms(use_true_random=False))
def test_a_file_of_one_sentence_a_line_is_never_joined(literate, sentences, case, random):
    lines = [case(sentence.rstrip(".") + random.choice(["", "."])) for sentence in sentences]
    assert len(literate().plan(TextRequest("\n".join(lines))).segments) == len(lines)


@given(st.permutations(ENGLISH), st.integers(25, 80), st.sampled_from([*GERMAN[:1], "Wort", ""]))
def test_wrapped_prose_is_translated_by_sentence_with_a_line_out_for_each_line_in(literate, sentences, width, output):
    text, translator = textwrap.fill(" ".join(sentences), width), literate(lambda _: output)
    assert translator.ask(text).text.count("\n") == text.count("\n")
    assert [segment.text for segment in translator.plan(TextRequest(text)).segments] == sentences


def test_a_finished_line_waits_for_nothing():
    groups = LineGroups(Language.of("en"))
    assert [groups.add(line) for line in ("A dog runs on the beach.", "Red car")] == [
        [["A dog runs on the beach."]],
        [["Red car"]],
    ]


def test_without_sentence_splitting_lines_stay_apart(literate):
    translator = literate()
    translator.ask(WRAPPED, split_sentences=False)
    assert len(translator.engine.sources) == 3
