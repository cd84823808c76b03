"""What pages and commands say of jobs that ended early or were resumed, as today's and the first release store them."""

import json
import shlex
import time
from statistics import mean

import pytest

from dashboards.web.pages import overview
from jobs.files.job_files import parse_overrides
from orchestrator.base.validation import overridden
from orchestrator.cluster.embedded import EmbeddedStack
from orchestrator.kinds.sweep.sweep_results import build_report
from orchestrator.spec.job import job_from
from orchestrator.spec.sweep_spec import Sweep, Variant
from orchestrator.tracking import clock
from orchestrator.tracking.records import RUN_STATUS
from orchestrator.tracking.run_state import TAG_PREFIX, RunState
from orchestrator.tracking.winners import REPORT_FILE, winner_state
from tests.command import eventually
from tests.dashboards.reading import commands, part, printed, rows, text, visit
from tests.dashboards.store import JOB, bleu_of, dev_set, finished_run, log_points
from workers.training.checkpoints import TENSOR_FILES, CheckpointStore, State
from workers.training.position import Position

pytestmark = pytest.mark.slow

HOUR = 3600


def begun_job(records, checkpoints=(), changes=None):
    job = job_from(overridden(JOB, changes or {}))
    run_id = records.create("begun", "train", job.as_json())
    records.log(run_id, 70, {"step": 70})
    (job.run_folder(run_id) / "owner").write_bytes(b"")
    store = CheckpointStore(job.run_folder(run_id))
    for step in checkpoints:
        with store.saving(State(Position(step=step), {})) as draft:
            for name in TENSOR_FILES:
                (draft / name).touch()
    return run_id, store


def first_release_run(records, status, seconds, **tags):
    """It began a day ago, and was closed `seconds` later."""
    started = int(time.time() - 24 * HOUR) * 1000
    tags = {TAG_PREFIX + key: value for key, value in ({"kind": "train", "format_version": "1"} | tags).items()}
    run_id = records.client.create_run(records.search()[0].experiment_id, started, tags, "old").info.run_id
    log_points(records, run_id, "step", [(70, 70)], timestamp=started + 600_000)
    records.client.set_terminated(run_id, RUN_STATUS[status], started + 1000 * seconds)
    return run_id


def test_an_interrupted_job_is_not_listed_as_running(client, scratch, closed_url, monkeypatch):
    monkeypatch.setattr(overview, "PAGE_SIZE", 2)
    scratch.create("alive", "train", {}, RunState(cluster=closed_url, attempt="x-1"))
    for _ in range(3):
        scratch.create("dead", "train", {}, RunState(cluster=EmbeddedStack().name, attempt="x-1"))
    for status, expected in (("running", ["running"]), ("interrupted", ["interrupted"] * 2)):
        assert [row[1] for row in rows(part(visit(client, f"/?status={status}"), "jobs"))] == expected


@pytest.mark.parametrize(
    ("checkpoints", "changes", "words"),
    [
        ([25, 50], {}, "goes on from the checkpoint at step 50."),
        ([], {}, "no checkpoint to go on from, so resuming trains from the start."),
        ([50], {"storage": "/on/another/machine"}, "cannot be read from here"),
    ],
)
def test_a_stopped_job_is_told_the_step_that_it_resumes_from(client, scratch, checkpoints, changes, words):
    run_id, _ = begun_job(scratch, checkpoints)
    scratch.save_config(run_id, overridden(scratch.config(run_id), changes))
    scratch.close(run_id, "stopped", "Stopped by request.")
    for said in (text(part(visit(client, f"/runs/{run_id}"), "cause")), printed("jobs", "status", run_id)):
        assert words in said and f"transduce jobs resume {run_id}" in said


@pytest.mark.parametrize(("rate", "lower"), [(1e-4, 5e-5), (1e30, 7e-4), (None, 3.5e-4)])
def test_a_diverged_job_resumes_with_a_lower_rate_from_before_it_diverged(client, scratch, rate, lower):
    """The paper's peak rate, for the default model and warm-up, is 7e-4."""
    run_id, checkpoints = begun_job(scratch, [25, 50], {"train.learning_rate": rate})
    checkpoints.condemn_from(50)
    scratch.close(run_id, "failed", "Training diverged at step 55.", "diverged")
    cause = part(visit(client, f"/runs/{run_id}"), "cause")
    [command] = commands(cause)
    *start, override = shlex.split(command)
    assert start == ["transduce", "jobs", "resume", run_id] and "checkpoint at step 25." in text(cause)
    assert parse_overrides([override]).values == overridden({}, {"train.learning_rate": lower})
    assert command in printed("jobs", "status", run_id)


