"""What is recorded when a stop meets a job that is starting. tests/clusters has the real Ray."""

import pytest

from orchestrator.base.processes import free_port
from orchestrator.cluster.job_status import checked
from orchestrator.cluster.job_stops import TAKEN_DOWN, starting
from orchestrator.cluster.ray_api import Cluster
from orchestrator.tracking.records import Records
from orchestrator.tracking.run_state import RunState
from tests.homes import use_home_with_mlflow
from workers.base.errors import WorkFailed

pytestmark = pytest.mark.slow


@pytest.fixture
def records(tmp_path_factory, monkeypatch):
    use_home_with_mlflow(monkeypatch, tmp_path_factory.getbasetemp() / "records-home")
    return Records()


def test_the_errors_that_a_stop_causes_are_no_failure_until_the_next_attempt(records):
    sweep = records.create("sweep", "sweep", {}, RunState(attempt="gone-1", stop=TAKEN_DOWN))
    trial = records.create("trial", "trial", {}, RunState(sweep=sweep))
    assert checked(records, records.get(sweep)).status == "stopped"
    for run_id in (trial, sweep):
        records.close(run_id, "failed", "Failed to connect to GCS", "worker")
        assert (records.get(run_id).status, records.state(run_id).error) == ("stopped", TAKEN_DOWN)
    records.reopen(sweep)
    records.close(sweep, "failed", "No trial finished.")
    assert records.get(sweep).status == "failed"


def test_a_submission_that_finds_the_stack_gone_is_stopped_and_a_resume_is_unchanged(records):
    gone = Cluster(f"http://127.0.0.1:{free_port()}", None, embedded=True)
    new, resumed = (records.create(name, "train", {}) for name in ("new", "resumed"))
    records.close(resumed, "succeeded")
    for run_id, status in ((new, "stopped"), (resumed, "succeeded")):
        with pytest.raises(WorkFailed, match=f"jobs resume {run_id}"), starting(records, gone, run_id):
            pass
        assert records.get(run_id).status == status
