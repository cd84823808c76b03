"""Prepared data for several directions."""

import pytest

from orchestrator.spec.job import job_from
from tests.toy import write_tsv
from workers.base.directions import Direction
from workers.base.errors import BadInput
from workers.dataset.corpus_files import locate
from workers.dataset.preparation import prepare


def corpus(folder, source, target, count):
    """A sentence names its language and its number."""
    return write_tsv(
        folder / f"{source}-{target}.tsv", [(f"{source} number {n}", f"{target} number {n}") for n in range(count)]
    )


def data_of(**keys):
    return job_from({"data": {"vocab_size": 330, "augment": False} | keys}).data


def test_each_direction_gets_its_pairs_and_a_dev_set_that_none_trains_on(tmp_path):
    entries = [
        {"files": corpus(tmp_path, "en", "de", 400)},
        {"files": corpus(tmp_path, "fr", "en", 60), "source": "fr", "target": "en"},
    ]
    config = data_of(directions=["en-de", "de-en", "en-fr"], train=entries)
    data = prepare(config, tmp_path / "prepared")
    dev = data.held_out("dev", config.wanted[0])
    assert {example.direction for example in dev} == {*config.wanted} and {*data.tokenizer.target_tags} == {
        "de",
        "en",
        "fr",
    }
    assert all((example.source[:2], example.target[:2]) == example.direction for example in dev)
    held_out, first = {frozenset(example[:2]) for example in dev}, 0
    for reading, size in zip(config.readings("train"), data.corpus_sizes, strict=True):
        for index in range(first, first + size):
            pair = [data.tokenizer.decode(side[index]) for side in (data.source, data.target)]
            assert (pair[0][:2], pair[1][:2]) == reading.direction and frozenset(pair) not in held_out
        first += size
    english = {example.source for example in dev if example.direction.source == "en"}
    assert data.corpus_sizes[0] == data.corpus_sizes[1] == 400 - len(english)
    assert 50 < data.corpus_sizes[2] < 60


def test_an_entry_in_the_other_order_is_turned_round(tmp_path):
    entry = [{"files": corpus(tmp_path, "de", "en", 100), "source": "de", "target": "en"}]
    data = prepare(data_of(source="en", target="de", train=entry), tmp_path / "prepared")
    assert data.tokenizer.decode(data.source[0]).startswith("en") and not data.tokenizer.target_tags
    assert all(example.source.startswith("en") for example in data.held_out("dev", Direction("en", "de")))


def test_a_weight_is_shared_among_a_corpuss_directions():
    entries = [{"files": "a.tsv", "weight": 4}, {"files": "b.tsv", "weight": 1, "source": "en", "target": "fr"}]
    assert data_of(directions=["en-de", "de-en", "en-fr"], train=entries).weights == [2, 2, 1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"directions": ["en-de", "en-fr"], "train": "a.tsv"}, "data.train has no corpus for en-fr"),
        ({"directions": ["en-de", "EN-deu"], "train": "a.tsv"}, "twice"),
        ({"directions": ["english"], "train": "a.tsv"}, "data.directions.*not a direction"),
        ({"directions": ["en-de", "en-ja"], "name": "multi30k"}, "has no en-ja pairs"),
        ({"directions": ["en-de", "en-fr"], "name": "multi30k", "dev": "a.tsv"}, "data.dev has no corpus for en-fr"),
        ({"directions": ["en-de"], "train": [{"files": "a.tsv", "source": "en"}]}, "give both"),
        ({"directions": ["en-de"], "train": [{"files": "a.tsv", "source": "en", "target": "fr"}]}, "serves none"),
    ],
)
def test_directions_and_corpora_that_do_not_fit_are_refused(keys, message):
    with pytest.raises(BadInput, match=message):
        data_of(**keys)


def test_each_pair_of_languages_keeps_its_dev_set_as_a_corpus_grows(tmp_path):
    def split(count, earlier):
        other = {"files": corpus(tmp_path, "fr", "en", 400), "source": "fr", "target": "en"}
        config = data_of(directions=["en-de", "fr-en"], train=[{"files": corpus(tmp_path, "en", "de", count)}, other])
        return locate(config).split_off_dev(earlier)

    before = split(400, [])
    assert split(600, [before]).pairs == before.pairs
