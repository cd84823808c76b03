"""Reads runs a page at a time, since MLflow takes milliseconds over each one that it returns."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from mlflow.exceptions import MlflowException

from orchestrator.tracking.records import JOB_ID, RUN_STATUS, Record, Records, where
from orchestrator.tracking.run_state import RunState
from orchestrator.tracking.store import EXPERIMENT
from workers.base.errors import BadInput

STATUSES: dict[Any, str] = {"running": "RUNNING", "interrupted": "RUNNING", **RUN_STATUS}
WITH_MODELS = where(RunState(model_artifact=""), "!=")
SAMPLES_FILE = re.compile(r"samples/step-([0-9]+)\.json")


@dataclass(frozen=True)
class Page:
    records: list[Record]  # newest first
    older: str | None  # the next page's token


def trials_of(sweep: Record) -> str:
    return where(RunState(sweep=sweep.run_id))


def run_page(records: Records, among: str, size: int, token: str = "", status: str = "", name: str = "") -> Page:
    """`among` is JOBS, WITH_MODELS or `trials_of`. `name` may be any part of a run's name."""
    experiment = records.client.get_experiment_by_name(EXPERIMENT)
    if experiment is None:
        return Page([], None)
    conditions = [among]
    if status:
        conditions.append(f"attributes.status = '{STATUSES[status]}'")
    if name:
        # MLflow's filters have no escapes, so punctuation goes as "any one character" and is checked below.
        conditions.append(f"""attributes.run_name ILIKE '%{re.sub(r"[^A-Za-z0-9 .-]", "_", name)}%'""")
    try:
        runs = records.client.search_runs(
            [experiment.experiment_id], " AND ".join(conditions), max_results=size, page_token=token or None
        )
    except MlflowException as error:
        if token and error.error_code == "INVALID_PARAMETER_VALUE":
            raise BadInput("There is no such page of runs.") from error
        raise
    found = records.ours(run for run in runs if name.lower() in run.info.run_name.lower())
    older = runs.token.decode() if isinstance(runs.token, bytes) else runs.token
    return Page(found, older or None)


def runs_with_id(records: Records, beginning: str, most: int) -> list[Record]:
    """Trials too. Fewer than four characters would match by chance."""
    if not re.fullmatch("[0-9a-f]{4,32}", beginning := beginning.lower()):
        return []
    return records.search(f"attributes.run_id LIKE '{beginning}%'", most)


def runs_by_id(records: Records, run_ids: Collection[str]) -> dict[str, Record]:
    """Those of them that are Transduce's and still exist."""
    listed = ", ".join(f"'{run_id}'" for run_id in run_ids if JOB_ID.fullmatch(run_id))
    found = records.search(f"attributes.run_id IN ({listed})") if listed else []
    return {record.run_id: record for record in found}


def sampled_steps(records: Records, run_id: str) -> list[int]:
    """The steps at which the run stored sample translations."""
    paths = (artifact.path for artifact in records.client.list_artifacts(run_id, "samples"))
    return sorted(int(match[1]) for path in paths if (match := SAMPLES_FILE.fullmatch(path)))


def samples_at(records: Records, run_id: str, step: int) -> list[dict[str, Any]]:
    return list(records.load_json(run_id, f"samples/step-{step:09d}.json"))


def corpus_reports(records: Records, record: Record) -> list[dict[str, Any]]:
    """None until the run has prepared its data."""
    return list(records.load_json(record.run_id, "corpus_report.json")) if record.state.data_hash else []
