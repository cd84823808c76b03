"""One run through every fault of a single machine: a killed worker, a killed driver, a stop, a killed stack."""

import json
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

from benchmarks.soak import doubled_points
from orchestrator.base.access import KeyDigest
from orchestrator.client.submission import Submitted
from orchestrator.serving.deploy.served_record import ServedSet, remember, remembered
from orchestrator.serving.settings import EndpointSettings, Member
from orchestrator.spec.job import job_from
from orchestrator.tracking.model_folders import locate_model
from orchestrator.tracking.records import Records
from tests.clusters.actors import ACTORS, train_workers
from tests.clusters.embedded.probes import all_processes, driver, ray_api
from tests.clusters.warm_starts import kill
from tests.command import eventually, transduce, transduce_json, write_yaml
from tests.toy import toy_job, toy_pairs, untrained_model, write_tsv
from tests.training import plan_of, train_on_rank, weights
from workers.base.home import transduce_home
from workers.training.checkpoints import CheckpointStore

KEYS = {"workers": 2, "zero_stage": 2, "checkpoint_every": 7, "average_last": 3, "log_every": 1, "validate_every": 25}


def remember_a_sound_and_a_vanished_model():
    gone, sound = (str(transduce_home() / "stack" / name) for name in ("gone", "sound"))
    untrained_model(Path(sound))
    settings = EndpointSettings(key=KeyDigest.of("key"), engine="pytorch", is_remembered=True)
    remember(ServedSet(members=[Member(reference=gone), Member(reference=sound)], settings=settings))
    return gone, sound


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """It has no end until its last resume sets one, so every fault finds it running."""
    folder, records, seen = tmp_path_factory.mktemp("faults"), Records(), SimpleNamespace()
    raw = toy_job(folder, steps=10**6, **KEYS)
    job = Submitted(records, transduce_json("train", write_yaml(folder / "job.yaml", raw), "--detach")["job_id"])
    store, resume = (
        CheckpointStore(job_from(raw).run_folder(job.job_id)),
        partial(transduce, "jobs", "resume", job.job_id),
    )

    def wait_for_a_checkpoint(restarts):
        step = store.newest_step()
        eventually(lambda: len(job.record().state.restarts) == restarts and store.newest_step() > step)

    wait_for_a_checkpoint(restarts=0)
    train_workers(ray_api("GET", ACTORS))[0].kill()

    wait_for_a_checkpoint(restarts=1)
    driver(job.job_id).kill()
    eventually(lambda: job.status()["status"] != "running")
    resume("--detach")

    wait_for_a_checkpoint(restarts=2)
    seen.stopped = transduce_json("jobs", "stop", job.job_id)
    seen.reshaping = resume("model.d_ff=64", expect=2)
    resume("--detach")

    wait_for_a_checkpoint(restarts=3)
    kill(all_processes())
    seen.remembered = remember_a_sound_and_a_vanished_model()
    seen.last = store.newest_step() + 10
    resume(f"train.steps={seen.last}", "--detach")
    assert job.wait(timeout=600)["status"] == "succeeded"
    return SimpleNamespace(folder=folder, id=job.job_id, **vars(seen))


@pytest.fixture(scope="module")
def unbroken(run, ranks):
    plan = plan_of(job_from(toy_job(run.folder, steps=run.last, **KEYS)), run.folder)
    _, recorder = ranks(2).run(train_on_rank, plan)
    return SimpleNamespace(weights=weights(plan), points=recorder.points)


def test_the_weights_are_the_unbroken_runs_to_the_bit(run, unbroken):
    assert_close(load_file(locate_model(run.id).folder / "weights.safetensors"), unbroken.weights, rtol=0, atol=0)


def test_the_curves_are_the_unbroken_runs_with_no_point_doubled(run, unbroken):
    records = Records()
    assert dict(records.history(run.id, "loss")) == {step: point["loss"] for step, point in unbroken.points.items()}
    assert [step for step, _ in records.history(run.id, "dev_bleu")] == [*range(25, run.last, 25), run.last]
    assert doubled_points(records, run.id) == 0


def test_it_stays_one_job_that_tells_of_its_attempts(run):
    newest, before = Records().jobs()[:2]
    assert newest.run_id == run.id and before.ended <= newest.started
    assert (newest.state.attempts, len(newest.state.restarts)) == (4, 4)
    assert "A worker was lost" in str(newest.state.notices)
    assert "Resumed from the checkpoint" in transduce("jobs", "logs", run.id).stdout


def test_a_stopped_job_says_so_and_cannot_change_its_shape(run):
    assert run.stopped["status"] == "stopped"
    assert "model.d_ff cannot change" in run.reshaping.stderr


def test_the_new_stack_serves_again_what_still_exists_with_its_settings(run):
    started, (gone, sound) = transduce("up", "--json"), run.remembered
    urls, [served] = (json.loads(started.stdout)[key] for key in ("urls", "models"))
    assert (served["pinned"], served["engine"]) == (sound, "pytorch")
    assert "is not being served" in " ".join(started.stderr.split())
    ask = partial(httpx.post, f"{urls['endpoint']}/translate", timeout=60)
    assert [ask(json={"q": "one", "api_key": key}).status_code for key in ("key", "wrong")] == [200, 403]
    assert [member.reference for member in remembered().members] == [gone, sound]


def test_it_can_go_on_with_another_layout(run):
    last = run.last + 10
    resumed = transduce_json("jobs", "resume", run.id, f"train.steps={last}", "train.workers=1", "train.zero_stage=0")
    assert (resumed["status"], resumed["run_id"], resumed["step"]) == ("succeeded", run.id, last)
    assert doubled_points(Records(), run.id) == 0


def test_it_cannot_go_on_with_a_changed_corpus(run):
    record = Records().get(run.id)
    write_tsv(run.folder / "train.tsv", toy_pairs(400, seed=5))
    refusal = transduce("jobs", "resume", run.id, f"train.steps={run.last + 100}", expect=2).stderr
    assert f"data.train: {run.folder / 'train.tsv'} has changed" in refusal
    assert Records().get(run.id) == record
