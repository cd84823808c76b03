import csv
import io
import json

import pytest

from dashboards.reports.plots import plot_differences
from dashboards.reports.tables import render
from dashboards.reports.verdicts import verdict_on
from tests.command import transduce
from tests.dashboards.reading import printed
from tests.toy import toy_pairs, untrained_model, write_tsv
from workers.base.directions import Directions
from workers.metrics.comparison import empty_row
from workers.models.folder import DESCRIPTION_FILE

NAME = "=a|b_c & $\\x{ <i>\x1b[31m"
MEASURED = {"bleu": 20.0, "bleu_sd": 0.5, "difference": -1.25, "interval": (-2.0, -0.5), "p_value": 0.01}
REPORT = {
    "metric": "bleu",
    "sweep_id": "0" * 32,
    "status": "succeeded",
    "baseline": "base",
    "winner": None,
    "signature": "nrefs:1|tok:13a",
    "rows": [
        empty_row() | {"name": "base", "bleu": 21.25, "finding": "baseline", "paper": {"bleu": 25.8}},
        empty_row() | MEASURED | {"name": NAME, "finding": "worse", "paper": {"bleu": 24.9}},
        empty_row() | {"name": "lost", "status": "diverged"},
    ],
}


def test_the_terminal_table_has_the_figures_and_marks_and_no_control_characters():
    text = render(REPORT, "terminal")
    assert all(part in text for part in ("20.00 ± 0.50", "-2.00 to -0.50", "DIVERGED", "24.9", "Holm"))
    assert "\x1b" not in text


def test_a_name_stays_text_in_csv_while_numbers_stay_numbers():
    row = list(csv.DictReader(io.StringIO(render(REPORT, "csv"))))[1]
    assert row["name"].startswith("'=a|b")
    assert (row["difference"], row["interval_low"], row["paper_bleu"]) == ("-1.25", "-2.0", "24.9")


def test_a_name_stays_text_in_markdown_and_latex():
    assert r"=a\|b\_c \& \$\\x{ \<i\>" in render(REPORT, "markdown")
    latex = render(REPORT, "latex")
    assert r"=a$|$b\_c \& \$\textbackslash{}x\{ $<$i$>$" in latex
    assert latex.isascii()


def two_systems(metric, a, b, interval):
    tested = {"difference": b - a, "test_set_interval": interval, "finding": "seed noise unmeasured"}
    rows = [empty_row() | {"name": "old", metric: a}, empty_row() | {"name": "new", metric: b} | tested]
    return render({"metric": metric, "baseline": "old", "signature": None, "rows": rows}, "terminal")


def test_a_comparison_of_two_says_first_which_is_better():
    printed = two_systems("bleu", 30, 32.86, (0.5, 5))
    first = "new is better than old: BLEU 32.86 against 30.00 (+2.86; 95% interval over sentences +0.50 to +5.00).\n"
    assert printed.startswith(first) and "better; seed noise unmeasured" in printed
    printed = two_systems("perplexity", 4, 6, (1, 2.5))
    first = "old is better than new: perplexity 4.00 against 6.00 (-2.00; 95% interval over sentences -2.50 to -1.00)."
    assert printed.startswith(first) and "worse; seed noise unmeasured" in printed
    assert two_systems("bleu", 30, 31, (-1, 3)).startswith("No clear difference between new and old")


@pytest.mark.parametrize(
    ("winner", "findings", "opening", "ending"),
    [
        ("0", ["better", "worse"], "Winner: 0", "It is better than the baseline."),
        ("base", ["worse", "worse"], "Winner: base", "is worse."),
        ("0", ["better", "better"], "No clear winner", "one of 2 variants that are better than the baseline."),
        ("0", ["no clear difference", "worse"], "No clear winner", "no clear difference from the baseline."),
        ("0", ["seed noise unmeasured"], "No clear winner", "really differs from the baseline."),
        ("base", ["worse", "no clear difference"], "No clear winner", "than this, the baseline."),
        ("base", [], "No clear winner", "No other variant has finished."),
    ],
)
def test_a_sweep_has_a_winner_only_by_a_clear_difference(winner, findings, opening, ending):
    named = {"base": "baseline"} | {str(number): finding for number, finding in enumerate(findings)}
    rows = [{"name": name, "finding": finding, "bleu": 20, "finished_seeds": 3} for name, finding in named.items()]
    verdict = verdict_on(REPORT | {"winner": winner, "rows": rows})
    assert verdict.startswith(opening) and verdict.endswith(ending) and "20.00 as the mean of 3 seeds" in verdict


@pytest.mark.slow
def test_the_plot_takes_any_name_and_refuses_an_unknown_ending(tmp_path):
    plot_differences(REPORT, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert ".svg" in transduce("report", "abcdef", "--plot", "plot.docx", expect=2).stderr


@pytest.mark.slow
def test_models_are_compared_however_their_languages_are_spelled(tmp_path):
    ours, theirs = (untrained_model(tmp_path / name) for name in ("ours", "theirs"))
    description = json.loads((theirs / DESCRIPTION_FILE).read_text())
    (theirs / DESCRIPTION_FILE).write_text(
        json.dumps(description | {"directions": Directions.of("eng", "deu_Latn").model_dump()})
    )
    said = printed("compare", str(ours), str(theirs), write_tsv(tmp_path / "test.tsv", toy_pairs(3)))
    assert said.startswith("No clear difference between")