def test_a_sweep_is_offered_a_resume_only_if_that_can_help(store, client, scratch):
    assert "the 2 trial(s) still to do" in text(part(visit(client, f"/sweeps/{store.sweep}"), "cause"))
    config = Sweep(job=JOB, seeds=(1,), variants={"wild": Variant()}, baseline="wild")
    sweep = scratch.create("hopeless", "sweep", config.as_json())
    trial = scratch.create("wild", "trial", {}, RunState(sweep=sweep, variant="wild", seed=1))
    scratch.close(trial, "failed", "Training diverged.", "diverged")
    scratch.close(sweep, "failed", "No trial finished.")
    for run_id in (trial, sweep):
        assert commands(part(visit(client, f"/runs/{run_id}"), "cause")) == []
        assert "jobs resume" not in printed("jobs", "status", run_id)


def test_the_time_that_a_job_took_leaves_out_the_time_that_it_was_stopped_or_dead(client, scratch, monkeypatch):
    now = time.time()

    def at(hours):
        monkeypatch.setattr(time, "time", lambda: now + hours * HOUR)

    at(0)
    run_id = scratch.create("thrice", "train", {})
    at(1)
    scratch.update(run_id, RunState(heard=time.time() - 3))
    scratch.close(run_id, "stopped")
    at(5)
    scratch.reopen(run_id)
    scratch.update(run_id, RunState(heard=now + 7 * HOUR))  # and then it is killed
    at(20)
    scratch.reopen(run_id)
    scratch.update(run_id, RunState(heard=now + 24 * HOUR))  # killed again, and stopped much later
    at(40)
    scratch.close(run_id, "stopped")
    at(50)
    scratch.reopen(run_id)
    at(50.5)
    scratch.close(run_id, "succeeded")
    assert "took 7 h 30 min" in text(part(visit(client, f"/runs/{run_id}"), "heading"))
    assert "took 7 h 30 min" in text(part(visit(client, "/"), f"job-{run_id}"))
    assert json.loads(printed("jobs", "status", run_id, "--json"))["seconds"] == pytest.approx(7.5 * HOUR, abs=0.01)


def test_a_job_at_work_keeps_saying_so(scratch, monkeypatch):
    from orchestrator.kinds.kind import closing_run

    monkeypatch.setattr(clock, "BEAT_SECONDS", 0.05)
    run_id = scratch.create("beating", "train", {})
    with closing_run(scratch, run_id):
        eventually(lambda: (state := scratch.state(run_id)).heard != state.opened)


@pytest.mark.parametrize(
    ("status", "tags", "words"),
    [
        ("succeeded", {"attempt": "x-1"}, "took 5 h 0 min"),
        ("stopped", {"attempt": "x-1"}, "took 10 min"),
        ("succeeded", {"attempt": "x-2", "result": '{"training_seconds": 1200}'}, "trained for 20 min"),
        ("stopped", {"attempt": "x-2"}, "ago"),
    ],
)
def test_a_first_release_run_gives_only_a_time_that_is_known(client, scratch, status, tags, words):
    run_id = first_release_run(scratch, status, 5 * HOUR, **tags)
    assert text(part(visit(client, f"/runs/{run_id}"), "heading")).endswith(words)


@pytest.mark.parametrize(
    ("lead_in", "cause"),
    [
        ('\x1b[36m  File "loop.py", line 7, in step\x1b[39m\n    go()\n', "KeyError: 'rank'"),
        ("\tnamespace: d488ed78\n", "The actor is dead."),
    ],
)
def test_a_first_release_reason_begins_with_its_cause(client, scratch, lead_in, cause):
    kept = (50 * lead_in + cause)[-800:]
    run_id = first_release_run(scratch, "failed", 60, error=f"A worker failed, also after 2 restart(s): {kept}")
    assert text(part(visit(client, f"/runs/{run_id}"), "cause")).startswith(f"A worker failed {cause} The workers")
    assert f"error {cause}" in printed("jobs", "status", run_id)


@pytest.mark.parametrize("is_first_release", [False, True])
def test_a_sweep_is_listed_with_its_reports_mean_and_not_its_best_seed(client, scratch, is_first_release):
    config = Sweep(job=JOB, seeds=(1, 2), variants={"base": Variant()}, baseline="base")
    sweep = scratch.create("two seeds", "sweep", config.as_json())
    sets = {1: dev_set(0.5), 2: dev_set(0.1)}
    for seed, sentences in sets.items():
        finished_run(scratch, "base", sentences, sweep=sweep, variant="base", seed=str(seed))
    scratch.save_json(sweep, REPORT_FILE, report := build_report(scratch, sweep, config))
    best = {"dev_bleu": bleu_of(sets[2])}
    scratch.log(sweep, 2, best)
    scratch.update(sweep, RunState(winner="base", result=best) if is_first_release else winner_state(report))
    scratch.close(sweep, "succeeded")

    def listed():
        return text(part(visit(client, "/"), f"job-{sweep}")[3])

    expected = f"{mean(map(bleu_of, sets.values())):.2f}"
    assert listed() == f"{expected} mean of 2"
    assert f"BLEU {expected}" in printed("jobs", "list", "--limit", "1")
    assert f"BLEU {expected}" in (status := printed("jobs", "status", sweep)) and "(base, mean of 2 seeds)" in status
    scratch.reopen(sweep)
    assert listed() == "–" and "BLEU" not in printed("jobs", "list", "--limit", "1")
