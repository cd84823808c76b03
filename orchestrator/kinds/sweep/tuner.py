"""Runs a sweep's trials under Ray Tune. Each is a whole Ray Train run.

Tune never ends a trial itself: the trial is asked to halt. A Ray Train run that is ended from outside can keep its
CPUs, and the next trial then waits for ever.
"""

import time
from contextlib import suppress
from typing import Any

from ray import tune
from ray.tune.integration.ray_train import TuneReportCallback
from ray.tune.schedulers import ASHAScheduler

from orchestrator.base.validation import validated
from orchestrator.cluster.resources import concurrent_trials
from orchestrator.kinds.kind import closing_run
from orchestrator.kinds.sweep.searcher import TrialSearcher
from orchestrator.kinds.train.train_driver import nodes_at_submission, run_training
from orchestrator.spec.job import Job
from orchestrator.spec.sweep_spec import MAX_TRIALS, Sweep
from orchestrator.tracking.records import Records, TrackingError
from orchestrator.tracking.run_state import RunState
from workers.base.errors import BadInput, WorkFailed

# A trial's driver only waits. With a CPU, it would take one from the workers that it waits for.
# Ray gives every head node this resource. There, drivers share the fetched corpora and outlive other nodes.
DRIVER_RESOURCES = {"node:__internal_head__": 0.001}
HEARTBEAT_SECONDS = 10


class _Heartbeat(tune.Callback):
    def __init__(self, searcher: TrialSearcher) -> None:
        self._searcher, self._due = searcher, 0.0

    def on_step_end(self, *_: Any, **__: Any) -> None:
        if time.monotonic() > self._due:
            self._due = time.monotonic() + HEARTBEAT_SECONDS
            with suppress(WorkFailed, TrackingError):  # the next beat tries again
                Records()  # fails at once where the searcher's own would wait, and hold up the trials' reports
                self._searcher.enforce_budget()
                self._searcher.show_running()


class _HaltingAsha(ASHAScheduler):
    """The baseline sets the pace with the others, but always finishes: every row is measured against it."""

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> Any:
        if super().on_trial_result(tune_controller, trial, result) == self.STOP and not trial.config["is_baseline"]:
            reason = f"Stopped by ASHA at step {result['step']}, as other trials were ahead."
            with suppress(WorkFailed, TrackingError):  # the trial then runs on to its next rung
                Records().request_halt(trial.config["run_id"], reason, cause="pruned")
        return self.CONTINUE


def run_trial(config: dict[str, Any], side_by_side: int, has_scheduler: bool) -> None:
    records, run_id = Records(patient=True), config["run_id"]
    # The run says why it failed, and the sweep goes on.
    with suppress(BadInput, WorkFailed), closing_run(records, run_id):
        job = validated(Job, records.config(run_id))
        # Reports go through a process of their own, which Tune then polls.
        callbacks = [TuneReportCallback()] if has_scheduler else []
        run_training(records, run_id, job, side_by_side=side_by_side, callbacks=callbacks)


def run_trials(records: Records, sweep_id: str, sweep: Sweep) -> Sweep:
    """Returns the sweep with the points that were drawn on the way."""
    searcher = TrialSearcher(records, sweep_id, sweep)
    if not searcher.to_run:
        return sweep
    job = sweep.trial_job(sweep.baseline)
    side_by_side = concurrent_trials(
        job.train, nodes_at_submission(records, sweep_id), min(searcher.to_run, sweep.budget.concurrent or MAX_TRIALS)
    )
    # The first attempt's share of the CPUs stays, or trials limited in minutes would get unequal amounts of work.
    sharers = records.state(sweep_id).side_by_side or side_by_side
    records.update(sweep_id, RunState(side_by_side=sharers))
    tuner = tune.Tuner(
        tune.with_resources(
            tune.with_parameters(run_trial, side_by_side=sharers, has_scheduler=sweep.asha is not None),
            tune.PlacementGroupFactory([DRIVER_RESOURCES]),
        ),
        tune_config=tune.TuneConfig(
            search_alg=searcher,
            scheduler=_scheduler(sweep),
            num_samples=searcher.to_run,
            max_concurrent_trials=side_by_side,
            reuse_actors=True,  # saves each trial its driver's imports
        ),
        run_config=tune.RunConfig(
            name=f"ray-tune-{time.time():.0f}",
            storage_path=job.run_folder(sweep_id).path,
            storage_filesystem=job.storage_location.filesystem,
            verbose=0,
            callbacks=[_Heartbeat(searcher)],
        ),
    )
    try:
        tuner.fit()
    finally:
        searcher.close_unfinished("The sweep ended before this trial did.")
    return searcher.sweep


def _scheduler(sweep: Sweep) -> Any:
    if sweep.asha is None:
        return None
    # Time is the share of a trial's own run: Tune's count of reports starts again after a resume.
    return _HaltingAsha(
        time_attr="percent_done",
        metric=sweep.metric,
        mode=sweep.mode,
        max_t=100,
        grace_period=100 * sweep.asha.grace,
        reduction_factor=sweep.asha.reduction_factor,
        stop_last_trials=False,
    )
