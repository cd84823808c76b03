"""Marked words, figures and commands."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboards.reports import display as formats
from dashboards.reports.contrast import WORD, marked_differences

sentences = st.text(" ab.,犬猫\t", max_size=30)


@given(sentences, sentences)
def test_marking_loses_nothing_and_leaves_the_same_words_on_both_sides(first, second):
    sides = marked_differences(first, second)
    assert ["".join(text for text, _ in side) for side in sides] == [first, second]
    kept = [[word for text, differs in side if not differs for word in WORD.findall(text)] for side in sides]
    assert kept[0] == kept[1]


@pytest.mark.parametrize(
    ("first", "second", "marked"),
    [
        ("Ein Hund läuft.", "Ein kleiner Hund rennt.", [["läuft"], ["kleiner", "rennt"]]),
        ("犬が走る", "猫が走る", [["犬"], ["猫"]]),
        ("Ein Hund.", "Ein Hund.", [[], []]),
    ],
)
def test_only_the_differing_words_are_marked(first, second, marked):
    assert [[text for text, differs in side if differs] for side in marked_differences(first, second)] == marked


@given(st.lists(st.text(list("aä '\"$`;\\\n\x1b\u202e")), max_size=3))
def test_a_command_to_copy_has_exactly_its_arguments_and_no_control_character(arguments):
    line = formats.command(*arguments)
    assert line.isprintable() and list(map(len, shlex.split(line)[1:])) == list(map(len, arguments))


def test_figures_round_into_the_next_unit():
    assert list(map(formats.compact, (950, 999_999, "65123456", None))) == ["950", "1M", "65.1M", "–"]
    assert list(map(formats.duration, (59.4, 3599, 200_000, float("inf")))) == ["59 s", "1 h 0 min", "2 d 7 h", "–"]
