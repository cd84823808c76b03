"""A sweep inside its Ray job: run the trials, choose the winner, and release it."""

import os
from typing import Any

import workers
from orchestrator.cluster.job_status import address_of
from orchestrator.cluster.parallel import ray_mapper
from orchestrator.cluster.ray_api import cluster_at
from orchestrator.kinds.inputs.run_data import prepared_data
from orchestrator.kinds.sweep.sweep_results import build_report
from orchestrator.kinds.sweep.tuner import run_trials
from orchestrator.kinds.train.synthetic_data import write_synthetic_data
from orchestrator.kinds.train.train_driver import nodes_at_submission
from orchestrator.kinds.trial_ledger import outstanding, sweep_of, trial_records, trials_left
from orchestrator.promotion.champions import promote_delivered
from orchestrator.serving.deploy.control import add_model
from orchestrator.spec.job import Job
from orchestrator.spec.sweep_spec import Sweep
from orchestrator.tracking.model_folders import locate_model
from orchestrator.tracking.records import Records
from orchestrator.tracking.run_state import RunState
from orchestrator.tracking.winners import REPORT_FILE, winner_state
from workers.base.errors import WorkFailed


def run_sweep(records: Records, sweep_id: str) -> None:
    sweep = sweep_of(records, records.get(sweep_id))
    variants = dict.fromkeys(name for name, _ in outstanding(sweep, trial_records(records, sweep_id)))
    write_synthetic_data(records, sweep_id, map(sweep.trial_job, variants), nodes_at_submission(records, sweep_id))
    records.update(sweep_id, RunState(phase="preparing data", winner_run_id=""))
    prepared_data(records, sweep_id, sweep.trial_job(sweep.baseline), ray_mapper())
    sweep = run_trials(records, sweep_id, sweep)
    if left := trials_left(sweep, trial_records(records, sweep_id)):
        records.add_notice(sweep_id, f"{left} trial(s) did not finish. Run them: transduce jobs resume {sweep_id}")
    records.update(sweep_id, RunState(phase="comparing"))
    _conclude(records, sweep_id, sweep)
    if sweep.promote:
        _release(records, sweep_id, sweep.promote, sweep.serve)


def _conclude(records: Records, sweep_id: str, sweep: Sweep) -> None:
    report = build_report(records, sweep_id, sweep)
    if report["winner"] is None:
        errors = [trial["error"] for row in report["rows"] for trial in row["trials"] if trial["error"]]
        raise WorkFailed(f"No trial finished. {errors[0] if errors else ''}")
    # Only now, with the choice made, is the test set used.
    report["test"] = _test_scores(records, sweep.trial_job(report["winner"]), report["winner_run_id"])
    records.save_json(sweep_id, REPORT_FILE, report)
    winner = records.get(report["winner_run_id"])
    state = winner_state(report) | RunState(
        winner_run_id=winner.run_id,
        model_folder=winner.state.model_folder,
        signature=report["signature"],
        reported_attempt=records.state(sweep_id).attempt,
    )
    records.log(sweep_id, sweep.trial_count, state.result)
    records.update(sweep_id, state)


def _test_scores(records: Records, job: Job, run_id: str) -> dict[str, Any] | None:
    examples = prepared_data(records, run_id, job).held_out("test", job.data.wanted[0])
    if not examples:
        return None
    import torch  # only now, so that the first trial does not wait for it

    from workers.tasks.evaluation import measure_examples, summarize

    torch.set_num_threads(min(8, os.cpu_count() or 1))
    model = workers.load(locate_model(run_id).folder)
    metrics = summarize(measure_examples(model, examples, model.decode), job.data.target).metrics("test")
    return {key.removeprefix("test_"): value for key, value in metrics.items()}


def _release(records: Records, sweep_id: str, name: str, serve: bool) -> None:
    promote_delivered(records, sweep_id, name)
    address = address_of(records.get(sweep_id))
    if serve and (cluster := cluster_at(address)):
        records.update(sweep_id, RunState(phase="deploying"))
        url = add_model(cluster, f"{name}@champion", lambda text: records.add_notice(sweep_id, text))
        records.add_notice(sweep_id, f"{name}@champion answers at {url}")
