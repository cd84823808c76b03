import os
import uuid
from pathlib import Path

import pytest

from orchestrator.client.cleanup import clean
from orchestrator.serving.deploy.served_record import ServedSet, remember
from orchestrator.serving.settings import EndpointSettings, Member
from orchestrator.tracking.records import Records
from orchestrator.tracking.registry import Registry
from orchestrator.tracking.run_state import RunState
from tests.command import transduce_json
from tests.homes import use_home_with_mlflow
from workers.base.home import transduce_home
from workers.base.locations import Location
from workers.training.checkpoints import TENSOR_FILES, CheckpointStore, State
from workers.training.position import Position

pytestmark = pytest.mark.slow


@pytest.fixture
def home(tmp_path, monkeypatch):
    return use_home_with_mlflow(monkeypatch, tmp_path / "home")


def folder(path):
    path.mkdir(parents=True, exist_ok=True)
    (path / "content").write_bytes(b"x" * 100)
    return path


def draft_in(parent, abandoned=True):
    path = folder(parent / f".name.{uuid.uuid4().hex}.draft")
    for each in (path, path / "content") if abandoned else (path,):
        os.utime(each, (0, 0))
    return path


def ended(records, home, status, config=None, kind="train", best=None, cause="", **tags):
    """With checkpoints of steps 10 to 40."""
    run_id = records.create(status, kind, config or {}, RunState(**tags))
    for step in (10, 20, 30, 40):
        state = State(Position(step=step, best_step=best), {})
        with CheckpointStore(Location(str(home / "runs" / run_id))).saving(state) as draft:
            for name in TENSOR_FILES:
                (draft / name).write_bytes(b"tensors")
    folder(home / "runs" / run_id / "model")
    if status != "running":
        records.close(run_id, status, cause=cause)
    return run_id


def steps(home, run_id):
    return sorted(int(path.name[5:]) for path in (home / "runs" / run_id).glob("checkpoints/step-*"))


def files(home):
    return {path: path.stat().st_size for path in home.rglob("*") if path.is_file() and path.suffix != ".lock"}


def test_clean_removes_what_nothing_needs_and_nothing_while_in_doubt(home, tmp_path):
    records, every = Records(), [10, 20, 30, 40]
    parent = folder(home / "models" / ("aa11" * 5) / "fetched")
    expected = {
        ended(records, home, "succeeded", data_hash="bb22" * 5): [40],
        ended(records, home, "succeeded", {"train": {"average_last": 2}}, best=10): [10, 30, 40],
        (damaged := ended(records, home, "succeeded")): every,
        (stopped := ended(records, home, "stopped", {"data": {"tokenizer": str(parent)}}, data_hash="cc33" * 5)): every,
        ended(records, home, "failed", cause="diverged"): every,
        ended(records, home, "stopped", kind="trial"): every,
        ended(records, home, "stopped", kind="trial", cause="pruned"): [],
        ended(records, home, "succeeded", kind="trial"): [],
        (deleted := ended(records, home, "stopped", data_hash="dd44" * 5)): [],
        (registered := ended(records, home, "succeeded", data_hash="ee55" * 5, model_artifact="model")): [],
        (running := ended(records, home, "running")): every,
    }
    (home / "runs" / damaged / "checkpoints/step-000000040" / TENSOR_FILES[1]).write_bytes(b"damaged")
    (Path(records.get(unconfigured := ended(records, home, "stopped")).artifact_uri[7:]) / "config.json").unlink()
    expected[unconfigured] = every
    Registry(records).promote(registered, "kept")
    for run_id in (deleted, registered):
        records.client.delete_run(run_id)
    needed = [parent, *(folder(home / "prepared" / name) for name in ("bb22" * 5, "cc33" * 5, "ee55" * 5))]
    needed += [draft_in(home / "cache", abandoned=False), folder(tmp_path / "elsewhere")]
    needed += [folder(home / name) for name in ("models/en-de", "models/.git", "inputs/corpus", "cache/face")]
    os.utime(home / "models/.git", (0, 0))
    (home / "prepared" / ("ff66" * 5)).symlink_to(tmp_path / "elsewhere")
    waste = [folder(home / "prepared" / ("dd44" * 5)), folder(home / "cache" / ("ab77" * 5))]
    waste += [draft_in(home / "prepared"), draft_in(home / "models")]
    draft = draft_in(home / "runs" / stopped / "checkpoints")

    assert "a job is running" in clean(dry_run=False).kept[0]
    assert {run_id: steps(home, run_id) for run_id in expected} == expected and not draft.exists()
    records.close(running, "stopped")
    stranger = folder(home / "runs" / ("f" * 32))
    assert str(stranger) in clean(dry_run=False).kept[0]
    assert all(map(Path.exists, [*waste, stranger]))
    stranger.rename(tmp_path / "stranger")

    before = files(home)
    planned = transduce_json("clean", "--dry-run")
    assert (sorted(each["path"] for each in planned["removed"]), files(home)) == (sorted(map(str, waste)), before)
    assert [each.path for each in clean(dry_run=False).removed] == [each["path"] for each in planned["removed"]]
    assert sum(before.values()) - sum(files(home).values()) == planned["bytes"] == 400
    assert all((path / "content").exists() for path in [*needed, *(home / "runs" / r / "model" for r in expected)])


def test_copies_stay_for_a_served_model_and_for_a_clusters_job_but_not_for_a_colleagues_own(home, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", Records().uri)
    records = Records()
    model, corpus = folder(home / "models" / ("aa11" * 5) / "fetched"), folder(home / "cache" / ("bb22" * 5))
    (model / "model.json").touch()
    (transduce_home() / "stack").mkdir(exist_ok=True)
    remember(ServedSet(members=(Member(reference="en-de@champion"),), settings=EndpointSettings()))
    records.create("theirs", "train", {}, RunState(home="/home/colleague"))
    shared = records.create("shared", "train", {}, RunState(home="/home/colleague", cluster="http://127.0.0.1:1"))
    assert not clean(dry_run=False).removed
    records.close(shared, "succeeded")
    assert [each.path for each in clean(dry_run=False).removed] == [str(corpus)] and model.exists()


def test_converted_models_go_even_from_a_home_that_has_never_had_a_job(tmp_path, monkeypatch):
    monkeypatch.setenv("TRANSDUCE_HOME", str(tmp_path))
    converted, own = folder(tmp_path / "converted" / ("a" * 20)), folder(tmp_path / "converted/mine")
    assert [waste.path for waste in clean(dry_run=False).removed] == [str(converted)]
    assert own.exists() and not converted.exists()
