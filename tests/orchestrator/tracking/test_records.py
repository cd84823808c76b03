"""What the record says after resumes, and of jobs that run elsewhere. On real MLflow, with no Ray."""

from contextlib import closing

import pytest

from orchestrator.base.processes import free_port
from orchestrator.base.validation import validated
from orchestrator.client.resumption import resume
from orchestrator.client.submission import Submitted
from orchestrator.cluster.ray_api import remember_cluster
from orchestrator.spec.sweep_spec import Sweep
from orchestrator.spec.variants import with_point
from orchestrator.tracking.logged_models import log_model
from orchestrator.tracking.model_folders import locate_model
from orchestrator.tracking.records import Record, Records
from orchestrator.tracking.run_log import RunLog
from orchestrator.tracking.run_state import RunState
from orchestrator.tracking.store import users_tracking_uri
from tests.homes import use_home_with_mlflow
from tests.toy import toy_job, untrained_model
from workers.base.errors import BadInput, WorkFailed

pytestmark = pytest.mark.slow


@pytest.fixture
def records(tmp_path_factory, monkeypatch):
    use_home_with_mlflow(monkeypatch, tmp_path_factory.getbasetemp() / "records-home")
    return Records()


def attempt(records, run_id, steps, loss):
    with closing(RunLog(run_id, lambda: records)) as log:
        for step in steps:
            log.progressed(step, {"step": step, "loss": loss, "progress": 0.5})


def test_repeated_steps_are_logged_once_unless_the_recipe_changed(records):
    run_id = records.create("resumed", "train", {})
    attempt(records, run_id, [1, 2, 3], 9.0)
    attempt(records, run_id, [2, 3, 4], 9.0)
    assert sorted(point.step for point in records.client.get_metric_history(run_id, "loss")) == [1, 2, 3, 4]
    records.update(run_id, RunState(recipe_changed="yes"))
    attempt(records, run_id, [2, 3], 2.0)
    assert records.history(run_id, "loss")[:3] == [(1, 9), (2, 2), (3, 2)]
    assert (records.get(run_id).metrics["step"], records.get(run_id).metrics["loss"]) == (3, 2)


@pytest.mark.parametrize("cluster", ["embedded:someone-else", f"http://127.0.0.1:{free_port()}"], ids=["home", "url"])
def test_a_job_on_a_cluster_that_cannot_be_asked_is_left_running_until_forced(records, cluster):
    job = Submitted(records, records.create("elsewhere", "train", {}, RunState(cluster=cluster, attempt="x-1")))
    with pytest.raises(WorkFailed, match="--force"):
        job.stop()
    assert job.status()["status"] == "running"
    job.stop(force=True)
    assert job.status()["status"] == "stopped"


def test_a_runs_tag_cannot_send_the_token_to_an_address_of_its_choosing(records):
    url = f"http://127.0.0.1:{free_port()}"
    job = Submitted(records, records.create("theirs", "train", {}, RunState(cluster=url, attempt="x-1")))
    with pytest.raises(WorkFailed, match="has not submitted to"):
        job.stop()
    remember_cluster(url)
    with pytest.raises(WorkFailed, match="does not answer"):
        job.stop()


def test_a_job_is_not_resumed_from_a_home_that_lacks_its_checkpoints(records, tmp_path):
    run_id = records.create("moved", "train", toy_job(tmp_path), RunState(storage="/elsewhere"))
    records.close(run_id, "failed", "API request to https://me:secret@mlflow.example/api failed")
    assert "secret" not in records.state(run_id).error
    with pytest.raises(BadInput, match="checkpoints in /elsewhere"):
        resume(run_id, {}, {}, None)


def test_a_pinned_model_keeps_its_weights_when_its_run_delivers_again(records, tmp_path):
    run_id = records.create("twice", "train", {})
    log_model(records, run_id, untrained_model(tmp_path / "1" / "model", 1), [])
    first = locate_model(run_id)
    log_model(records, run_id, untrained_model(tmp_path / "2" / "model", 2), [])
    assert locate_model(first.pinned).description == first.description != locate_model(run_id).description


def test_a_relative_sqlite_uri_means_the_users_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    assert users_tracking_uri() == f"sqlite:///{tmp_path}/mlflow.db"


def searched(space, samples, score):
    from orchestrator.kinds.sweep.suggestions import suggest_point

    job = {"data": {"name": "synthetic", "source": "en", "target": "de"}}
    search = {"method": "optuna", "samples": samples, "space": space}
    sweep = validated(Sweep, {"job": job, "seeds": [1], "variants": {"b": {}}, "baseline": "b", "search": search})
    trials, points = {}, []
    while sweep.points_to_draw and (point := suggest_point(sweep, sweep.search, trials)):
        sweep, name = with_point(sweep, point)
        points.append(*point.values())
        trials[name, 1] = Record("", "", name, "succeeded", 0, 0, "", RunState(), {"dev_bleu": score(points[-1])})
    return points


def test_optuna_follows_the_results_and_repeats_no_point():
    space = {"model.dropout": {"uniform": [0, 0.9]}}
    assert sum(searched(space, 12, lambda rate: rate)[4:]) > sum(searched(space, 12, lambda rate: -rate)[4:]) + 1
    assert sorted(searched({"model.heads": {"choice": [1, 2, 4, 8]}}, 10, float)) == [1, 2, 4]
