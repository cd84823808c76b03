"""Jobs on a cluster that we did not start. Its nodes see neither our code, nor the user's files, nor each other's."""

import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

import orchestrator
from benchmarks.soak import doubled_points
from orchestrator.base.code_archive import CODE_ROOT, SHIPPED_PACKAGES
from orchestrator.base.processes import free_port
from orchestrator.client.submission import Submitted
from orchestrator.spec.job import job_from
from orchestrator.tracking.logged_models import log_model
from orchestrator.tracking.model_folders import locate_model
from orchestrator.tracking.records import Records
from orchestrator.tracking.registry import Registry
from tests.clusters.actors import ACTORS, engines
from tests.clusters.foreign.site import BUCKET, Site, can_hide_folders
from tests.clusters.warm_starts import warm_starts
from tests.command import eventually, transduce, transduce_json, write_yaml
from tests.needs import need, need_program
from tests.public_models import tiny_model
from tests.toy import toy_job, toy_pairs, untrained_model
from tests.training import plan_of, train_on_rank, weights
from workers.base.errors import BadInput
from workers.base.locations import Location
from workers.bulk.shards import SHARD_ITEMS
from workers.training.checkpoints import CheckpointStore

STORAGE = f"s3://{BUCKET}/team"
STEPS = 200


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    return tmp_path_factory.mktemp("laptop")


@pytest.fixture(scope="module")
def site(tmp_path_factory, laptop):
    need_program("weed")
    need(can_hide_folders(), "the right to make mount namespaces")
    hidden = [laptop, *(CODE_ROOT / package for package in SHIPPED_PACKAGES)]
    with (
        tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp") as temporary,
        pytest.MonkeyPatch.context() as patch,
        warm_starts(patch),
    ):
        site = Site(tmp_path_factory.mktemp("site"), Path(temporary), hidden)
        try:
            site.start()
            own = {"RAY_AUTH_TOKEN": site.token, "MLFLOW_TRACKING_URI": site.mlflow_url}
            for name, value in (own | site.s3 | {"TRANSDUCE_HOME": str(laptop / "home")}).items():
                patch.setenv(name, value)
            yield site
            transduce("down")  # the dashboard
        finally:
            site.close()


@pytest.fixture
def two_nodes(site):
    if "second" not in site.services:
        site.start_second_node()


def restarted_workers(job):
    return [restart.workers for restart in job.record().state.restarts]


def test_a_wrong_token_key_or_bucket_is_refused_before_anything_is_recorded(site, laptop, monkeypatch):
    job = toy_job(laptop) | {"storage": STORAGE}
    with pytest.raises(BadInput, match="s3://no-such-bucket/x cannot be written"):
        orchestrator.submit(job | {"storage": "s3://no-such-bucket/x"}, address=site.ray_url)
    with pytest.raises(BadInput, match=r"data\.dev: s3://bucket/none\.tsv does not exist"):
        orchestrator.submit(job | {"data": job["data"] | {"dev": "s3://bucket/none.tsv"}}, address=site.ray_url)
    path, env = write_yaml(laptop / "job.yaml", job), {"AWS_SECRET_ACCESS_KEY": "wrong"}
    assert "credentials" in transduce("train", path, "--address", site.ray_url, env=env, expect=2).stderr
    monkeypatch.setenv("RAY_AUTH_TOKEN", "wrong")
    with pytest.raises(BadInput, match="wants its token"):
        orchestrator.submit(job, address=site.ray_url)
    assert not Records().jobs()


@pytest.fixture(scope="module")
def survivor(site, laptop):
    """A run that begins on one node and grows onto a second. Then S3, MLflow and that node go away in turn."""
    # Dropout masks depend on the layout. Without them, only rounding does.
    keys = {"steps": STEPS, "learning_rate": 2e-4, "adam_epsilon": 1e-4, "checkpoint_every": 10, "log_every": 1}
    raw = toy_job(laptop, workers=2, min_workers=1, zero_stage=2, grow_every_minutes=0.02, **keys) | {
        "storage": STORAGE
    }
    raw["model"] = raw["model"] | {"dropout": 0.0}
    job = orchestrator.submit(raw, address=site.ray_url, register="theirs")
    store = CheckpointStore(job_from(raw).run_folder(job.job_id))
    alone = eventually(store.newest_step)
    [worker] = site.train_workers()
    worker.suspend()  # or it would finish the run before the node has joined
    site.start_second_node()
    eventually(lambda: len(site.train_workers()) == 2)
    step = store.newest_step()
    eventually(lambda: store.newest_step() > step)

    site.kill("s3")
    eventually(lambda: "The storage fails" in str(job.status()["notices"]))
    site.kill("mlflow")
    site.start_s3()
    eventually(site.has_bucket)
    step = store.newest_step()
    eventually(lambda: store.newest_step() >= step + 20)
    site.kill("second")
    eventually(lambda: Location(f"{STORAGE}/runs/{job.job_id}/model/model.json").exists(), seconds=600)
    site.start_mlflow()
    return SimpleNamespace(job=job, status=job.wait(timeout=600), definition=job_from(raw), steps_alone=alone)


