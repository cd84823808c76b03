import os
import pickle
import random
import tempfile
import time
from collections import deque

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.toy import toy_pairs, write_tsv
from workers.base.files import sha256_of
from workers.base.pair import Pair
from workers.corpora import chunks
from workers.corpora.chunks import chunked
from workers.dataset import digests, preparation
from workers.dataset.chunk_encoder import Encoder
from workers.dataset.data_config import DataConfig
from workers.dataset.preparation import fingerprint, prepare
from workers.dataset.spool import Spool, sampled_sentences
from workers.tokenizers.subwords import Tokenizer

TOKENIZER = Tokenizer.learn([side for pair in toy_pairs(200) for side in pair] + ["a  b   c\t d"] * 50, 330)


def chunks_of(pairs):
    return list(chunked((Pair(*pair, line) for line, pair in enumerate(pairs, 1)), lambda window: None))


def by_value(function, items):
    """Works three items ahead, and on copies, as other processes would."""
    ahead = deque()
    for item in items:
        work, copy = pickle.loads(pickle.dumps((function, item)))
        ahead.append(pickle.dumps(work(copy)))
        if len(ahead) > 3:
            yield pickle.loads(ahead.popleft())
    yield from map(pickle.loads, ahead)


@pytest.fixture
def config(tmp_path):
    sources, targets = map(list, zip(*toy_pairs(700), strict=True))
    sources[100:170] = [" \u200b"] * 70
    targets[400:] = [*targets[401:], "eins " * 40]
    files = [tmp_path / "a.en", tmp_path / "a.de"]
    for path, lines in zip(files, (sources, targets), strict=True):
        path.write_text("\n".join(lines), encoding="utf-8")
    mix = [{"files": list(map(str, files))}, {"files": write_tsv(tmp_path / "b.tsv", toy_pairs(90, seed=2))}]
    return DataConfig(
        source="en", target="de", train=mix, vocab_size=330, max_length=9, clean={"drop_duplicates": True}
    )


def test_neither_the_mapper_nor_the_size_of_chunks_changes_a_byte(config, tmp_path, monkeypatch):
    monkeypatch.setattr(preparation, "VOCABULARY_SAMPLE_PAIRS", 150)
    whole = prepare(config, tmp_path / "whole")
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1)
    pieces = prepare(config, tmp_path / "pieces", mapper=by_value)
    assert {path.name: path.read_bytes() for path in pieces.folder.iterdir()} == {
        path.name: path.read_bytes() for path in whole.folder.iterdir()
    }
    report = whole.manifest["reports"][0]
    assert report["misaligned"] and all(report["dropped"][rule] for rule in ("empty", "duplicate", "too_long"))


def test_the_folders_name_is_known_beforehand_and_phases_are_told_only_of_real_work(config, tmp_path):
    name, phases = fingerprint(config, TOKENIZER), []
    abandoned = tmp_path / "cache" / f".{name}.killed.draft"
    abandoned.mkdir(parents=True)
    for _ in range(2):
        assert prepare(config, tmp_path / "cache", TOKENIZER, progress=phases.append).folder.name == name
    assert [phase for phase in phases if ":" not in phase] == [
        "splitting off a dev set",
        "reading the corpus",
        "encoding the corpus",
    ]
    assert name != fingerprint(config)
    assert not abandoned.exists()


TEXT = st.lists(
    st.sampled_from(["one", "zwei", "fün", " ", " ", "  ", "\t", "\r", "\0", "\u2581", "🐈", "\xa0", "Ł", "<s>"])
).map("".join)


@given(st.lists(st.tuples(TEXT, TEXT), min_size=1))
def test_encoding_word_by_word_gives_the_tokenizers_own_ids(pairs):
    [chunk] = chunks_of(pairs)
    encoded = Encoder("de", TOKENIZER.serialized, 10**6, by_word=True)(chunk)
    for (ids, lengths), texts in zip(encoded.sides, zip(*pairs, strict=True), strict=True):
        expected = [TOKENIZER.encode_sentence(text) for text in texts]
        assert ids == b"".join(token.to_bytes(4, "little") for sentence in expected for token in sentence)
        assert lengths.tolist() == list(map(len, expected))


@given(st.integers(1, 300), st.integers(1, 100))
def test_the_vocabularys_sample_is_that_of_a_plain_reservoir(count, size):
    pairs = [(f"s{n}", f"t{n}") for n in range(count)]
    generator, expected = random.Random(0), pairs[:size]
    for seen in range(size, count):
        if (place := generator.randrange(seen + 1)) < size:
            expected[place] = pairs[seen]
    with tempfile.TemporaryFile() as file:
        spool = Spool(file)
        for chunk in chunks_of(pairs[:70]) + chunks_of(pairs[70:]):
            spool.add(chunk)
        assert list(sampled_sentences([spool], size)) == [side for pair in expected for side in pair]


@pytest.fixture
def hashed(tmp_path, monkeypatch):
    """The files that were really read."""
    read = []
    monkeypatch.setenv("TRANSDUCE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(digests, "MIN_REMEMBERED_BYTES", 1)
    monkeypatch.setattr(digests, "sha256_of", lambda path: read.append(path) or sha256_of(path))
    return read


def test_a_large_file_is_hashed_again_only_after_a_change_however_well_hidden(hashed, tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "SETTLED_SECONDS", 0.05)
    path = tmp_path / "corpus"
    path.write_text("one")
    time.sleep(0.1)
    assert digests.remembered_sha256(path) == digests.remembered_sha256(path) == sha256_of(path)
    assert len(hashed) == 1
    before = path.stat()
    path.write_text("two")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    time.sleep(0.1)
    assert digests.remembered_sha256(path) == sha256_of(path)
    [note] = (tmp_path / "home/digests").iterdir()
    note.write_text("[")
    assert digests.remembered_sha256(path) == sha256_of(path)


def test_a_file_that_was_just_written_is_not_remembered(hashed, tmp_path):
    (tmp_path / "corpus").write_text("one")
    assert digests.remembered_sha256(tmp_path / "corpus") == digests.remembered_sha256(tmp_path / "corpus")
    assert len(hashed) == 2
