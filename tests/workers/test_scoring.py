import csv

import pytest

from workers.corpora.lines import read_lines
from workers.errors import BadInput
from workers.scoring import score_corpus, tokenizer_for

REFERENCES = ["the cat sat on the mat", "a dog ran in the park", "two birds sang at dawn today"]


def test_every_sentence_counts():
    assert score_corpus(REFERENCES, [REFERENCES]).bleu == pytest.approx(100)
    assert score_corpus([REFERENCES[0], "x y z w v u", "x y z w v u"], [REFERENCES]).bleu < 40


@pytest.mark.parametrize("references", [[REFERENCES[:2]], [[line] for line in REFERENCES], ["abc"]])
def test_references_of_another_length_or_nesting_are_refused(references):
    with pytest.raises(BadInput, match="3 outputs"):
        score_corpus(REFERENCES, references)


def test_scripts_without_spaces_are_not_scored_as_one_word():
    assert score_corpus(["今天天气很好啊"], [["今天天气很好吗"]], tokenizer_for("zh-Hans")).bleu > 50


@pytest.mark.slow
def test_scores_equal_the_published_ones(shared_data):
    folder = shared_data / "wmt" / "systems2017"
    references = [list(read_lines(folder / "newstest2017-ref.en-de.gz"))]
    for row in csv.DictReader((folder / "expected.tsv").read_text().splitlines(), delimiter="\t"):
        scores = score_corpus(list(read_lines(folder / row["file"])), references)
        digits = len(row["bleu_mteval_v13a"].partition(".")[2])
        assert round(scores.bleu, digits) == float(row["bleu_mteval_v13a"])
        if row["chrf"]:
            assert scores.chrf == pytest.approx(float(row["chrf"]), abs=1e-4)
