import re

import pytest

from workers.base.errors import BadInput
from workers.metrics.evalb import COLLINS, count_brackets, read_parameters, score_trees
from workers.textfiles.lines import read_lines
from workers.trees.brackets import tree_of

GOLD = "(TOP (S (NP (NN Rain)) (VP (VBD fell) (PRT (RP down))) (. .)))"


def test_the_sample_gives_evalbs_published_result(shared_data):
    folder = shared_data / "evalb"
    outputs, golds = (list(read_lines(folder / f"sample.{suffix}")) for suffix in ("tst", "gld"))
    parameters, published = read_parameters(folder / "sample.prm"), (folder / "sample.rsl").read_text()
    for output, gold, line in zip(outputs, golds, published.splitlines()[3:27], strict=True):
        _, length, status, _, _, *brackets = line.split()[:8]
        counts = count_brackets(output, tree_of(gold), parameters)
        assert (counts.length, counts.status) == (int(length), ["valid", "error", "skip"][int(status)]), line
        assert counts.status != "valid" or counts.brackets == tuple(map(int, brackets)), line
    summary = {name.strip(): float(value) for name, value in re.findall(r"(.+)= +([\d.]+)", published.split("<=")[0])}
    scores = score_trees(outputs, golds, parameters)
    assert round(scores.evalb.recall, 2) == summary["Bracketing Recall"]
    assert round(scores.evalb.precision, 2) == summary["Bracketing Precision"]
    assert round(scores.evalb.complete_match, 2) == summary["Complete match"]
    assert scores.error_sentences == summary["Number of Error sentence"]
    assert scores.skipped_sentences == summary["Number of Skip  sentence"]
    assert (scores.sentences, scores.short.sentences) == (24, 23)
    assert scores.f1 < scores.evalb.f1


def test_the_built_in_parameters_are_collins(shared_data):
    assert read_parameters(shared_data / "evalb" / "COLLINS.prm") == COLLINS


@pytest.mark.parametrize(
    ("output", "brackets", "mended"),
    [
        # The full stop is in another phrase, ADVP stands for PRT, and ROOT is no free match.
        ("(ROOT (S (NP (XX Rain)) (VP (XX fell) (ADVP (XX down)) (XX .))))", (4, 4, 4), False),
        ("(S (NP (NP (XX Rain))) (XX fell) (XX down) (XX .))", (2, 4, 3), False),
        ("(S " * 1500 + "(XX Rain) (XX fell) (XX down) (XX .)" + ")" * 1500, (1, 4, 1500), False),
        ("(S (NP (XX Rain)) (VP (XX fell) (PRT (XX down)) (XX .)", (4, 4, 4), True),
        ("(S (NP (XX Rain)) (VP (XX fell)))", (1, 4, 3), True),
        ("(S (NP (NN Rain)) (VP (VBD fell) (PRT (RP down))) (NN .))", (4, 4, 4), True),
        ("", (0, 4, 0), True),
    ],
    ids=["equivalent", "repeated", "deep", "unclosed", "short", "mistagged", "nothing"],
)
def test_no_output_is_left_out(output, brackets, mended):
    counts = count_brackets(output, tree_of(GOLD))
    assert (counts.brackets, counts.mended) == (brackets, mended)
    assert score_trees([output, GOLD], [GOLD, GOLD]).recall == pytest.approx(100 * (brackets[0] + 4) / 8)


def test_an_unknown_parameter_is_refused(tmp_path):
    (tmp_path / "new.prm").write_text("# comment\nQUOTE_LABEL POS\n")
    with pytest.raises(BadInput, match=r"new\.prm, line 2"):
        read_parameters(tmp_path / "new.prm")
