"""Curves, which a page names and the browser then fetches, so that the page need not wait for them."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Any, Literal, cast
from urllib.parse import urlencode

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse
from pydantic import StringConstraints

from dashboards.reports.display import with_id
from dashboards.reports.headline_scores import tasks_of
from dashboards.web.visit import NotFound, Visiting
from orchestrator.tracking.curves import rewind_of, sampled_curve
from orchestrator.tracking.records import Record, unless_missing

Key = Literal["loss", "dev_bleu", "dev_f1", "dev_perplexity", "learning_rate", "tokens_per_second", "skipped_steps"]
RunId = Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")]

TITLES: dict[Key, str] = {
    "loss": "Training loss",
    "dev_bleu": "Dev BLEU",
    "dev_f1": "Dev F1",
    "dev_perplexity": "Dev perplexity",
    "learning_rate": "Learning rate",
    "tokens_per_second": "Target tokens/s",
    "skipped_steps": "Skipped steps",
}
MAX_RUNS = 30
POINTS_PER_CURVE = 600
POINTS_PER_CHART = 4000

RunIds = Annotated[tuple[RunId, ...], Query(max_length=MAX_RUNS)]

router = APIRouter()


def headline_keys(runs: Sequence[Record]) -> list[Key]:
    """The dev scores that these runs are known by."""
    return [cast(Key, f"dev_{task.headline}") for task in tasks_of(runs)]


def curve_chart(key: Key, runs: Sequence[Record], groups: Sequence[str] = (), **more: Any) -> dict[str, Any]:
    """What charts.js draws. Runs of one group share a colour and an entry in the legend."""
    shown = [record for record in runs if key in record.metrics][:MAX_RUNS]
    # Part of the URL, so that the browser fetches again only when there is more to see.
    state = [(record.metrics[key], record.state.attempts, record.status) for record in shown]
    # Two validations may well agree on BLEU, but hardly on perplexity.
    clock = "dev_perplexity" if key.startswith("dev_") else "step"
    steps = [record.metrics.get(clock) for record in shown]
    query = {
        "run": [record.run_id for record in shown],
        "rewound": [record.run_id for record in shown if rewind_of(record)],
        "state": hashlib.sha256(repr((state, steps)).encode()).hexdigest()[:10],
    }
    series = []
    for record in shown:
        group = record.state.variant if groups else record.run_id
        colour = groups.index(group) if group in groups else runs.index(record)
        name = with_id(record)
        series.append({"name": name, "group": group, "label": group if groups else name, "colour": colour})
    source = f"/curves/{key}?{urlencode(query, doseq=True)}"
    return {"kind": "curves", "id": key, "title": TITLES[key], "source": source, "series": series, **more}


@router.get("/curves/{key}")
def curves(visit: Visiting, key: Key, run: RunIds, rewound: RunIds = ()) -> JSONResponse:
    """A list of [step, value] for each run."""
    if not (records := visit.sources.records()):
        raise NotFound("No job has run yet.")
    most = min(POINTS_PER_CURVE, POINTS_PER_CHART // len(run))
    found: dict[str, Any] = {}
    for run_id in run:
        with unless_missing():
            rewind = rewind_of(records.get(run_id)) if run_id in rewound else None
            found[run_id] = sampled_curve(records, run_id, key, most, rewind)
    return JSONResponse([found.get(run_id, []) for run_id in run])
