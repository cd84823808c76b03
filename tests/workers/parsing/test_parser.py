import math
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

import workers
from model.config import SearchConfig
from tests.trees import untrained_parser
from workers.base.errors import BadInput
from workers.parsing.parses import SPLIT_WARNING
from workers.trees.brackets import tree_of
from workers.trees.tree import escaped
from workers.trees.tree_words import given_words, raw_words

SHAPES = [
    {"guide": "none"},
    {"guide": "next_word"},
    {"attention_window": 2},
    {"positions": "learned", "max_positions": 24},
]


@pytest.fixture(scope="module")
def parsers(tmp_path_factory):
    return [workers.load(untrained_parser(tmp_path_factory.mktemp("p") / "model", **shape), "cpu") for shape in SHAPES]


@given(
    texts=st.lists(st.text("the dog ()\u2581\u00a0\x00🙂.", max_size=14), min_size=1, max_size=3),
    beam=st.integers(1, 5),
    extra_length=st.integers(0, 9),
    shape=st.integers(0, len(SHAPES) - 1),
)
def test_an_untrained_model_writes_only_trees_over_its_words(parsers, texts, beam, extra_length, shape):
    results = parsers[shape].search(texts, SearchConfig(beam=beam, extra_length=extra_length), n_best=beam)
    for text, result in zip(texts, results, strict=True):
        for candidate in result.candidates:
            assert tree_of(str(candidate.tree)).words == tuple(map(escaped, given_words(text)))
            assert math.isfinite(candidate.log_probability)


@pytest.mark.parametrize("shape", range(len(SHAPES)))
def test_the_search_scores_a_tree_as_training_does(parsers, shape):
    parser, texts = parsers[shape], ["the foxy dog", "sings", "the cat sees the dog"]
    for text, result in zip(texts, parser.search(texts, parser.decode, n_best=3), strict=True):
        trees = [str(candidate.tree) for candidate in result.candidates]
        searched = [candidate.log_probability for candidate in result.candidates]
        assert parser.score([text] * 3, trees) == pytest.approx(searched, abs=1e-3)


def test_a_wide_beam_finds_every_tree_within_the_limit(parsers):
    labels = ["NP", "PP", "S", "VP"]
    forms = ["({} (XX the)) (XX dog)", "(XX the) ({} (XX dog))", "({} (XX the) (XX dog))"]
    expected = {"(TOP (XX the) (XX dog))", *(f"(TOP {form.format(label)})" for form, label in product(forms, labels))}
    [result] = parsers[2].search(["the dog"], SearchConfig(beam=64, extra_length=2), n_best=64)
    assert {str(candidate.tree) for candidate in result.candidates} == expected


@pytest.mark.filterwarnings("ignore:text 0")
@pytest.mark.parametrize("tokenized", [False, True])
def test_brackets_in_a_sentence_read_back_as_its_words(parsers, tokenized):
    tree = tree_of(parsers[2].translate("Call f(x) ( twice ) :)", tokenized=tokenized))
    assert tree.words == ("Call", "f-LRB-x-RRB-", "-LRB-", "twice", "-RRB-", ":-RRB-")


def test_a_very_long_sentence_is_parsed_in_parts_and_says_so(parsers):
    words = ["dog"] * 600 + ["x" * 2000]
    [result] = parsers[1].search([" ".join(words)], SearchConfig(beam=1, extra_length=4))
    assert list(tree_of(result.text).words) == words
    assert SPLIT_WARNING in result.warnings


def test_a_tree_over_other_words_is_not_scored(parsers):
    with pytest.raises(BadInput, match="Tree 1 is not over the words"):
        parsers[0].score("the dog", "(NP (DT the) (NN cat))")


@pytest.mark.parametrize(
    ("raw", "divided"),
    [
        ("Dr. Li said, \"It isn't John's.\"", "Dr. Li said , \" It is n't John 's . \""),
        ("Costs rose 3.5% (to $1,200)...", "Costs rose 3.5 % ( to $ 1,200 ) ..."),
        ("See https://a-b.org/c, e.g. poly(A).", "See https://a-b.org/c , e.g. poly(A) ."),
        ("A well-known fact—really?", "A well - known fact — really ?"),
        ("`` It 's -LRB- so -RRB- in the U.S. . ''", "`` It 's -LRB- so -RRB- in the U.S. . ''"),
    ],
)
def test_raw_text_is_divided_as_a_treebank_is(raw, divided):
    assert raw_words(raw, splits_hyphens=True) == divided.split()
    assert raw_words("well-known", splits_hyphens=False) == ["well-known"]


@given(st.text("ab1 .,-()'\"`n$:/", max_size=20), st.booleans())
def test_dividing_keeps_every_character(text, splits_hyphens):
    words = raw_words(text, splits_hyphens)
    assert all(words)
    assert "".join(words) == "".join(text.split())
