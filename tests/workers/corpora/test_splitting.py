import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workers.base.errors import BadInput
from workers.corpora import dev_split as splitting
from workers.corpora.dev_split import DevSplit, split_off_dev
from workers.corpora.reader import Pair


def corpus(sources, translations=1, name="Source"):
    texts = [(f"{name} {n}", f"target {n} {k}") for k in range(translations) for n in range(sources)]
    return [Pair(*text, line) for line, text in enumerate(texts, 1)]


def sources_of(pairs):
    return {pair.source for pair in pairs}


@pytest.mark.parametrize(("sources", "expected"), [(2, 1), (19, 1), (400, 20), (25_000, 1000)])
def test_the_dev_set_is_a_twentieth_up_to_a_thousand(sources, expected):
    pairs = corpus(sources)
    split = split_off_dev(pairs)
    assert len(split.pairs) == expected
    assert list(filter(split.takes, pairs)) == split.pairs


def test_the_choice_is_that_of_the_first_release():
    assert [pair.line for pair in split_off_dev(corpus(100)).pairs] == [6, 8, 60, 65, 76]


def test_other_translations_and_spellings_of_a_dev_source_stay_out_of_training():
    pairs = corpus(200, translations=3)
    split = split_off_dev(pairs)
    assert (len(split.pairs), sum(map(split.takes, pairs))) == (10, 30)
    assert split.takes(Pair(split.pairs[0].source.upper().replace(" ", "  "), "other", 0))


def test_the_choice_does_not_depend_on_order():
    pairs = corpus(3000)
    assert split_off_dev(pairs) == split_off_dev(reversed(pairs))


def test_a_dominant_source_and_empty_pairs_are_not_chosen():
    pairs = [Pair("Yes", "Ja", 1)] * 100 + [Pair("Alone", "", 2), Pair("No", "Nein", 3)]
    assert split_off_dev(pairs).pairs == [Pair("No", "Nein", 3)]


def test_one_source_cannot_be_split():
    with pytest.raises(BadInput, match=r"data\.dev"):
        split_off_dev(corpus(1, translations=5))


@settings(max_examples=25)
@given(st.lists(st.integers(20, 3000), min_size=2, max_size=4), st.integers(0, 99))
def test_as_a_corpus_grows_no_model_trains_on_any_others_dev_set(sizes, seed):
    whole, splits, trained_on = corpus(max(sizes), name=f"Source {seed}"), [], set()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitting, "DEV_PAIRS", 30)
        for size in sorted(sizes):
            pairs = random.Random(seed).sample(whole[:size], size)
            split = split_off_dev(pairs, splits)
            assert all(sources_of(earlier.pairs) <= sources_of(split.pairs) for earlier in splits)
            assert not sources_of(split.pairs) & trained_on
            trained_on |= sources_of(pairs) - sources_of(split.pairs)
            splits.insert(0, split)


@pytest.mark.parametrize(("before", "after"), [(400, 440), (400, 800), (6000, 6600), (6000, 12_000)])
def test_a_corpus_that_doubles_has_the_very_same_dev_set(monkeypatch, before, after):
    monkeypatch.setattr(splitting, "DEV_PAIRS", 100)
    first = split_off_dev(corpus(before))
    assert split_off_dev(corpus(after), [first]).pairs == first.pairs != split_off_dev(corpus(after)).pairs


def test_a_grown_dev_set_has_its_share_of_the_new_text_up_to_a_limit(monkeypatch):
    monkeypatch.setattr(splitting, "DEV_PAIRS", 100)
    old, new = corpus(2000), corpus(18_000, name="New")
    first = split_off_dev(old)
    grown = split_off_dev(new + old, [first])
    assert sources_of(grown.pairs) == sources_of(first.pairs) | sources_of(split_off_dev(new + old).pairs)
    assert grown.inherited == 100
    monkeypatch.setattr(splitting, "MAX_GROWN_DEV_PAIRS", 150)
    assert len(split_off_dev(new + old, [first]).pairs) == 150


def test_a_trial_on_a_sample_or_on_another_corpus_is_not_taken_for_the_predecessor(monkeypatch):
    monkeypatch.setattr(splitting, "DEV_PAIRS", 30)
    pairs = corpus(3300)
    whole, sample, other = (split_off_dev(part) for part in (pairs[:3000], pairs[:500], corpus(500, name="Other")))
    assert split_off_dev(pairs, [other, sample, whole]) == split_off_dev(pairs, [whole])
    assert split_off_dev(pairs, [other, DevSplit(pairs[:1000])]) == split_off_dev(pairs)


def test_a_corrected_translation_reaches_the_dev_set():
    first = split_off_dev(corpus(100))
    corrected = [pair._replace(target="better") for pair in corpus(100)]
    assert split_off_dev(corrected, [first]).pairs == [pair._replace(target="better") for pair in first.pairs]
