import csv
import io

from dashboards.plots import plot_differences
from dashboards.tables import render
from tests.command import transduce
from workers.comparison import empty_row

NAME = "=a|b_c & $\\x{ <i>\x1b[31m"
MEASURED = {"bleu": 20.0, "bleu_sd": 0.5, "difference": -1.25, "interval": (-2.0, -0.5), "p_value": 0.01}
REPORT = {
    "metric": "bleu",
    "baseline": "base",
    "winner": "base",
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


def test_the_plot_takes_any_name_and_refuses_an_unknown_ending(tmp_path):
    plot_differences(REPORT, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert ".svg" in transduce("report", "abcdef", "--plot", "plot.docx", expect=2).stderr
