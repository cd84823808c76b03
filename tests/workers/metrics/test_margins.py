import random

import pytest

from tests.toy import toy_pairs
from workers.metrics.margins import finding, margins
from workers.metrics.text_scorer import TextScorer
from workers.tasks import task_of


def garbled(references, errors, generator):
    return [" ".join("null" if generator.random() < errors else w for w in line.split()) for line in references]


def found(candidate, champion, references, target="de"):
    return finding(margins(candidate, champion, task_of(target).scorer(references, target)), len(references))


@pytest.mark.slow
@pytest.mark.parametrize("sentences", [3, 12, 30])
def test_luck_seldom_carries_a_worse_model_through_a_small_test_set(sentences):
    generator, passed = random.Random(0), 0
    for seed in range(10):
        references = [target for _, target in toy_pairs(sentences, seed)]
        passed += found(*(garbled(references, rate, generator) for rate in (0.25, 0.2)), references) == "passed"
    assert passed <= (sentences >= 10)


def test_an_equal_model_passes_and_one_wrong_word_more_does_not():
    references = [target for _, target in toy_pairs(200)]
    outputs = garbled(references[:-1], 0.2, random.Random(0))
    champion = [*outputs, references[-1]]
    assert found(champion, champion, references) == "passed"
    assert found([*outputs, f"{references[-1]} null"], champion, references) == "worse"


def test_chrf_tells_models_apart_on_labels_too_short_for_bleu():
    references = [" ".join(target.split()[:2]) for _, target in toy_pairs(40)]
    junk = ["null"] * len(references)
    assert [margin.champion for margin in margins(junk, references, TextScorer(references, "de"))] == [0, 100]
    assert (found(junk, references, references), found(references, junk, references)) == ("worse", "passed")


def test_parsers_are_judged_by_f1():
    right, flat = ["(TOP (S (NP (DT a) (NN dog)) (VP (VBZ runs))))"] * 10, ["(TOP (S (DT a) (NN dog) (VBZ runs)))"] * 10
    assert (found(flat, right, right, "tree"), found(right, flat, right, "tree")) == ("worse", "passed")