def test_a_run_grows_onto_a_new_node_and_shrinks_when_it_is_lost(survivor):
    assert (survivor.status["status"], survivor.status["registered"]) == ("succeeded", "theirs/1")
    assert restarted_workers(survivor.job) == [2, 1]
    grown, shrunk = survivor.job.record().state.restarts
    assert survivor.steps_alone <= grown.step < shrunk.step


def test_its_curve_is_whole_though_mlflow_was_away(survivor):
    records, run_id = Records(), survivor.job.job_id
    assert [step for step, _ in records.history(run_id, "loss")] == list(range(1, STEPS + 1))
    assert doubled_points(records, run_id) == 0


def test_it_ends_with_the_unbroken_runs_weights(survivor, laptop, ranks):
    unbroken = plan_of(survivor.definition, laptop)
    ranks(1).run(train_on_rank, unbroken)
    for reference in ("theirs", survivor.status["model"]):
        delivered = load_file(locate_model(reference).folder / "weights.safetensors")
        assert_close(delivered, weights(unbroken), rtol=0, atol=1e-3)


def test_the_users_key_reaches_neither_its_log_nor_rays_list_of_jobs(survivor, site):
    assert (
        os.environ["AWS_SECRET_ACCESS_KEY"]
        not in survivor.job.logs() + site.ask_ray("/api/jobs/").raise_for_status().text
    )


