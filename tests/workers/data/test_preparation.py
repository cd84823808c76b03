import shutil

import pytest

from tests.toy import toy_pairs, write_tsv
from workers.data.config import DataConfig
from workers.data.preparation import prepare
from workers.data.prepared import PreparedData
from workers.errors import BadInput


def prepared(tmp_path, train, **keys):
    keys = {"dev": write_tsv(tmp_path / "dev.tsv", toy_pairs(5, seed=1)), "vocab_size": 320} | keys
    return prepare(DataConfig(source="en", target="de", train=train, **keys), tmp_path / "cache")


def decoded(data):
    sides = [[data.tokenizer.decode(side[i]) for i in range(len(side.lengths))] for side in (data.source, data.target)]
    return list(zip(*sides, strict=True))


def aligned(tmp_path, source, target):
    (tmp_path / "a.en").write_bytes(source.encode())
    (tmp_path / "a.de").write_bytes(target.encode())
    return str(tmp_path / "a.en"), str(tmp_path / "a.de")


def test_pairs_are_stored_whole_and_in_order(tmp_path):
    pairs = [*toy_pairs(50), ("Łódź 🐈", "two  spaces")]
    data = prepared(tmp_path, write_tsv(tmp_path / "train.tsv", pairs))
    assert decoded(data) == pairs
    assert data.source[0][-1] == data.target[0][-1] == data.tokenizer.end_id


def test_stray_separators_and_blank_lines_shift_nothing(tmp_path):
    data = prepared(tmp_path, aligned(tmp_path, "a\rb\nc\n\nred\u2028car\nd\n", "A\nC\nlost\nrot\nD\rE\n"))
    assert decoded(data) == [("a\rb", "A"), ("c", "C"), ("red\u2028car", "rot"), ("d", "D\rE")]
    assert data.manifest["reports"][0]["dropped"]["empty"] == 1


def test_unequal_files_are_refused_with_both_counts_and_leave_no_cache(tmp_path):
    with pytest.raises(BadInput, match=r"(?s)200.*150"):
        prepared(tmp_path, aligned(tmp_path, "one\n" * 200, "eins\n" * 150))
    assert not [path for path in (tmp_path / "cache").iterdir() if path.is_dir()]


def test_long_pairs_are_dropped_from_training_only(tmp_path):
    long = ("one " * 30 + "two", "eins")
    files = write_tsv(tmp_path / "both.tsv", [("one", "eins"), long])
    data = prepared(tmp_path, files, dev=files, max_length=10)
    assert decoded(data) == [("one", "eins")]
    assert data.manifest["reports"][0]["dropped"]["too_long"] == 1
    assert long in data.held_out("dev")


def test_a_corpus_with_nothing_left_is_refused(tmp_path):
    with pytest.raises(BadInput, match="1 too_long"):
        prepared(tmp_path, write_tsv(tmp_path / "train.tsv", [("one two three", "eins zwei drei")]), max_length=1)


def test_the_cache_goes_by_content(tmp_path):
    train = write_tsv(tmp_path / "train.tsv", toy_pairs(50))
    first = prepared(tmp_path, train)
    written = (first.folder / "source.ids").stat().st_mtime_ns
    assert prepared(tmp_path, str(shutil.copy(train, tmp_path / "moved.tsv"))).folder == first.folder
    assert (first.folder / "source.ids").stat().st_mtime_ns == written
    assert prepared(tmp_path, train, vocab_size=310).folder != first.folder
    write_tsv(tmp_path / "train.tsv", toy_pairs(50, seed=5))
    assert decoded(prepared(tmp_path, train)) == toy_pairs(50, seed=5)


def test_a_split_off_dev_set_shares_no_source_with_training(tmp_path):
    data = prepared(tmp_path, write_tsv(tmp_path / "train.tsv", toy_pairs(600)), dev=None)
    dev_sources = {source for source, _ in data.held_out("dev")}
    assert dev_sources
    assert not dev_sources & {source for source, _ in decoded(data)}


def test_a_mix_keeps_its_corpora_apart_each_with_its_own_options(tmp_path):
    swapped = write_tsv(tmp_path / "b.tsv", [("zwei", "two")] * 3)
    mix = [{"files": write_tsv(tmp_path / "a.tsv", toy_pairs(20))}, {"files": swapped, "columns": [2, 1]}]
    data = prepared(tmp_path, mix)
    assert data.corpus_sizes == [20, 3]
    assert decoded(data)[20:] == [("two", "zwei")] * 3


def test_a_truncated_cache_is_noticed(tmp_path):
    folder = prepared(tmp_path, write_tsv(tmp_path / "train.tsv", toy_pairs(50))).folder
    (folder / "target.ids").write_bytes(b"\0" * 8)
    with pytest.raises(BadInput, match="damaged"):
        PreparedData(folder)
