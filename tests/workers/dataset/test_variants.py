import io

import pytest
import sentencepiece
from hypothesis import given
from hypothesis import strategies as st

from tests.toy import toy_pairs, write_tsv
from workers.corpora.held_out import wording
from workers.dataset.augmentation import in_capitals, in_title_case, without_stops
from workers.dataset.data_config import DataConfig
from workers.dataset.preparation import prepare
from workers.text.protected import protected_texts
from workers.tokenizers.subwords import Tokenizer

SENTENCES = [(f"{source} {n}.", f"{target} {n}.") for n, (source, target) in enumerate(toy_pairs(2000))]


def stored(tmp_path, pairs, dev=(("seven", "sieben"),), tokenizer=None, **keys):
    files = {"train": write_tsv(tmp_path / "train.tsv", pairs), "dev": write_tsv(tmp_path / "dev.tsv", dev)}
    data = prepare(DataConfig(source="en", target="de", vocab_size=400, **files, **keys), tmp_path, tokenizer)
    sides = [[data.tokenizer.decode(side[i]) for i in range(len(side.lengths))] for side in (data.source, data.target)]
    return data, list(zip(*sides, strict=True))


def test_every_pair_stays_and_the_recipes_shares_are_added_with_letters_that_the_vocabulary_has(tmp_path):
    data, pairs = stored(tmp_path, SENTENCES)
    own = set(SENTENCES)
    assert [pair for pair in pairs if pair in own] == SENTENCES
    variants = [pair for pair in pairs if pair not in own]
    kinds = {
        0.2: [pair for pair in variants if "." not in pair[0] + pair[1]],
        0.07: [pair for pair in variants if pair[0].isupper() and pair[1].isupper()],
        0.05: [pair for pair in variants if pair[0].istitle() and pair[1].islower()],
    }
    assert all(len(found) / len(SENTENCES) == pytest.approx(share, rel=0.2) for share, found in kinds.items())
    assert set().union(*kinds.values()) == set(variants)
    assert set("FÜNF") <= data.tokenizer.text_pieces.keys()
    assert data.manifest["reports"][0]["kept"] == len(SENTENCES)


@pytest.mark.parametrize("drop_overlap", [True, False])
def test_no_variant_is_a_dev_sentence(tmp_path, drop_overlap):
    dev = [(source.upper()[:-1], target.upper()[:-1]) for source, target in SENTENCES[:200]]
    _, pairs = stored(tmp_path, SENTENCES[:300], dev, clean={"drop_overlap": drop_overlap})
    held_out = {source.lower() for source, _ in dev}
    leaks = [pair for pair in pairs if pair[0].lower().rstrip(".") in held_out]
    assert leaks == ([] if drop_overlap else SENTENCES[:200])


def test_a_variant_that_is_too_long_or_cannot_be_spelled_is_left_out_quietly(tmp_path):
    sides, output = [side for pair in SENTENCES[:300] for side in pair], io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sides), model_writer=output, vocab_size=60, model_type="bpe", minloglevel=2
    )
    for tokenizer in (Tokenizer(output.getvalue()), Tokenizer.learn(sides, 330)):
        longest = max(len(tokenizer.encode(side)) for side in sides)
        data, pairs = stored(tmp_path, SENTENCES[:300], tokenizer=tokenizer, max_length=longest)
        assert len(pairs) > data.manifest["reports"][0]["kept"] == 300
        assert max(data.source.lengths) <= longest + 1
        assert "⁇" not in str(pairs)


@pytest.mark.parametrize(
    ("languages", "pair", "expected"),
    [
        ("en de", ("A 4-year-old's street.", "Die „Straße“."), ("A 4-YEAR-OLD'S STREET.", "DIE „STRASSE“.")),
        ("en tr", ("it is warm", "bir ılık"), ("IT IS WARM", "BİR ILIK")),
        ("el ru", ("Καλή μέρα", "Добрый день"), ("ΚΑΛΗ ΜΕΡΑ", "ДОБРЫЙ ДЕНЬ")),
        ("en zh", ("I like tea", "我喜欢 tea"), ("I LIKE TEA", "我喜欢 tea")),
        ("en ka", ("hello", "გამარჯობა"), ("HELLO", "გამარჯობა")),
        ("zh en", ("我喜欢 tea", "I like tea"), None),
        ("ar en", ("مرحبا", "hello"), None),
        ("en de", ("OK", "Gut"), None),
        ("en de", ("%s", "Datei %s"), None),
    ],
)
def test_capitals_follow_the_script_and_the_language(languages, pair, expected):
    assert in_capitals(*pair, languages.split()) == (expected or pair)


CODE = [
    *("%s", "%(name)s", "%1$d", "{name}", "{{ user }}", "${home}", "{n, plural, other {#}}", '<a href="x y">', "</b>"),
    *("https://example.com/a", "me@example.org", "example.com", "@handle", "#tag", "/usr/bin", "C:\\temp", "a.txt"),
    *("&nbsp;", "\\n", "--force", "-v", "snake_case", "iPhone", "`ls -l`", "5µm", "µm", "10px", "🐈"),
]


@given(st.lists(st.sampled_from([*CODE, "word", "größe", "(so)", "well-known,"])))
def test_only_words_change_case(parts):
    text = " ".join(["see", *parts])
    capitals = " ".join(part if part in CODE else part.upper() for part in ["see", *parts])
    assert in_capitals(text, text, ("en", "de")) == (capitals, capitals)
    title, target = in_title_case(text, text, ("en", "de"))
    assert (target, wording(title), protected_texts(title)) == (text, wording(text), protected_texts(text))
    assert title.startswith("See") and all(part in title for part in parts if part in CODE)


def test_title_case_keeps_acronyms_and_apostrophes():
    assert in_title_case("it's NASA's \"new\" ship", "x", ("en", "de")) == ("It's NASA's \"New\" Ship", "x")


@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        (("Go.", "Geh."), ("Go", "Geh")),
        (("Go .", "走。"), ("Go", "走")),
        (("जाओ।", "ไป"), ("जाओ", "ไป")),
        (("Vieni?", "Are you coming?"), None),
        (("Go.", "Geh!"), None),
        (("Go", "Geh."), None),
        (("Open...", "Öffnen..."), None),
        (("In the U.S.", "In den USA."), None),
        ((".", "."), None),
    ],
)
def test_a_full_stop_goes_from_both_sides_or_from_neither(pair, expected):
    assert without_stops(*pair) == (expected or pair)
