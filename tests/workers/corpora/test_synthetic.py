import hashlib
from random import Random

import pytest

from workers.corpora.catalogue import SPLITS, catalogue_files
from workers.corpora.reader import read_pairs
from workers.corpora.synthetic import corpus, grammar
from workers.corpora.synthetic.lexicon import Noun

DOG, CAT, HORSE = Noun("dog", "Hund", "m"), Noun("cat", "Katze", "f"), Noun("horse", "Pferd", "n")


@pytest.fixture(scope="module")
def splits():
    return {split: list(read_pairs(catalogue_files("synthetic", split, "en", "de"), "en", "de")) for split in SPLITS}


@pytest.mark.parametrize(
    ("determiner", "case", "expected"),
    [
        ("the", "nominative", "der alte Hund, die alte Katze, das alte Pferd"),
        ("the", "accusative", "den alten Hund, die alte Katze, das alte Pferd"),
        ("the", "dative", "dem alten Hund, der alten Katze, dem alten Pferd"),
        ("a", "nominative", "ein alter Hund, eine alte Katze, ein altes Pferd"),
        ("a", "accusative", "einen alten Hund, eine alte Katze, ein altes Pferd"),
        ("my", "dative", "meinem alten Hund, meiner alten Katze, meinem alten Pferd"),
    ],
)
def test_declension(determiner, case, expected):
    phrases = [grammar.noun_phrase(determiner, ("old", "alt"), noun, case) for noun in (DOG, CAT, HORSE)]
    assert ", ".join(phrase.german for phrase in phrases) == expected


def test_word_order():
    clause = grammar.Clause("", "der Hund", "hat", "den Ball", "gefunden")
    assert clause.main() == "der Hund hat den Ball gefunden"
    assert clause.inverted() == "hat der Hund den Ball gefunden"
    assert clause.subordinate() == "der Hund den Ball gefunden hat"


def test_an_english_sentence_has_one_translation():
    random, translations = Random(7), {}
    for english, german in (grammar.sentence(random) for _ in range(8000)):
        assert translations.setdefault(english, german) == german
    assert len(translations) < 8000


@pytest.mark.slow
def test_the_splits_share_no_sentence_and_hold_no_demonstration(splits):
    assert {split: len(pairs) for split, pairs in splits.items()} == {"train": 20_000, "dev": 300, "test": 300}
    sources = {pair.source for pairs in splits.values() for pair in pairs}
    assert len(sources) == 20_600
    assert not sources & set(corpus.DEMONSTRATIONS)
    assert {len(source.split()) for source in sources} == set(range(3, 15))


@pytest.mark.slow
def test_training_shows_every_word_pair_of_the_demonstrations(splits):
    text = "\n".join(f"{pair.source}\n{pair.target}" for pair in splits["train"])
    for sentence in (*corpus.DEMONSTRATIONS, *corpus.DEMONSTRATIONS.values()):
        words = sentence.split()
        assert all(" ".join(words[start : start + 2]) in text for start in range(len(words) - 1))


@pytest.mark.slow
def test_the_text_changes_only_with_the_version(splits):
    digest = hashlib.sha256("".join(pair.source + pair.target for pair in splits["train"]).encode()).hexdigest()
    assert (corpus.VERSION, digest[:12]) == (1, "e6afe49f76bf")
