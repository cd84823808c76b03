"""Reads the state of a run from the first release as it would be written today. The store is not changed."""

import json
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from mlflow.exceptions import MlflowException

from orchestrator.tracking.run_state import RunState, tag_of
from orchestrator.tracking.winners import REPORT_FILE, winner_state
from workers.base.program_output import FRAME, last_words, without_terminal_codes

if TYPE_CHECKING:
    from orchestrator.tracking.records import Records

# That release kept the last 800 characters of a worker's error, after these words.
WORKER_ERROR = re.compile(r"A worker failed, also after (\d+) restart\(s\): (.*)", re.DOTALL)
KEPT_CHARACTERS = 800


def upgraded(run: Any, state: RunState, records: "Records") -> RunState:
    if state.opened is None:
        state |= _clock(run, state) | RunState(error=upgraded_error(state.error))
        if WORKER_ERROR.match(run.data.tags.get(tag_of("error"), "")):
            state |= RunState(cause="worker")
    if state.kind == "sweep" and state.result and state.winner_seeds is None:
        state |= RunState(result={})  # it has the best seed's scores, and only the report has the means
        with suppress(MlflowException, OSError, json.JSONDecodeError):
            state |= winner_state(records.load_json(run.info.run_id, REPORT_FILE))
    # It kept `registered` when a resume delivered another model.
    if state.registered and state.model_artifact not in ("", "model") and tag_of("promotion") not in run.data.tags:
        with suppress(MlflowException):
            if records.client.get_model_version(*state.registered.split("/")).source.endswith(
                f"/{state.model_artifact}"
            ):
                return state
        state |= RunState(registered="")
    return state


def upgraded_error(error: str) -> str:
    if not (parts := WORKER_ERROR.search(error)):
        return last_words(error) if FRAME.search(error) else without_terminal_codes(error)
    restarts, kept = parts.groups()
    if len(kept) >= KEPT_CHARACTERS:  # so it begins in mid-sentence, or among the indented details of a Ray actor
        kept = re.split(r"\n(?!\t)|(?<=\.) (?=[A-Z])", kept, maxsplit=1)[-1]
    return f"{error[: parts.start()]}{last_words(kept)}\nThe workers had been restarted {restarts} time(s)."


def _clock(run: Any, state: RunState) -> RunState:
    """When earlier attempts ended was not recorded, so a resumed run's time is unknown."""
    if (state.attempt.rpartition("-")[2] or str(state.attempts or 1)) != "1":
        return RunState()
    # Training logs a point every few seconds, but a sweep logs one only as a trial ends.
    points = [] if state.kind == "sweep" else run.data._metric_objs
    if not (heard := max((point.timestamp for point in points), default=run.info.end_time)):
        return RunState()
    return RunState(earlier_seconds=0, opened=run.info.start_time / 1000, heard=heard / 1000)
