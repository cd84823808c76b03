import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.toy import toy_pairs
from workers.base.errors import BadInput
from workers.tokenizers.stored import read_tokenizer
from workers.tokenizers.subwords import Tokenizer

TEXT = [side for pair in toy_pairs(200) for side in pair] + ["red\u2028car\x85 a\rb ca\x00t"] * 20


@pytest.fixture(scope="module", params=["bpe", "unigram"])
def tokenizer(request):
    return Tokenizer(Tokenizer.learn(TEXT, 320, request.param).serialized)


@settings(max_examples=300)
@given(st.text() | st.text(" \t\n▁one<>/s"))
@example("The cat 🐈 visits Łódź. ﬁ ½ \u00a0  two  spaces ")
@example("▁one ▁ two▁")
@example("<s> </s> <unk> <0x0A>")
def test_any_text_comes_back_unchanged(tokenizer, text):
    ids = tokenizer.encode(text)
    assert tokenizer.decode(ids) == text
    assert not {tokenizer.unknown_id, tokenizer.start_id, tokenizer.end_id} & set(ids)


def test_no_allowed_token_prints_a_line_break(tokenizer):
    allowed = set(range(tokenizer.size)) - set(tokenizer.banned_ids)
    assert not any({"\n", "\r"} & set(tokenizer.decode([token])) for token in allowed)


def test_a_vocabulary_too_small_for_the_alphabet_names_the_key():
    with pytest.raises(BadInput, match=r"data\.vocab_size is 300.* need \d+"):
        Tokenizer.learn(["".join(map(chr, range(0x4E00, 0x4F00)))] * 5, 300)


@pytest.mark.parametrize("content", [b"not a model", b""])
def test_another_kind_of_file_is_refused_by_name(tmp_path, content):
    (tmp_path / "x.model").write_bytes(content)
    with pytest.raises(BadInput, match=r"x\.model"):
        read_tokenizer(tmp_path / "x.model")
