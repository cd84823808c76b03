"""Writes a run's events to MLflow, each once however often it is sent.

An event is plain JSON, so that one which MLflow has not taken can wait in a checkpoint.
"""

import time
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from orchestrator.tracking.records import Records
from orchestrator.tracking.run_state import Restart, RunState

Event = dict[str, Any]

MAX_RESTARTS_RECORDED = 60  # what fits in a tag


def event(kind: str, step: int = 0, **content: Any) -> Event:
    return {"kind": kind, "step": step, "time": time.time(), **content}


class Reporter:
    """Steps that a resume repeats are not logged again, unless it changed how they train."""

    def __init__(self, records: Records, run_id: str) -> None:
        self._records, self._run_id = records, run_id
        since = records.state(run_id).recipe_changed or 0
        if since == "yes":  # timed here, as the submitter's clock may differ
            records.update(run_id, RunState(recipe_changed=(since := int(time.time() * 1000))))
        # MLflow takes a batch whole or not at all, so one metric stands for those that are logged with it.
        self._logged = {step for step, _ in records.history(run_id, "step", since)}
        self._validated = dict(records.history(run_id, "dev_perplexity", since))

    def send(self, events: Sequence[Event]) -> None:
        for kind, alike in groupby(events, key=lambda each: each["kind"]):
            if kind == "point":
                self._points(list(alike))
                continue
            for each in alike:
                if kind == "validation":
                    self._validation(each)
                elif kind == "notice":
                    self._records.add_notice(self._run_id, each["message"])
                elif kind == "start":
                    self._start(each)

    def _points(self, events: list[Event]) -> None:
        new = {each["step"]: each for each in events if each["step"] not in self._logged}
        self._records.log_points(self._run_id, [(step, each["time"], each["metrics"]) for step, each in new.items()])
        self._logged |= set(new)

    def _validation(self, each: Event) -> None:
        step, perplexity = each["step"], each["metrics"]["dev_perplexity"]
        # The delivered model, an average, replaces a plain validation of the same step.
        if step in self._validated and (not each["delivered"] or self._validated[step] == perplexity):
            return
        self._records.save_json(self._run_id, f"samples/step-{step:09d}.json", each["samples"])
        self._records.update(self._run_id, RunState(signature=each["signature"]))
        self._records.log_points(self._run_id, [(step, each["time"], each["metrics"])])
        self._validated[step] = perplexity

    def _start(self, each: Event) -> None:
        state = self._records.state(self._run_id)
        first, restarts = state.first_start or each["time"], state.restarts
        entry = Restart(time=each["time"], step=each["step"], workers=each["workers"])
        if entry.time != first and entry not in restarts:
            restarts = sorted([*restarts, entry], key=lambda restart: restart.time)[-MAX_RESTARTS_RECORDED:]
        self._records.update(self._run_id, RunState(first_start=first, restarts=restarts))
