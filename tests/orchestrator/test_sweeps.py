"""Sweeps on the real embedded stack."""

import json

import httpx
import psutil
import pytest

from orchestrator.cluster.embedded import EmbeddedStack
from orchestrator.kinds.trial_ledger import outcome, trial_records
from orchestrator.tracking.records import Records
from tests.command import eventually, transduce, transduce_json, write_yaml
from tests.toy import toy_job, toy_pairs, write_tsv

pytestmark = pytest.mark.slow


def kill_driver(sweep_id):
    ray = EmbeddedStack()._services["ray"].process()
    drivers = []
    for process in ray.children(recursive=True):
        try:
            if process.cmdline()[-2:] == ["orchestrator.entrypoints.attempt", sweep_id]:
                drivers.append(process)
        except psutil.Error:
            continue
    [driver] = drivers
    driver.kill()


def test_a_killed_sweep_resumes_marks_a_diverged_row_and_deploys_its_winner(quickstart, tmp_path):
    job = toy_job(tmp_path, steps=150, learning_rate=0.01)
    job["data"]["test"] = write_tsv(tmp_path / "test.tsv", toy_pairs(30, seed=2))
    variants = {
        "baseline": {"train.learning_rate": 1e-5},
        "learns": {"model.dropout": 0.0},
        "wild": {"train.learning_rate": 1e30, "seeds": [1]},
    }
    content = {"job": job, "seeds": [1, 2], "variants": variants, "budget": {"concurrent": 2}}
    sweep = write_yaml(tmp_path / "sweep.yaml", content | {"promote": "swept", "serve": True})
    sweep_id, records = transduce_json("sweep", sweep, "--detach")["sweep_id"], Records()

    def finished():
        return {run.run_id: run.ended for run in records.children(sweep_id) if run.status == "succeeded"}

    eventually(lambda: len(records.children(sweep_id)) > 2, seconds=600)
    kill_driver(sweep_id)
    eventually(lambda: transduce_json("jobs", "status", sweep_id)["status"] == "interrupted")
    before = finished()
    assert before
    partial = transduce("report", sweep_id)
    assert "partial" in partial.stdout
    assert "Downloading" not in partial.stderr
    assert "cannot change" in transduce("jobs", "resume", sweep_id, "train.steps=5", expect=2).stderr
    try:
        report = transduce_json("jobs", "resume", sweep_id, env={"TRANSDUCE_API_KEY": "set after up"})
        url = transduce_json("status")["urls"]["endpoint"] + "/translate"
        assert httpx.post(url, json={"q": "one"}, timeout=60).status_code == 400
        for name, version in ((None, "swept/1"), ("synthetic-en-de", "synthetic-en-de/1")):
            body = {"q": "one", "model": name, "api_key": "set after up"}
            assert httpx.post(url, json=body, timeout=60).json()["model"] == version
    finally:
        transduce("serve", "synthetic-en-de", "--allow-unauthenticated")

    children = records.children(sweep_id)
    assert before.items() <= finished().items()
    assert sorted(map(outcome, children)) == ["diverged", *["succeeded"] * 4]
    assert len({child.state.data_hash for child in children}) == 1
    baseline, learns, wild = report["rows"]
    assert (report["status"], report["winner"], wild["status"], wild["bleu"]) == (
        "succeeded",
        "learns",
        "diverged",
        None,
    )
    assert learns["bleu"] == pytest.approx(sum(trial["bleu"] for trial in learns["trials"]) / 2)
    assert learns["difference"] == pytest.approx(learns["bleu"] - baseline["bleu"])
    assert None not in (learns["p_value"], learns["flops"], report["test"]["bleu"])
    assert not any(key.startswith("test_") for child in children for key in child.metrics)
    assert transduce_json("report", sweep_id)["rows"] == report["rows"]
    assert transduce_json("promote", sweep_id, "--name", "swept")["version"] == "1"


def test_asha_stops_optunas_poor_points_and_frees_their_workers(quickstart, tmp_path):
    job = toy_job(tmp_path, steps=400, validate_every=100, learning_rate=0.01)
    # These points learn nothing, and are slow enough to be halted long before their end.
    space = {"train.learning_rate": {"loguniform": [1e-8, 1e-7]}, "train.batch_tokens": [2000, 3000]}
    search = {"method": "optuna", "samples": 2, "space": space}
    content = {"job": job, "metric": "dev_perplexity", "search": search, "asha": {}, "budget": {"concurrent": 1}}
    report = transduce_json("sweep", write_yaml(tmp_path / "sweep.yaml", content))
    assert [row["status"] for row in report["rows"]] == ["succeeded", "pruned", "pruned"]
    assert report["winner"] == "baseline"
    trials = trial_records(Records(), report["sweep_id"])
    assert sorted(run.metrics["step"] < 400 for run in trials.values()) == [False, True, True]
    assert sorted(run.status for run in trials.values()) == ["stopped", "stopped", "succeeded"]
    assert "ASHA at step 100" in report["rows"][1]["trials"][0]["error"]


def test_a_spent_budget_halts_the_running_trial_and_starts_no_more(quickstart, tmp_path):
    variants = {"baseline": {}, "later": {"model.heads": 1}}
    content = {
        "job": toy_job(tmp_path, steps=20_000),
        "variants": variants,
        "budget": {"minutes": 0.2, "concurrent": 1},
    }
    done = transduce("sweep", write_yaml(tmp_path / "sweep.yaml", content), "--json", expect=1)
    assert [row["status"] for row in json.loads(done.stdout)["rows"]] == ["stopped", "not run"]
    assert "budget.minutes ran out" in done.stderr
