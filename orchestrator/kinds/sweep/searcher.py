"""Hands Ray Tune the trials still to run, and keeps exactly one MLflow run for each."""

import time
from itertools import islice
from pathlib import Path
from typing import Any

from ray.tune.search import Searcher

from orchestrator.kinds.trial_ledger import Trial, outcome, outstanding, trial_records
from orchestrator.spec.sweep_spec import Sweep
from orchestrator.spec.variants import with_point
from orchestrator.tracking.records import Records
from orchestrator.tracking.run_state import RunState
from workers.base.errors import BadInput

# A trial runs as part of its sweep's attempt.
INHERITED = {"attempt", "cluster", "version", "code_hash", "git_commit"}
MAX_TRIALS_SHOWN = 2


class TrialSearcher(Searcher):
    def __init__(self, records: Records, sweep_id: str, sweep: Sweep) -> None:
        super().__init__(metric=sweep.metric, mode=sweep.mode)
        self.sweep = sweep
        self._records, self._sweep_id = records, sweep_id
        self._queue = outstanding(sweep, trial_records(records, sweep_id))
        self.to_run = len(self._queue) + sweep.points_to_draw * len(sweep.seeds)
        self._ended = 0
        self._running: dict[str, str] = {}  # Tune's trial id -> run id
        self._started = time.monotonic()
        self._log_progress()

    def suggest(self, trial_id: str) -> dict[str, Any] | str:
        while not self._out_of_time and (self._queue or self._draw_point()):
            trial = self._queue.pop(0)
            if run_id := self._open(trial):
                self._running[trial_id] = run_id
                return {"run_id": run_id, "is_baseline": trial[0] == self.sweep.baseline}
        return str(Searcher.FINISHED)

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        run_id = self._running.pop(trial_id)
        # A trial closes its own run, unless its process was killed.
        if self._records.get(run_id).status == "running":
            self._records.close(run_id, "failed", "The trial's process died. The sweep's log has the cause.")
        self._announce(run_id)

    @property
    def _out_of_time(self) -> bool:
        minutes = self.sweep.budget.minutes
        return minutes is not None and time.monotonic() - self._started > 60 * minutes

    def enforce_budget(self) -> None:
        for run_id in self._running.values() if self._out_of_time else ():
            self._records.request_halt(run_id, "The sweep's budget.minutes ran out.")

    def close_unfinished(self, reason: str) -> None:
        for child in self._records.children(self._sweep_id):
            if child.status == "running":
                self._records.close(child.run_id, "stopped", reason)

    def save(self, checkpoint_path: str) -> None:
        """MLflow holds all that a resume needs."""
        Path(checkpoint_path).touch()

    def _draw_point(self) -> bool:
        if not (self.sweep.search and self.sweep.points_to_draw):
            return False
        from orchestrator.kinds.sweep.suggestions import suggest_point  # only such sweeps need Optuna

        search = self.sweep.search
        changes = suggest_point(self.sweep, search, trial_records(self._records, self._sweep_id))
        if changes is None:
            self._records.add_notice(self._sweep_id, "Optuna suggests no point that has not been tried.")
            self.to_run -= self.sweep.points_to_draw * len(self.sweep.seeds)
            exhausted = search.model_copy(update={"samples": max(1, len(self.sweep.variants) - 1)})
            self.sweep = self.sweep.model_copy(update={"search": exhausted})
        else:
            self.sweep, name = with_point(self.sweep, changes)
            self._queue = [(name, seed) for seed in self.sweep.seeds]
        self._records.save_config(self._sweep_id, self.sweep.as_json())
        return changes is not None

    def _open(self, trial: Trial) -> str | None:
        """The trial's run, or None if it cannot even start."""
        name, seed = trial
        try:
            config, problem = self.sweep.trial_job(name, seed).as_json(), None
        except BadInput as error:  # a drawn point may combine values that are each fine alone
            config, problem = {"name": f"{name} (seed {seed})"}, str(error)
        if known := trial_records(self._records, self._sweep_id).get(trial):
            run_id = known.run_id
            self._records.save_config(run_id, config)
            self._records.reopen(run_id)
        else:
            state = RunState(sweep=self._sweep_id, variant=name, seed=seed)
            run_id = self._records.create(config["name"], "trial", config, state)
        self._records.update(run_id, RunState(**self._records.state(self._sweep_id).model_dump(include=INHERITED)))
        if problem is None:
            return run_id
        self._records.close(run_id, "failed", problem, cause="invalid")
        self._announce(run_id)
        return None

    def _announce(self, run_id: str) -> None:
        record, metric = self._records.get(run_id), self.sweep.metric
        result = f"{metric} {record.result[metric]:.2f}" if record.status == "succeeded" else outcome(record)
        self._records.add_notice(self._sweep_id, f"{record.name}: {result}")
        self._ended += 1
        self._log_progress()

    def _log_progress(self) -> None:
        done, total = self._done, self.sweep.trial_count
        metrics = {"step": done, "progress": done / total}
        if self._ended:
            metrics["seconds_left"] = (time.monotonic() - self._started) / self._ended * (total - done)
        self._records.log(self._sweep_id, done, metrics)
        self.show_running()

    @property
    def _done(self) -> int:
        return self.sweep.trial_count - self.to_run + self._ended

    def show_running(self) -> None:
        running = [self._records.get(run_id) for run_id in islice(self._running.values(), MAX_TRIALS_SHOWN)]
        shares = "".join(f", {trial.name} {trial.metrics.get('progress', 0):.0%}" for trial in running)
        self._records.update(
            self._sweep_id, RunState(phase=f"{self._done} of {self.sweep.trial_count} trials done{shares}")
        )
