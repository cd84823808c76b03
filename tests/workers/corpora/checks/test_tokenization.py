from random import Random

import pytest
from sacremoses import MosesTokenizer

from workers.base.pair import Pair
from workers.corpora.corpus_config import CleaningRules
from workers.corpora.screen import Screening
from workers.corpora.synthetic.grammar import sentence

TEXTS = [tuple(sentence(Random(seed))) for seed in range(30)]


def report(texts, target="de"):
    screening = Screening(CleaningRules(), "en", target)
    list(screening.keep(Pair(*text, line) for line, text in enumerate(texts, 1)))
    return screening.report()


def test_moses_tokens_are_noticed_on_their_side():
    moses = MosesTokenizer("de")
    found = report([(source, moses.tokenize(target, return_str=True)) for source, target in TEXTS])
    [warning] = found["warnings"]
    assert found["tokenized"] == ["target"]
    assert warning.startswith("The target side is already tokenised, as on line 1")
    assert report(TEXTS)["tokenized"] == []


@pytest.mark.parametrize(
    ("target", "is_tokenized"),
    [
        ("Ein Hu@@ nd rennt.", True),
        ("▁Ein ▁Hu nd ▁rennt .", True),
        ("一 只 狗 在 沙滩 上 奔跑 。", True),
        ("一只狗在沙滩上奔跑。", False),
        ("Attention : un chien court !", False),
        ("Bitte warten ...", False),
        ("कुत्ता दौड़ता है ।", False),
    ],
)
def test_other_tokenisers_and_spaces_that_belong(target, is_tokenized):
    assert report([("A dog runs.", target)])["tokenized"] == ["target"] * is_tokenized
