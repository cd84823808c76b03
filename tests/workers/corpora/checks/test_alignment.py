from itertools import islice
from random import Random

import pytest

from workers.corpora.corpus_config import CleaningRules
from workers.corpora.reader import Pair, read_pairs
from workers.corpora.screen import Screening
from workers.textfiles.lines import read_lines


def report(pairs, target="de"):
    screening = Screening(CleaningRules(), "en", target)
    list(screening.keep(pairs))
    return screening.report()


def misaligned(sources, targets):
    return report(Pair(*texts, n) for n, texts in enumerate(zip(sources, targets, strict=False), 1))["misaligned"]


@pytest.fixture
def sides():
    random = Random(1)
    lengths = [random.lognormvariate(4.3, 0.5) for _ in range(9000)]
    return ["a" * round(n) for n in lengths], ["b" * round(n * random.uniform(0.9, 1.4)) for n in lengths]


def test_an_aligned_corpus_raises_no_alarm(sides):
    assert misaligned(*sides) == []


@pytest.mark.parametrize(("start", "end", "lost"), [(1000, 8500, 1), (300, 450, 1), (2000, 3000, 4)])
def test_a_slip_is_located(sides, start, end, lost):
    sources, targets = sides
    del sources[start : start + lost], targets[end : end + lost]
    [stretch] = misaligned(sources, targets)
    assert stretch["shift"] == lost
    assert abs(stretch["first_line"] - start) <= 10
    assert abs(stretch["last_line"] - end) <= 10


def test_a_header_on_one_side_of_a_small_corpus_is_noticed(sides):
    assert misaligned(["text", *sides[0][:40]], sides[1][:41]) == [{"first_line": 1, "last_line": 41, "shift": -1}]


def test_a_large_slip_is_reported_as_unrelated_sides(sides):
    sources, targets = sides
    del sources[5000:5100]
    stretches = misaligned(sources, targets)
    assert {stretch["shift"] for stretch in stretches} == {None}
    assert len(stretches) == 1
    assert abs(stretches[0]["first_line"] - 5000) <= 64


@pytest.mark.slow
def test_europarl_with_one_line_lost_from_each_side(shared_data, write):
    files = []
    for language, lost in (("en", 20_000), ("fr", 45_000)):
        lines = list(islice(read_lines(shared_data / f"parallel/europarl-2010-2011.en-fr.{language}.gz"), 60_000))
        del lines[lost - 1]
        files.append(write(f"slipped.{language}", "\n".join(lines)))
    found = report(read_pairs(files, "en", "fr"), "fr")
    [stretch], [warning] = found["misaligned"], found["warnings"]
    assert abs(stretch["first_line"] - 20_000) <= 3
    assert abs(stretch["last_line"] - 45_000) <= 3
    assert "1 line below its source" in warning


def test_questions_show_a_slip_where_lengths_cannot():
    marks = Random(2).choices(".?", [4, 1], k=2000)
    sources, targets = [f"same{mark}" for mark in marks], [f"gleich{mark}" for mark in marks]
    del targets[700]
    [stretch] = misaligned(sources, targets)
    assert stretch["shift"] == -1
    assert abs(stretch["first_line"] - 700) <= 10
