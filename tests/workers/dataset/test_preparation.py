import shutil
from random import Random

import pytest

from tests.toy import dev_pairs, toy_pairs, write_tsv
from tests.trees import toy_trees, write_trees
from workers.base.errors import BadInput
from workers.corpora.synthetic.grammar import sentence
from workers.dataset.corpus_files import check_corpora
from workers.dataset.data_config import DataConfig
from workers.dataset.preparation import prepare
from workers.dataset.prepared import PreparedData


def prepared(tmp_path, train, **keys):
    dev = write_tsv(tmp_path / "dev.tsv", [("seven", "sieben")])
    keys = {"dev": dev, "vocab_size": 320, "augment": False} | keys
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
    data = prepared(tmp_path, files, dev=files, max_length=10, clean={"drop_overlap": False})
    assert decoded(data) == [("one", "eins")]
    assert data.manifest["reports"][0]["dropped"]["too_long"] == 1
    assert long in dev_pairs(data)


def test_a_corpus_with_nothing_left_is_refused(tmp_path):
    with pytest.raises(BadInput, match="1 too_long"):
        prepared(tmp_path, write_tsv(tmp_path / "train.tsv", [("one two three", "eins zwei drei")]), max_length=1)


def test_the_cache_goes_by_content(tmp_path):
    train = write_tsv(tmp_path / "train.tsv", toy_pairs(50))
    first = prepared(tmp_path, train)
    written = (first.folder / "source.ids").stat().st_mtime_ns
    assert prepared(tmp_path, str(shutil.copy(train, tmp_path / "moved.tsv"))).folder == first.folder
    assert (first.folder / "source.ids").stat().st_mtime_ns == written
    for keys in ({"vocab_size": 310}, {"augment": True}, {"clean": {"drop_overlap": False}}):
        assert prepared(tmp_path, train, **keys).folder != first.folder
    write_tsv(tmp_path / "train.tsv", toy_pairs(50, seed=5))
    assert decoded(prepared(tmp_path, train)) == toy_pairs(50, seed=5)


def test_a_file_replaced_while_it_is_read_leaves_no_folder_under_the_old_contents_name(tmp_path):
    train = write_tsv(tmp_path / "train.tsv", toy_pairs(50))
    config = DataConfig(source="en", target="de", train=train, vocab_size=320)
    with pytest.raises(BadInput, match=r"data\.train: .*train\.tsv changed while it was being read"):
        prepare(config, tmp_path / "cache", progress=lambda _: write_tsv(tmp_path / "train.tsv", toy_pairs(60, 1)))
    assert not [path for path in (tmp_path / "cache").iterdir() if path.is_dir()]


def test_a_pair_is_dropped_however_it_spells_a_dev_or_test_sentence(tmp_path):
    dev = write_tsv(tmp_path / "held.tsv", [("It's a fine café.", "Die Straße ist leer."), ("🐈", "🐈!")])
    test = write_tsv(tmp_path / "test.tsv", [("Bir kız", "कल")])
    sources = ["IT'S A FINE CAFÉ", "It ’s  a\xa0ﬁne cafe\u0301 !", "\u200fIt's a fi\xadne café.", "BİR KIZ", "🐈"]
    leaks = [*((source, "anders") for source in sources), ("other", "DIE STRASSE IST LEER")]
    kept = [("It's a fine cafe.", "Die Straße ist leer, oder?"), ("🐕", "काल")]
    data = prepared(tmp_path, write_tsv(tmp_path / "train.tsv", leaks + kept), dev=dev, test=test, vocab_size=400)
    assert decoded(data) == kept
    assert "75% of the pairs are dropped as overlap" in str(data.manifest["reports"][0]["warnings"])


def test_a_dev_set_that_is_the_training_set_is_refused_with_the_way_out(tmp_path):
    train = write_tsv(tmp_path / "train.tsv", toy_pairs(50))
    with pytest.raises(BadInput, match=r"shares a sentence with data\.dev.*drop_overlap=false"):
        check_corpora(DataConfig(source="en", target="de", train=train, dev=train), download=False)
    with pytest.raises(BadInput, match=r"shares a sentence with the dev or test set.*drop_overlap=false"):
        prepared(tmp_path, train, dev=str(shutil.copy(train, tmp_path / "copy.tsv")))


def test_self_training_trees_of_dev_sentences_are_dropped_however_the_parser_divided_them(tmp_path):
    gold = "(S (`` ``) (NNS Mice) ('' '') (VBP do) (RB n't) (-LRB- -LRB-) (JJ co-operate) (-RRB- -RRB-) (. .))"
    parsed = '(S (XX ") (XX Mice) (XX ") (XX don\'t) (XX -LRB-) (XX co) (XX -) (XX operate) (XX -RRB-) (XX .))'
    other = "(S (NP (XX Rain)) (VP (XX fell)) (XX .))"
    confident = write_trees(tmp_path / "own.ptb", [f"(TOP {parsed})", "", f"(TOP {other} {parsed})", f"(TOP {other})"])
    mix = [{"files": str(write_trees(tmp_path / "gold.ptb", toy_trees(30)))}, {"files": str(confident)}]
    dev = str(write_trees(tmp_path / "dev.ptb", [gold]))
    data = prepare(DataConfig(source="en", target="tree", train=mix, dev=dev, vocab_size=340), tmp_path / "cache")
    assert data.corpus_sizes == [30, 1]
    assert data.manifest["reports"][1]["rules"]["overlap"]["lines"] == [1, 3]


def test_a_split_off_dev_set_shares_no_source_with_training(tmp_path):
    data = prepared(tmp_path, write_tsv(tmp_path / "train.tsv", toy_pairs(600)), dev=None)
    dev_sources = {source for source, _ in dev_pairs(data)}
    assert dev_sources
    assert not dev_sources & {source for source, _ in decoded(data)}


@pytest.mark.parametrize(("key", "name"), [("train", "swapped.tsv"), ("dev", "the dev or test set")])
def test_a_set_whose_languages_are_plainly_swapped_is_refused(tmp_path, key, name):
    pairs = [tuple(sentence(Random(seed))) for seed in range(200)]
    sets = {"train": write_tsv(tmp_path / "right.tsv", pairs[:100])}
    sets[key] = write_tsv(tmp_path / "swapped.tsv", [pair[::-1] for pair in pairs[100:]])
    with pytest.raises(BadInput, match=f"{name} are swapped"):
        prepared(tmp_path, **sets)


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
