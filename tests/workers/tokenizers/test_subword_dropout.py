import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.toy import toy_pairs
from workers.tokenizers.subword_dropout import SubwordDropout
from workers.tokenizers.subwords import Tokenizer

TEXT = [side for pair in toy_pairs(200) for side in pair]


@pytest.fixture(scope="module", params=["bpe", "unigram"])
def tokenizer(request):
    return Tokenizer.learn(TEXT, 320, request.param)


@given(st.sampled_from(TEXT) | st.text(), st.floats(0, 0.99), st.text("123"))
@example("<s> </s> <0x0A> ▁one", 0.99, "1")
def test_the_text_and_its_end_stay_the_same(tokenizer, text, rate, seed):
    split = SubwordDropout(tokenizer, rate, 10_000)(tokenizer.encode_sentence(text), seed)
    assert split[-1] == tokenizer.end_id
    assert tokenizer.decode(split[:-1]) == text


def test_the_rate_is_the_share_of_subwords_that_are_split():
    tokenizer = Tokenizer.learn(TEXT, 320)
    longest = max(tokenizer.text_pieces.items(), key=lambda item: len(item[0]))[1]
    split = SubwordDropout(tokenizer, 0.2, 10_000)([longest] * 2000, "seed")
    assert split.count(longest) == pytest.approx(1600, abs=60)


def test_a_sentence_never_outgrows_the_longest():
    tokenizer = Tokenizer.learn(TEXT, 320)
    ids = tokenizer.encode_sentence(TEXT[0])
    assert len(SubwordDropout(tokenizer, 0.99, 10_000)(ids, "seed")) > len(ids)
    assert SubwordDropout(tokenizer, 0.99, len(ids))(ids, "seed") == ids
