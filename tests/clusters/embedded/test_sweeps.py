"""Sweeps under Ray Tune."""

import json
from types import SimpleNamespace

import pytest

from orchestrator.kinds.trial_ledger import outcome, trial_records
from orchestrator.tracking.records import Records
from tests.clusters.embedded.probes import driver
from tests.command import eventually, transduce, transduce_json, write_yaml
from tests.toy import toy_job, toy_pairs, write_tsv

KEY = "set after up"


def finished_trials(sweep_id):
    return {run.run_id: run.ended for run in Records().children(sweep_id) if run.status == "succeeded"}


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """A sweep whose driver was killed after its first trial, and what the commands then said."""
    folder = tmp_path_factory.mktemp("sweep")
    job = toy_job(folder, steps=60, learning_rate=0.02)
    job["data"]["test"] = write_tsv(folder / "test.tsv", toy_pairs(30, seed=2))
    variants = {
        "baseline": {"train.learning_rate": 1e-5},
        "learns": {"model.dropout": 0.0},
        "wild": {"train.learning_rate": 1e30, "seeds": [1]},
    }
    content = {"job": job, "seeds": [1, 2], "variants": variants, "budget": {"concurrent": 2}}
    sweep = write_yaml(folder / "sweep.yaml", content | {"promote": "swept", "serve": True})
    sweep_id, records = transduce_json("sweep", sweep, "--detach")["sweep_id"], Records()
    eventually(lambda: len(records.children(sweep_id)) > 2 and finished_trials(sweep_id), seconds=600)
    driver(sweep_id).kill()
    eventually(lambda: transduce_json("jobs", "status", sweep_id)["status"] == "interrupted")
    return SimpleNamespace(id=sweep_id, finished=finished_trials(sweep_id), report=transduce("report", sweep_id))


@pytest.fixture(scope="module")
def resumed(killed):
    return transduce_json("jobs", "resume", killed.id, env={"TRANSDUCE_API_KEY": KEY})


def test_an_interrupted_sweep_has_a_partial_report(killed):
    assert "partial" in killed.report.stdout
    assert "Downloading" not in killed.report.stderr


def test_a_sweeps_job_cannot_change_on_a_resume(killed):
    assert "cannot change" in transduce("jobs", "resume", killed.id, "train.steps=5", expect=2).stderr


def test_a_resume_runs_only_the_unfinished_trials_and_on_the_same_data(killed, resumed):
    children = Records().children(killed.id)
    assert killed.finished.items() <= finished_trials(killed.id).items()
    assert sorted(map(outcome, children)) == ["diverged", *["succeeded"] * 4]
    [data_hash] = {child.state.data_hash for child in children}
    assert data_hash


def test_the_report_has_a_winner_and_marks_a_diverged_row(killed, resumed):
    baseline, learns, wild = resumed["rows"]
    assert (resumed["status"], resumed["winner"]) == ("succeeded", "learns")
    assert (wild["status"], wild["bleu"]) == ("diverged", None)
    assert learns["bleu"] == pytest.approx(sum(trial["bleu"] for trial in learns["trials"]) / 2)
    assert learns["difference"] == pytest.approx(learns["bleu"] - baseline["bleu"])
    assert None not in (learns["p_value"], learns["flops"])
    assert transduce_json("report", killed.id)["rows"] == resumed["rows"]


def test_only_the_winner_sees_the_test_set(killed, resumed):
    assert resumed["test"]["bleu"] is not None
    assert not any(key.startswith("test_") for child in Records().children(killed.id) for key in child.metrics)


def test_the_winner_is_registered_once(killed, resumed):
    assert transduce_json("promote", killed.id, "--name", "swept")["version"] == "1"


def test_the_winner_is_served_before_the_toy_model_and_under_the_submitters_key(resumed, client):
    assert client.post("/translate", json={"q": "one"}).status_code == 400
    for name, version in ((None, "swept/1"), ("synthetic-en-de", "synthetic-en-de/1")):
        assert client.post("/translate", json={"q": "one", "model": name, "api_key": KEY}).json()["model"] == version


def test_that_key_can_be_taken_off_again(resumed, client):
    transduce("serve", "synthetic-en-de", "--allow-unauthenticated")
    assert client.post("/translate", json={"q": "one"}).json()["model"] == "synthetic-en-de/1"


def test_asha_stops_optunas_poor_points_and_frees_their_workers(tmp_path):
    job = toy_job(tmp_path, steps=120, validate_every=30, learning_rate=0.01)
    # These points learn nothing, and are slow enough to be halted long before their end.
    space = {"train.learning_rate": {"loguniform": [1e-8, 1e-7]}, "train.micro_batch_tokens": [20, 25]}
    search = {"method": "optuna", "samples": 2, "space": space}
    content = {"job": job, "metric": "dev_perplexity", "search": search, "asha": {}, "budget": {"concurrent": 1}}
    report = transduce_json("sweep", write_yaml(tmp_path / "sweep.yaml", content))
    assert [row["status"] for row in report["rows"]] == ["succeeded", "pruned", "pruned"]
    assert report["winner"] == "baseline"
    trials = trial_records(Records(), report["sweep_id"])
    assert sorted(run.metrics["step"] < 120 for run in trials.values()) == [False, True, True]
    assert sorted(run.status for run in trials.values()) == ["stopped", "stopped", "succeeded"]
    assert "ASHA at step 30" in report["rows"][1]["trials"][0]["error"]


def test_a_spent_budget_halts_the_running_trial_and_starts_no_more(tmp_path):
    variants = {"baseline": {}, "later": {"model.heads": 1}}
    budget = {"minutes": 0.1, "concurrent": 1}
    content = {"job": toy_job(tmp_path, steps=20_000), "variants": variants, "budget": budget}
    done = transduce("sweep", write_yaml(tmp_path / "sweep.yaml", content), "--json", expect=1)
    assert [row["status"] for row in json.loads(done.stdout)["rows"]] == ["stopped", "not run"]
    assert "budget.minutes ran out" in done.stderr
