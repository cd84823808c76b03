import gzip
from collections import Counter

import pytest
from hypothesis import given

from model.search import tree_symbols as symbols
from orchestrator.spec.job import job_from
from tests.trees import FORESTS, parsing_job, toy_vocabulary, write_trees, written
from workers.base.errors import BadInput
from workers.corpora.treebanks import read_tree_pairs, resolve_treebank
from workers.dataset.preparation import prepare
from workers.tokenizers.tree_vocabulary import TreeVocabulary
from workers.trees.brackets import mended_tree, tree_of

RAIN = "(TOP (S (NP (NN Rain)) (VP (VBD fell)) (. .)))"


def read(*paths, skipped=None):
    return list(
        read_tree_pairs(resolve_treebank(list(map(str, paths))), None, Counter() if skipped is None else skipped)
    )


@pytest.fixture(scope="module")
def vocabulary(tmp_path_factory):
    return toy_vocabulary(tmp_path_factory.mktemp("vocabulary"))


@pytest.mark.parametrize(
    "text",
    [
        "(S (NP (NN Rain)) (VP (VBD fell)) (. .))",
        "( (S (NP-SBJ-1 (NN Rain)) (VP=2 (VBD fell) (S (NP (-NONE- *-1)))) (. .)) )",
        "\ufeff(ROOT\r\n  (S\r\n\t(NP (NN Rain))\r\n\r\n (VP (VBD fell))\r\n(. .)))\r\n",
        "*x* Copyright (C) 1990 *x*\n((TOP(S(NP(NN Rain))(VP(VBD fell))(. .))))",
    ],
)
def test_every_layout_reads_as_the_same_tree(tmp_path, text):
    [pair] = read(write_trees(tmp_path / "trees", [text]))
    assert pair[:2] == ("Rain fell .", RAIN)


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        ("(S (NP (NN Rain))", "line 2: the tree that begins here is never closed"),
        ("(S (NN Rain)))", "line 2: '\\)' stands outside any tree"),
        ("(S (NP the rain))", "line 2: .* 'the' has no tag"),
        ("(S (NP) (NN Rain))", r"line 2: .* \(NP\) is empty"),
        ("( (S (NN a)\n( (S (NN b)) )))", "line 2: .* another tree begins inside it"),
        ("Rain fell .", "line 2: 'Rain' stands outside"),
        ("(S " * 60_000, "line 2: .* limit of 100,000"),
    ],
    ids=range(7),
)
def test_a_broken_tree_is_named_by_file_and_line(tmp_path, broken, message):
    with pytest.raises(BadInput, match=f"bad.mrg, {message}"):
        read(write_trees(tmp_path / "bad.mrg", [RAIN, broken, RAIN]))


def test_a_folder_is_its_tree_files_in_order(tmp_path):
    write_trees(tmp_path / "02" / "b.MRG", ["(S (NN two)) (S (-NONE- *)) (S (NN three))"])
    write_trees(tmp_path / "02" / "MERGE.LOG", ["not a tree"])
    write_trees(tmp_path / "02" / "._b.mrg", ["not a tree"])
    (tmp_path / "01.mrg.gz").write_bytes(gzip.compress(b"(S (NN one))"))
    skipped = Counter()
    assert [pair.source for pair in read(tmp_path, skipped=skipped)] == ["one", "two", "three"]
    assert skipped == {"only_empty_elements": 1}


def test_wsj_has_the_standard_split(tmp_path, monkeypatch):
    with pytest.raises(BadInput, match="licence"):
        read("wsj:train")
    monkeypatch.setenv("TRANSDUCE_DATA_MIRROR", str(tmp_path))
    for section in range(25):
        write_trees(tmp_path / f"treebank/wsj/{section:02}/wsj_{section:02}01.mrg", [f"( (NP (CD {section})) )"])
    sections = {split: [int(pair.source) for pair in read(f"wsj:{split}")] for split in ("train", "dev", "test")}
    assert sections == {"train": list(range(2, 22)), "dev": [22], "test": [23]}


@pytest.mark.parametrize(("name", "trees", "words"), [("craft", 2780, 67_652), ("gum-ccby", 304, 7323)])
def test_real_treebanks_have_their_published_sizes(shared_data, name, trees, words):
    pairs = read(shared_data / "treebank" / name / "dev.ptb.gz")
    assert (len(pairs), sum(len(pair.source.split(" ")) for pair in pairs)) == (trees, words)


def test_linearisation_is_vinyals(vocabulary):
    pieces = map(vocabulary.tokenizer.piece, vocabulary.tree_ids(tree_of(RAIN)))
    expected = "<open S><open NP><any word><close NP><open VP><any word><close VP><any word><close S></s>"
    assert "".join(pieces) == expected
    assert (vocabulary.tokenizer.piece(symbols.WORD), vocabulary.tokenizer.end_id) == ("<any word>", symbols.END)
    assert vocabulary.tokenizer.piece(symbols.FIRST_BRACKET) == "<open NP>"


@given(forest=FORESTS)
def test_brackets_and_symbols_round_trip(vocabulary, forest):
    tree = tree_of(written(forest))
    ids = vocabulary.tree_ids(tree)[:-1]
    assert len(ids) == len(tree.words) + 2 * len(tree.phrases)
    assert str(vocabulary.tree(tree.words, ids)) == written(forest)
    assert sum(vocabulary.begins_word[token] for token in vocabulary.sentence_ids(tree.words)) == len(tree.words)


@given(forest=FORESTS)
def test_any_cut_of_a_tree_mends_to_a_tree(forest):
    text = written(forest)
    for cut in (text[: len(text) // 2], text[len(text) // 2 :]):
        tree, _ = mended_tree(cut)
        assert tree_of(str(tree)) == tree


def test_prepared_trees_decode_to_the_treebank(tmp_path):
    job = job_from(parsing_job(tmp_path))
    data = prepare(job.data, tmp_path / "prepared")
    vocabulary, pairs = TreeVocabulary(data.tokenizer), read(tmp_path / "trees")
    assert data.corpus_sizes == [400]
    for index in (0, 399):
        words = data.tokenizer.decode(data.source[index]).split()
        assert vocabulary.tree(words, data.target[index][:-1]).phrases == tree_of(pairs[index].target).phrases
    write_trees(tmp_path / "trees" / "03.mrg", ["(FRAG (NN new))"])
    with pytest.raises(BadInput, match="no label 'FRAG'"):
        prepare(job.data, tmp_path / "prepared", data.tokenizer)
