"""One training run: its progress, corpus, configuration and log."""

from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse, PlainTextResponse, RedirectResponse

from dashboards.reports.contrast import marked_differences
from dashboards.reports.kind_views import VIEWS
from dashboards.web.actions import job_actions
from dashboards.web.pages.charts import TITLES, curve_chart, headline_keys
from dashboards.web.setting_rows import setting_text
from dashboards.web.visit import Visit, Visiting
from orchestrator.base.validation import flattened
from orchestrator.kinds.job_kinds import KINDS
from orchestrator.tracking.curves import rewind_of
from orchestrator.tracking.lineage import standings
from orchestrator.tracking.records import Record, Records
from orchestrator.tracking.run_pages import corpus_reports, sampled_steps, samples_at
from workers.base.errors import BadInput
from workers.base.program_output import without_terminal_codes
from workers.metrics.measures import score_lines

LOG_LINES = 400
LOG_CHARACTERS = 200_000
PROVENANCE = {
    "version": "Transduce",
    "git_commit": "Commit",
    "code_hash": "Code hash",
    "libraries": "Libraries",
    "data_hash": "Data hash",
    "tokenizer_sha256": "Tokenizer hash",
    "parent_model": "Started from",
    "teachers": "Synthetic data by",
    "imported_from": "Imported from",
    "signature": "Score signature",
    "model_folder": "Model folder",
}

router = APIRouter()


def job_page(visit: Visit, template: str, records: Records, record: Record, **context: Any) -> HTMLResponse:
    """A page under the heading that runs and sweeps share."""
    has_ended_early = record.status not in ("running", "succeeded")
    cause = KINDS[record.kind].diagnosis(record, visit.sources.remains(records, record)) if has_ended_early else None
    versions = []
    with visit.unless_away(), suppress(BadInput):  # a sweep's winner may have been deleted
        versions = standings(records, record)
    context |= {"cause": cause, "versions": versions, "actions": job_actions(record, cause, versions)}
    return visit.page(template, job=record, ray_page=visit.sources.ray_page(record), **context)


@router.get("/runs/{job_id}")
def progress(visit: Visiting, job_id: str, step: int | None = None) -> Response:
    records, record = visit.job(job_id)
    if (path := VIEWS[record.kind].path) != "/runs":
        return RedirectResponse(f"{path}/{record.run_id}")
    if template := VIEWS[record.kind].template:
        return job_page(visit, template, records, record)
    restarts = record.state.restarts
    marks = [{"step": restart.step, "label": "restart"} for restart in restarts]
    # A running job keeps a place for the curves that are still to come.
    awaited = {*(set(TITLES) - {"skipped_steps", "dev_bleu", "dev_f1"}), *headline_keys([record])}
    keys = [key for key in TITLES if key in record.metrics or (key in awaited and record.status == "running")]
    charts = [curve_chart(key, [record], marks=marks, until=record.metrics.get("step", 0)) for key in keys]
    shown = {"restarts": restarts, "charts": charts, "scores": score_lines(record.result)}
    with visit.unless_away():
        shown |= _samples(records, record, step)
    return job_page(visit, "run.html", records, record, **shown)


def _samples(records: Records, record: Record, wanted: int | None) -> dict[str, Any]:
    steps = sampled_steps(records, record.run_id)
    if rewind_of(record):
        steps = [step for step in steps if step <= record.metrics.get("step", 0)]
    if not steps:
        return {"steps": []}
    step = steps[-1] if wanted is None else min(steps, key=lambda step: abs(step - wanted))
    samples = samples_at(records, record.run_id, step)
    for sample in samples:
        sample["marked"] = marked_differences(sample["output"], sample["reference"])
    return {"steps": steps, "step": step, "samples": samples}


@router.get("/runs/{job_id}/corpus")
def corpus(visit: Visiting, job_id: str) -> HTMLResponse:
    records, record = visit.job(job_id)
    shown = {}
    with visit.unless_away():
        shown["reports"] = corpus_reports(records, record)
    return job_page(visit, "corpus.html", records, record, **shown)


@router.get("/runs/{job_id}/configuration")
def configuration(visit: Visiting, job_id: str) -> HTMLResponse:
    records, record = visit.job(job_id)
    sections: dict[str, dict[str, str]] = {}
    with visit.unless_away():
        for key, value in flattened(records.config(record.run_id)).items():
            section, _, rest = key.partition(".") if "." in key else ("general", "", key)
            sections.setdefault(section, {})[rest] = setting_text(value)
    provenance = {label: value for name, label in PROVENANCE.items() if (value := getattr(record.state, name))}
    return job_page(visit, "configuration.html", records, record, sections=sections, provenance=provenance)


@router.get("/runs/{job_id}/log")
def log(visit: Visiting, job_id: str) -> HTMLResponse:
    records, record = visit.job(job_id)
    shown = {}
    with visit.unless_away():
        text = visit.sources.log_end(records, record, LOG_CHARACTERS + 1)
        tail = "\n".join(text[-LOG_CHARACTERS:].split("\n")[-LOG_LINES:])
        shown = {"log": without_terminal_codes(tail), "is_cut": len(tail) < len(text)}
    return job_page(visit, "log.html", records, record, **shown)


@router.get("/runs/{job_id}/log.txt")
def whole_log(visit: Visiting, job_id: str) -> PlainTextResponse:
    return PlainTextResponse(without_terminal_codes(visit.sources.whole_log(*visit.job(job_id))))
