from random import Random

import pytest

from workers.corpora.checks.wrong_language import LanguageCheck
from workers.corpora.reader import Pair
from workers.corpora.synthetic.grammar import sentence

TEXTS = [tuple(sentence(Random(seed))) for seed in range(100)]


def warnings(texts, source="en", target="de"):
    check = LanguageCheck(source, target)
    for line, text in enumerate(texts, 1):
        check.add([Pair(*text, line)])
    return check.conclude()[1]


@pytest.mark.parametrize(("source", "target"), [("en", "de"), ("EN-us", "deu"), ("src", "tgt")])
def test_right_or_unknown_languages_raise_no_alarm(source, target):
    assert warnings(TEXTS, source, target) == []


def test_swapped_sides():
    [warning] = warnings(TEXTS, "de", "en")
    assert "swapped in 100%" in warning


def test_sides_swapped_partway():
    [warning] = warnings(TEXTS * 10 + [text[::-1] for text in TEXTS] * 10)
    assert "swapped" in warning
    assert "near line 10" in warning


def test_a_wrong_language():
    [warning] = warnings(TEXTS, target="fr")
    assert "target side" in warning
    assert "reads as 'de', not 'fr'" in warning


def test_text_decoded_in_the_wrong_encoding():
    [warning] = warnings([(source, target.encode().decode("cp1252")) for source, target in TEXTS])
    assert "--encoding" in warning
