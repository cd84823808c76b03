"""A comparison as a table. Names come from users, so each format escapes them in its own way."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from tabulate import tabulate

from dashboards.reports.verdicts import Row, finding_of, verdict_on
from workers.base.program_output import opening
from workers.metrics.measures import METRIC_NAMES, described, is_better
from workers.tasks import Task, task_measuring

CSV_KEYS = (
    *("name", "changes", "status", "parameters", "finished_seeds"),
    *("perplexity", "perplexity_sd", "bleu", "bleu_sd", "chrf", "chrf_sd", "training_seconds", "flops"),
    *("difference", "interval_low", "interval_high", "p_value", "test_set_p_value", "finding"),
    *("paper_perplexity", "paper_bleu", "f1", "f1_sd"),
)
LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "Δ": r"$\Delta$",
}
LATEX |= {character: f"${character}$" for character in "<>|"} | {character: f"\\{character}" for character in "&%$#_{}"}
# After a row's end, LaTeX would read these as options to it.
LATEX |= {character: f"{{{character}}}" for character in "[]*"}


def plain(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", plain(text))


def _latex(text: str) -> str:
    return "".join(LATEX.get(character, character) for character in plain(text))


def changes_of(row: Row) -> str:
    changes = row.get("changes", {})
    return ", ".join(
        f"{key.partition('.')[2] or key} {v if isinstance(v, str) else json.dumps(v)}" for key, v in changes.items()
    )


def _number(key: str, pattern: str, divisor: float = 1) -> Callable[[Row], str]:
    return lambda row: "" if row.get(key) is None else pattern.format(row[key] / divisor)


def _spread(key: str) -> Callable[[Row], str]:
    return lambda row: _number(key, "{:.2f}")(row) + _number(f"{key}_sd", " ± {:.2f}")(row)


def _p_value(key: str) -> Callable[[Row], str]:
    return lambda row: "<0.001" if row[key] is not None and row[key] < 0.0005 else _number(key, "{:.3f}")(row)


def _finding(report: dict[str, Any], row: Row) -> str:
    mark = "" if row.get("status", "succeeded") == "succeeded" else row["status"].upper()
    return "; ".join(filter(None, [mark, finding_of(report, row)]))


def _columns(report: dict[str, Any]) -> dict[str, Callable[[Row], str]]:
    return {
        "variant": lambda row: row["name"],
        "change": changes_of,
        "params (M)": _number("parameters", "{:.2f}", 1e6),
        "seeds": _number("finished_seeds", "{:.0f}"),
        "perplexity": _spread("perplexity"),
        **{METRIC_NAMES[key]: _spread(key) for key in METRIC_NAMES if key != "perplexity"},
        "minutes": _number("training_seconds", "{:.1f}", 60),
        "FLOPs": _number("flops", "{:.1e}"),
        f"Δ {METRIC_NAMES[report['metric']]}": _number("difference", "{:+.2f}"),
        "interval": lambda row: "{:+.2f} to {:+.2f}".format(*row["interval"]) if row["interval"] else "",
        "p": _p_value("p_value"),
        "test-set p": _p_value("test_set_p_value"),
        "finding": lambda row: _finding(report, row),
        "paper PPL": lambda row: _number("perplexity", "{:.2f}")(row.get("paper") or {}),
        "paper BLEU": lambda row: _number("bleu", "{:.1f}")(row.get("paper") or {}),
    }


def task_of_report(report: dict[str, Any]) -> Task:
    return task_measuring(report["metric"], *(key for row in report["rows"] for key in row if row[key] is not None))


def notes_on(report: dict[str, Any]) -> Iterator[str]:
    rows, measure = report["rows"], task_of_report(report).headline
    if report.get("status", "succeeded") != "succeeded":
        yield f"The sweep's status is {report['status']}, so this table is partial."
    if "sweep_id" in report and report["winner"]:
        winner = next(row for row in rows if row["name"] == report["winner"])
        if report["status"] == "succeeded":
            seed = next(trial["seed"] for trial in winner["trials"] if trial["run_id"] == report["winner_run_id"])
            which = f"seed {seed}, the best" if winner["finished_seeds"] > 1 else "the one run"
            yield f"The sweep's model is {which} of {winner['name']} (run {report['winner_run_id']})."
        scored = [row for row in rows if row[report["metric"]] is not None]
        if ahead := [
            r["name"] for r in scored if is_better(report["metric"], r[report["metric"]] - winner[report["metric"]])
        ]:
            yield f"Passed over in spite of a better mean, because a seed diverged or was pruned: {', '.join(ahead)}."
    if test := report.get("test"):
        yield f"That run on the test set: {described(test)}."
    if report.get("registered"):
        yield f"Registered as {report['registered']}."
    if any(row["p_value"] is not None for row in rows):
        yield "± is the standard deviation over seeds. Interval (95%) and p cover seeds and sentences, Holm-corrected."
    if any(row["difference"] is not None and row["p_value"] is None for row in rows):
        yield (
            "Seed noise is unmeasured where either side has one seed: another seed might reverse that difference."
            if "sweep_id" in report
            else "This judges the two as they are. To learn whether their settings or their seeds did it, run a sweep."
        )
    if any(row["test_set_p_value"] is not None for row in rows):
        whose = "sacreBLEU's" if measure == "bleu" else "a"
        yield f"Test-set p is {whose} paired bootstrap on one model a side: uncorrected, and blind to seeds."
    if any(key.startswith("data.") for row in rows for key in row.get("changes", {})):
        yield "Perplexity is per subword, so rows with different vocabularies cannot be compared on it."
    for row in rows:
        for trial in row.get("trials", []):
            if trial["error"]:
                yield f"{row['name']}, seed {trial['seed']}: {opening(trial['error'], 300)}"
    if report["signature"]:
        yield f"{METRIC_NAMES[measure]} signature: {report['signature']}"


def render(report: dict[str, Any], form: str) -> str:
    """`form` is terminal, markdown, latex or csv. Columns with nothing in them are left out of the first three."""
    if form == "csv":
        return _csv(report["rows"])
    escape, style = {"terminal": (plain, "simple"), "markdown": (_markdown, "pipe"), "latex": (_latex, "latex_raw")}[
        form
    ]
    cells = {title: [escape(cell(row)) for row in report["rows"]] for title, cell in _columns(report).items()}
    table = tabulate(
        {escape(t): column for t, column in cells.items() if any(column)}, "keys", style, disable_numparse=True
    )
    verdict, notes = escape(verdict_on(report)), list(map(escape, notes_on(report)))
    if form == "latex":
        return "\n".join([table, *(f"% {note}" for note in [verdict, *notes] if note)])
    bullet = "- " if form == "markdown" else ""
    return "\n\n".join(filter(None, [verdict, table, "\n".join(bullet + note for note in notes)]))


def plan_table(rows: list[Row]) -> str:
    lines = [
        [plain(r["name"]), f"{r['parameters']:,}", " ".join(map(str, r["seeds"])), plain(changes_of(r))] for r in rows
    ]
    return tabulate(
        lines, ["variant", "parameters", "seeds", "change"], disable_numparse=True, colalign=("left", "right")
    )


def _csv(rows: list[Row]) -> str:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(CSV_KEYS)
    for row in rows:
        low, high = row["interval"] or (None, None)
        paper = {f"paper_{key}": value for key, value in (row.get("paper") or {}).items()}
        flat = row | paper | {"changes": changes_of(row), "interval_low": low, "interval_high": high}
        writer.writerow(_cell(flat.get(key)) for key in CSV_KEYS)
    return output.getvalue().rstrip("\n")


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # A spreadsheet would run text that begins like a formula.
    return f"'{plain(value)}" if plain(value).lstrip().startswith(("=", "+", "-", "@")) else plain(value)
