import pytest

from workers.corpora.reading import Pair
from workers.corpora.splitting import split_off_dev
from workers.errors import BadInput


def corpus(sources, translations=1):
    texts = [(f"Source {n}", f"target {n} {k}") for k in range(translations) for n in range(sources)]
    return [Pair(*text, line) for line, text in enumerate(texts, 1)]


@pytest.mark.parametrize(("sources", "expected"), [(2, 1), (19, 1), (400, 20), (25_000, 1000)])
def test_the_dev_set_is_a_twentieth_up_to_a_thousand(sources, expected):
    pairs = corpus(sources)
    dev, is_held_out = split_off_dev(lambda: pairs)
    assert len(dev) == expected
    assert list(filter(is_held_out, pairs)) == dev


def test_other_translations_and_spellings_of_a_dev_source_stay_out_of_training():
    pairs = corpus(200, translations=3)
    dev, is_held_out = split_off_dev(lambda: pairs)
    assert (len(dev), sum(map(is_held_out, pairs))) == (10, 30)
    assert is_held_out(Pair(dev[0].source.upper().replace(" ", "  "), "other", 0))


def test_the_choice_does_not_depend_on_order():
    pairs = corpus(3000)
    assert split_off_dev(lambda: pairs)[0] == split_off_dev(lambda: reversed(pairs))[0]


def test_a_dominant_source_and_empty_pairs_are_not_chosen():
    pairs = [Pair("Yes", "Ja", 1)] * 100 + [Pair("Alone", "", 2), Pair("No", "Nein", 3)]
    assert split_off_dev(lambda: pairs)[0] == [Pair("No", "Nein", 3)]


def test_one_source_cannot_be_split():
    with pytest.raises(BadInput, match=r"data\.dev"):
        split_off_dev(lambda: corpus(1, translations=5))
