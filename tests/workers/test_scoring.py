import csv
import subprocess
import sys

import pytest

from tests.command import transduce_json
from workers.corpora.lines import read_lines
from workers.errors import BadInput
from workers.moses import compound_split
from workers.scoring import paper_bleu, score_corpus, tokenizer_for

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


def test_the_papers_tokens_have_plain_quotes_and_split_compounds():
    assert compound_split(["„Der E-Mail-Text“, vis-a-vis - z. B. 3,5."], "de-AT") == [
        "&quot; Der E ##AT##-##AT## Mail ##AT##-##AT## Text &quot; , vis ##AT##-##AT## a-vis - z. B. 3,5 ."
    ]


def test_the_papers_bleu_credits_half_a_compound_and_is_cased_and_unsmoothed():
    # Of 7 tokens only the last differs, so the precisions are 6/7, 5/6, 4/5 and 3/4.
    bleu = paper_bleu(["das ist ein guter Science-Film"], [["das ist ein guter Science-Roman"]], "de")
    assert bleu.score == pytest.approx(100 * (3 / 7) ** 0.25)
    assert "tok:moses-de+compound-split" in bleu.signature
    assert paper_bleu(["a b C d e"], [["a b c d e"]], "de").score == 0
    assert paper_bleu(["今天"], [["今天"]], "zh") is None


def test_validation_does_not_load_moses():
    program = "import sys, workers.scoring as s; s.score_corpus(['a'], [['a']]); print('sacremoses' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


@pytest.mark.slow
def test_references_have_the_published_numbers_of_tokens(shared_data):
    """64,496 is in multi-bleu.perl's output after get_ende_bleu.sh, and 12,103 in that of Wu et al. 2021."""
    news = compound_split(read_lines(shared_data / "wmt/newstest2014.en-de.de.gz"), "de")
    assert sum(len(line.split()) for line in news) == 64_496
    captions = list(read_lines(shared_data / "multi30k/test_2016_flickr.de.gz"))
    scores = score_corpus([line.upper() for line in captions], [captions], "moses", lowercase=True, language="de")
    assert scores.reference_tokens == 12_103
    assert "case:lc|eff:no|tok:moses-de" in scores.signature


@pytest.mark.slow
def test_the_best_wmt14_system_gets_its_published_score(shared_data):
    names = ("newstest2014.uedin-wmt14.3023.en-fr.gz", "newstest2014-ref.en-fr.gz")
    scores = transduce_json("score", *(shared_data / "wmt/systems2014" / name for name in names))
    assert round(scores["bleu"], 1) == 35.8
    assert "tok:13a" in scores["signature"] and "tok:moses-fr+compound-split" in scores["paper_signature"]
    assert scores["paper_bleu"] > scores["bleu"] + 1