def test_storage_and_mlflow_that_the_nodes_cannot_reach_are_named(site, two_nodes, laptop, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{laptop}/own.db")
    monkeypatch.chdir(laptop)
    with pytest.raises(BadInput) as refusal:
        orchestrator.submit(toy_job(laptop), address=site.ray_url)
    assert f"2 of 2 node(s) cannot use {laptop / 'home'}" in str(refusal.value)
    assert "2 of 2 node(s) cannot use MLflow" in str(refusal.value)
    assert "TRANSDUCE_SEND_CREDENTIALS" in str(refusal.value)


def test_a_folder_in_s3_is_replaced_whole_and_keeps_odd_names(site, tmp_path):
    place = Location(f"{STORAGE}/a folder+ü")
    for names in (["old", "seal"], ["corpus.en.gz", "seal"]):
        with place.writing_folder("seal") as draft:
            for name in names:
                (draft / name).write_bytes(name.encode())
    with pytest.raises(KeyError), place.writing_folder("seal"):
        raise KeyError
    assert {path.name: path.read_text() for path in place.cached().iterdir()} == {name: name for name in names}
    place.remove()
    assert not place.exists()


def test_what_a_killed_transfer_left_is_cleared_and_a_live_ones_is_not(site, laptop):
    (abandoned := laptop / "home/cache/.scratch-killed/files").mkdir(parents=True)
    place = Location(f"{STORAGE}/file")
    place.write_bytes(b"content")
    with place.fetched() as first, place.fetched() as second:
        assert first.read_bytes() == second.read_bytes() == b"content"
    assert not list(abandoned.parents[1].glob(".scratch-*"))


def test_a_sweep_fine_tunes_a_public_models_folder_on_local_and_stored_corpora(site, two_nodes, laptop):
    tiny_model("marian", laptop / "parent")
    job = toy_job(laptop, init_from=str(laptop / "parent")) | {"storage": STORAGE}
    del job["model"], job["data"]["vocab_size"]
    Location(f"{STORAGE}/dev.tsv").write_bytes(Path(job["data"]["dev"]).read_bytes())
    job["data"]["dev"] = f"{STORAGE}/dev.tsv"
    variants = {"baseline": {"train.learning_rate": 1e-9}, "learns": {}}
    sweep = write_yaml(laptop / "sweep.yaml", {"job": job, "variants": variants, "metric": "dev_perplexity"})
    report = transduce_json("sweep", sweep, "--address", site.ray_url)
    assert (report["winner"], [row["status"] for row in report["rows"]]) == ("learns", ["succeeded"] * 2)


def test_a_batch_runs_on_both_nodes_from_s3_and_the_laptop_into_s3(site, two_nodes, laptop):
    model, there = untrained_model(laptop / "translator"), ("--address", site.ray_url, "--storage", STORAGE)
    (text := laptop / "long.en").write_text("".join(f"{line}\n" for line, _ in toy_pairs(3 * SHARD_ITEMS)))
    (document := laptop / "notes.md").write_text("# one two\n\n- three `code`\n")
    Location(stored := f"{STORAGE}/long.en").write_bytes(text.read_bytes())
    assert "cannot write to --output" in transduce("batch", model, stored, "-o", laptop, *there, expect=2).stderr
    submitted = transduce_json("batch", model, stored, document, "-o", f"{STORAGE}/out", *there, "--detach")
    eventually(lambda: len({each["node_id"] for each in engines(site.ask_ray(ACTORS))}) == 2, pause=0.1)
    assert Submitted(Records(), submitted["job_id"]).wait(timeout=600)["status"] == "succeeded"
    for file in (text, document):
        assert (
            Location(f"{STORAGE}/out/{file.name}").read_bytes().decode() == transduce("translate", model, file).stdout
        )


def test_the_cluster_serves_a_registered_model_and_one_in_s3_but_no_folder_of_the_users(site, two_nodes, laptop):
    folder, records, there = untrained_model(laptop / "served"), Records(), ("--address", site.ray_url)
    run_id = records.create("untrained", "train", {})
    log_model(records, run_id, folder, [])
    Registry(records).promote(run_id, "served")
    for path in folder.iterdir():
        Location(f"{STORAGE}/stored/{path.name}").write_bytes(path.read_bytes())
    assert "cannot see" in " ".join(transduce("serve", folder, *there, expect=2).stderr.split())
    url = transduce_json("serve", "served", f"{STORAGE}/stored", "--port", free_port(), *there)["urls"]["endpoint"]
    for name in ("served/1", f"{STORAGE}/stored"):
        assert httpx.post(f"{url}/translate", json={"q": "one", "model": name}).json()["model"] == name
    assert transduce_json("serve", "--stop", *there)["urls"]["endpoint"] is None


def test_a_job_on_the_cluster_can_be_stopped(site, laptop):
    job = orchestrator.submit(toy_job(laptop, steps=10**6) | {"storage": STORAGE}, address=site.ray_url)
    eventually(lambda: job.status()["phase"] != "queued")
    job.stop()
    assert job.status()["status"] == "stopped"
    assert site.ask_ray(f"/api/jobs/{job.job_id}-1").json()["status"] == "STOPPED"


def test_a_run_waits_for_a_lost_nodes_replacement_and_ends_with_the_unbroken_runs_weights(
    site, two_nodes, laptop, ranks
):
    keys = {"steps": 100, "checkpoint_every": 10, "max_restarts": 1}
    raw = toy_job(laptop, workers=2, zero_stage=2, **keys) | {"storage": STORAGE}
    job = orchestrator.submit(raw, address=site.ray_url)
    eventually(CheckpointStore(job_from(raw).run_folder(job.job_id)).newest_step)
    site.kill("second")
    eventually(lambda: "A worker was lost" in str(job.status()["notices"]))
    unbroken = plan_of(job_from(raw), laptop, "unbroken")
    ranks(2).run(train_on_rank, unbroken)
    # Ray gives up each try to place the workers, and those tries must not use up max_restarts.
    eventually(lambda: job.logs().count("WorkerGroupStartupTimeoutError") >= 2)
    site.start_second_node()

    status = job.wait(timeout=600)
    assert (status["status"], restarted_workers(job)) == ("succeeded", [2])
    assert doubled_points(Records(), job.job_id) == 0
    delivered = load_file(locate_model(status["model"]).folder / "weights.safetensors")
    assert_close(delivered, weights(unbroken), rtol=0, atol=0)
