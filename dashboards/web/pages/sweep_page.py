"""A sweep: its table, what the differences come to, and its trials."""

from functools import partial
from itertools import product
from typing import Any, Literal

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from dashboards.reports.tables import changes_of, notes_on, task_of_report
from dashboards.reports.verdicts import Row, finding_of, verdict_on
from dashboards.web.pages.charts import MAX_RUNS, curve_chart, headline_keys
from dashboards.web.pages.overview import Token, running_first
from dashboards.web.pages.run_page import job_page
from dashboards.web.visit import Visit, Visiting
from orchestrator.kinds.sweep.sweep_results import sweep_report
from orchestrator.tracking.records import Record, Records
from orchestrator.tracking.run_pages import run_page, trials_of
from workers.base.errors import WorkFailed
from workers.metrics.measures import METRIC_NAMES

Column = Literal[
    "",
    "name",
    "parameters",
    "perplexity",
    "bleu",
    "chrf",
    "f1",
    "precision",
    "recall",
    "training_seconds",
    "difference",
    "p_value",
]

MAX_PLOTTED_DIFFERENCES = 40

router = APIRouter()


@router.get("/sweeps/{job_id}")
def sweep(visit: Visiting, job_id: str, sort: Column = "", descending: bool = False, page: Token = "") -> Response:
    records, record = visit.job(job_id)
    if record.kind != "sweep":
        return RedirectResponse(f"/runs/{record.run_id}")
    trials = running_first(visit, records, trials_of(record), MAX_RUNS, page)
    shown: dict[str, Any] = {"trials": trials, "sort": sort, "descending": descending}
    variants, charted = [], trials.records
    with visit.unless_away():
        config = records.config(record.run_id)
        variants = list(config["variants"])
        if trials.older or page:
            charted = _with_baseline(records, record, config["baseline"], charted)
        shown |= _findings(visit, records, record, sort, descending)
    in_order = sorted(charted[:MAX_RUNS], key=lambda trial: (trial.started, trial.run_id))
    charts = [curve_chart(key, in_order, variants, legend=True) for key in ["loss", *headline_keys(in_order)]]
    return job_page(visit, "sweep.html", records, record, curves=charts, **shown)


def _with_baseline(records: Records, sweep: Record, baseline: str, trials: list[Record]) -> list[Record]:
    """It runs first, and so is on the last page, but every other curve is read against it."""
    named = run_page(records, trials_of(sweep), MAX_RUNS, name=baseline[:100]).records
    first = [trial for trial in named if trial.state.variant == baseline][-1:]
    return list({trial.run_id: trial for trial in [*first, *trials]}.values())


def _findings(visit: Visit, records: Records, record: Record, sort: str, descending: bool) -> dict[str, Any]:
    # A sweep's step counts the trials that have ended, and only those change its table.
    state = (record.status, record.metrics.get("step"), record.state.attempts)
    try:
        report = visit.worked_out(record.run_id, partial(sweep_report, records, record.run_id), state)
    except WorkFailed as error:
        return {"no_report": str(error)}
    if report is None:
        return {}
    baseline = next(row for row in report["rows"] if row["name"] == report["baseline"])
    rows = [_row(report, row, baseline) | {"colour": colour} for colour, row in enumerate(report["rows"])]
    if sort:
        known = sorted(
            (row for row in rows if row.get(sort) is not None), key=lambda row: row[sort], reverse=descending
        )
        rows = known + [row for row in rows if row.get(sort) is None]
    task = task_of_report(report)
    return {
        "report": report,
        "rows": rows,
        "verdict": verdict_on(report),
        "notes": _notes(report),
        "differences": _differences(report["metric"], rows, baseline),
        "measures": {key: _heading(METRIC_NAMES[key]) for key in task.metrics},
        "cost": _cost(rows, task.headline),
    }


def _notes(report: dict[str, Any]) -> list[str]:
    """Not those on a column that the page lacks, or on a registry that may have moved on."""
    rows = [row | {"test_set_p_value": None} for row in report["rows"]]
    return list(notes_on(report | {"rows": rows, "registered": None}))


def _row(report: dict[str, Any], row: Row, baseline: Row) -> Row:
    mishaps = {trial["status"] for trial in row["trials"]} - {"succeeded", "running", "not run"}
    pair = None if row is baseline else _pair(baseline, row)
    return row | {"change": changes_of(row), "finding": finding_of(report, row), "pair": pair, "mishaps": mishaps}


def _pair(baseline: Row, row: Row) -> tuple[Row, Row] | None:
    """The two trials that Compare opens: of one seed if both finished it, so that only the settings differ."""
    first, second = ([trial for trial in each["trials"] if trial["status"] == "succeeded"] for each in (baseline, row))
    return min(product(first, second), key=lambda pair: pair[0]["seed"] != pair[1]["seed"], default=None)


def _differences(metric: str, rows: list[Row], baseline: Row) -> dict[str, Any]:
    def published(row: Row) -> float | None:
        figures = [(each.get("paper") or {}).get(metric) for each in (row, baseline)]
        return None if figures[0] is None or figures[1] is None else figures[0] - figures[1]

    series = [
        {
            "name": row["name"],
            "value": row["difference"],
            "interval": row["interval"] or row["test_set_interval"],
            "seeded": row["interval"] is not None,
            "finding": row["finding"],
            "paper": published(row),
        }
        for row in rows
        if row["difference"] is not None
    ]
    title = f"{METRIC_NAMES[metric]} against the baseline"
    if len(series) > MAX_PLOTTED_DIFFERENCES:
        title += f", for the table's first {MAX_PLOTTED_DIFFERENCES} rows"
    shown = {"series": series[:MAX_PLOTTED_DIFFERENCES], "axis": f"Δ {METRIC_NAMES[metric]}"}
    return {"kind": "differences", "id": "differences", "title": title[0].upper() + title[1:], **shown}


def _heading(name: str) -> str:
    return name.capitalize() if name.islower() else name


def _cost(rows: list[Row], metric: str) -> dict[str, Any]:
    series = [
        {key: row[key] for key in ("name", "colour", "flops", "training_seconds")}
        | {"score": row[metric], "deviation": row[f"{metric}_sd"]}
        for row in rows
        if row[metric] is not None
    ]
    name = METRIC_NAMES[metric]
    return {"kind": "cost", "id": "cost", "title": f"{name} against training cost", "series": series, "measure": name}
