import csv
import math
import subprocess
import sys

import pytest
from sacrebleu.metrics import BLEU

from tests.command import transduce_json
from workers.base.errors import BadInput
from workers.metrics.comparison import Outputs, compare_systems
from workers.metrics.scores import paper_bleu, score_corpus, tokenizer_for
from workers.metrics.text_scorer import TextScorer
from workers.text.moses import compound_split
from workers.textfiles.lines import read_lines

REFERENCES = ["the cat sat on the mat", "a dog ran in the park", "two birds sang at dawn today"]


def test_every_sentence_counts():
    assert score_corpus(REFERENCES, [REFERENCES]).bleu == pytest.approx(100)
    assert score_corpus([REFERENCES[0], "x y z w v u", "x y z w v u"], [REFERENCES]).bleu < 40


@pytest.mark.parametrize("references", [[REFERENCES[:2]], [[line] for line in REFERENCES], ["abc"]])
def test_references_of_another_length_or_nesting_are_refused(references):
    with pytest.raises(BadInput, match="3 outputs"):
        score_corpus(REFERENCES, references)


CHINESE = (["一只狗在沙滩上奔跑。", "两个孩子在雪中玩耍。"], ["一只狗在海滩上奔跑。", "两个孩子在雪地里玩耍。"])


@pytest.mark.parametrize(
    ("tags", "tokenizer"),
    [
        ("zh zho cmn chi zh_CN zho_Hans ZH-tw yue wuu lzh und-Hant", "zh"),
        ("ja jpn jpn_Jpan th tha km khm lo my mya_Mymr bo dz shn", "char"),
        ("de deu ko kor vi hi ar am zh-Latn src tree", "13a"),
    ],
)
def test_the_language_picks_the_tokenizer(tags, tokenizer):
    assert {tag: tokenizer_for(tag, REFERENCES) for tag in tags.split()} == dict.fromkeys(tags.split(), tokenizer)


@pytest.mark.parametrize("tag", ["", "tgt", "target", "cn", "jp", "tw"])
def test_where_the_language_does_not_say_the_references_script_does(tag):
    expected = {
        "请打开 Microsoft Windows Update 设置。": "zh",
        "東京都、新型車両を来年導入": "char",
        "コンピューター": "char",
        "สุนัขวิ่งบนชายหาด": "char",
        "ឆ្កែរត់លើឆ្នេរ": "char",
        "ཁྱི་རྒྱུག་གི་འདུག": "char",
        "He said สวัสดีครับ to me in 北京.": "13a",
        "개가 해변에서 달린다.": "13a",
        "12:30": "13a",
    }
    assert {text: tokenizer_for(tag, ["", text]) for text in expected} == expected


@pytest.mark.parametrize("tag", ["zho", "cmn_Hans", "tgt"])
def test_validation_and_comparisons_score_chinese_as_sacrebleu_does(tag):
    outputs, references = CHINESE
    expected = BLEU(trg_lang="zh").corpus_score(outputs, [references]).score
    assert TextScorer(references, tag).scores(outputs).bleu == expected
    rows = compare_systems(
        {"a": [Outputs(outputs)], "b": [Outputs(references)]}, "a", TextScorer(references, tag), "bleu"
    )
    assert rows["b"]["difference"] == pytest.approx(100 - expected)
    assert paper_bleu(outputs, [references], tag) is None


@pytest.mark.slow
def test_score_needs_no_language(tmp_path):
    files = [tmp_path / name for name in ("output", "blank", "reference")]
    for path, lines in zip(files, (CHINESE[0], ["", ""], CHINESE[1]), strict=True):
        path.write_text("\n".join(lines) + "\n")
    assert round(transduce_json("score", *files)["bleu"], 2) == 62.59


@pytest.mark.parametrize("blank", ["", " \t", "\u3000\u200b "])
def test_a_blank_line_is_a_missing_reference(blank):
    outputs = ["Ein Hund rennt am Strand", "Zwei Kinder spielen im Schnee"]
    whole = ["Ein Hund rennt am Strand entlang und springt dann in das kalte Wasser", "Zwei Kinder spielen im Schnee"]
    # Every n-gram matches, which leaves the penalty for 10 words against 18.
    expected = pytest.approx(100 * math.exp(1 - 18 / 10))
    for references in ([whole, [blank, blank]], [[blank, whole[1]], [whole[0], blank]]):
        for tokenize in ("13a", "moses"):
            scores = score_corpus(outputs, references, tokenize, language="de")
            assert scores.bleu == expected
            assert scores == score_corpus(outputs, [whole], tokenize, language="de")
        assert paper_bleu(outputs, references, "de").score == expected


def test_a_blank_does_not_spare_a_wrong_sentence_its_chrf_and_a_sentence_may_lack_all_references():
    outputs, whole = ["xyz", "the cat", "more"], ["a long dog", "the cat", ""]
    found, alone = (score_corpus(outputs, references) for references in ([["", "", ""], whole], [whole]))
    assert (found.bleu, found.chrf) == (alone.bleu, alone.chrf)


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
    program = "import sys, workers.metrics.scores as s; s.score_corpus(['a'], [['a']]); "
    program += "print('sacremoses' in sys.modules)"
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
