"""One run, on a stack of its own, through every fault that a single machine can have."""

import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

from benchmarks.soak import KINDS, Fault, doubled_points, run_with_faults
from orchestrator.cluster.job_stops import stop_stack
from orchestrator.spec.job import job_from
from orchestrator.tracking.model_folders import locate_model
from orchestrator.tracking.records import Records
from tests.command import transduce
from tests.toy import toy_job, toy_pairs, write_tsv
from tests.training import plan_of, train_on_rank, weights

pytestmark = [pytest.mark.slow, pytest.mark.own_stack]


def test_a_killed_worker_driver_and_stack_and_a_stop_leave_the_unbroken_runs_weights(ranks, tmp_path, monkeypatch):
    keys = {"steps": 600, "workers": 2, "zero_stage": 2, "checkpoint_every": 7, "average_last": 3, "log_every": 1}
    job = job_from(toy_job(tmp_path, validate_every=200, **keys))
    unbroken = plan_of(job, tmp_path)
    _, whole = ranks(2).run(train_on_rank, unbroken)

    monkeypatch.setenv("TRANSDUCE_HOME", str(tmp_path / "home"))
    try:
        run_id = run_with_faults(job, [Fault(kind, step=1) for kind in KINDS])
    finally:
        stop_stack()
    assert_close(load_file(locate_model(run_id).folder / "weights.safetensors"), weights(unbroken), rtol=0, atol=0)
    records = Records()
    [record] = records.jobs()
    assert (record.state.attempts, len(record.state.restarts)) == (4, 4)
    assert "A worker was lost" in " ".join(record.state.notices)
    assert dict(records.history(run_id, "loss")) == {step: point["loss"] for step, point in whole.points.items()}
    assert [step for step, _ in records.history(run_id, "dev_bleu")] == [200, 400, 600]
    assert doubled_points(records, run_id) == 0

    write_tsv(tmp_path / "train.tsv", toy_pairs(400, seed=5))
    refusal = transduce("jobs", "resume", run_id, "train.steps=700", expect=2).stderr
    assert f"data.train: {tmp_path / 'train.tsv'} has changed" in refusal
    assert records.get(run_id) == record
