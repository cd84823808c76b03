import pytest

from orchestrator.serving.deploy import follower as following
from orchestrator.serving.deploy.follower import Follower
from orchestrator.serving.replica.board import UnusableModel
from orchestrator.serving.settings import Member
from orchestrator.tracking.logged_models import log_model
from orchestrator.tracking.records import Records
from orchestrator.tracking.registry import Registry
from tests.homes import use_home_with_mlflow
from tests.toy import untrained_model
from workers.base.errors import BadInput, WorkFailed
from workers.models.folder import WEIGHTS_FILE

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        use_home_with_mlflow(patch, tmp_path_factory.mktemp("home"))
        records, run_ids = Records(), []
        for seed in (1, 2):
            run_ids.append(records.create("untrained", "train", {}))
            log_model(records, run_ids[-1], untrained_model(tmp_path_factory.mktemp("run") / "model", seed), [])
            records.close(run_ids[-1], "succeeded")
        yield run_ids


def members(*references):
    return [Member(reference=reference) for reference in references]


def test_at_the_start_what_does_not_load_falls_back_or_is_left_out_until_it_does(runs, tmp_path, monkeypatch):
    monkeypatch.setattr(following, "REFETCH_SECONDS", 0)
    registry, deployed, absent = Registry(Records()), [], str(tmp_path / "absent")

    def deploy(models):
        if "restored/2" in (pinned := [model.pinned for model in models]):
            raise UnusableModel("it is broken", "restored/2", True)
        deployed.append(pinned)

    for run in runs:
        registry.promote(run, "restored")
    with pytest.raises(BadInput, match="absent"):
        Follower(members("restored/1", absent), registry.pin, deploy)
    with pytest.raises(UnusableModel):
        Follower(members("restored/1", "restored"), registry.pin, deploy).start()

    earlier = {absent: absent, "restored": "restored/1", "restored/2": "restored/2"}
    kept = [Member(reference=name, pinned=pinned, is_optional=True) for name, pinned in earlier.items()]
    follower = Follower(kept, registry.pin, deploy)
    follower.start()
    follower.catch_up()
    assert deployed == [["restored/1"]]
    assert {each.reference: each.pinned for each in follower.members} == earlier
    assert [bool(each.problem) for each in follower.members] == [True, False, True]
    assert follower.aliases["restored/1"]["failed_swap"]["error"] == "it is broken"
    untrained_model(tmp_path / "absent")
    follower.catch_up()
    assert (deployed[1:], follower.members[0].problem) == ([[absent, "restored/1"]], None)


def test_a_broken_version_is_tried_once_reported_and_holds_no_other_alias_back(runs):
    registry, deployed = Registry(Records()), []

    def deploy(models):
        deployed.append([model.pinned for model in models])
        if "left/2" in deployed[-1]:
            raise WorkFailed("no answer from http://user:password@store")

    for name in ("left", "right"):
        registry.promote(runs[0], name)
    follower = Follower(members("left@champion", "right", "right/1"), registry.pin, deploy)
    for name in ("left", "right"):
        registry.promote(runs[1], name)
    follower.catch_up()
    follower.catch_up()
    assert deployed == [
        ["left/2", "right/1", "right/1"],
        ["left/1", "right/1", "right/1"],
        ["left/1", "right/2", "right/1"],
    ]
    failure = follower.aliases["left/1"]["failed_swap"]
    assert (failure["pinned"], failure["error"]) == ("left/2", "no answer from http://store")
    registry.roll_back("left")
    follower.catch_up()
    assert follower.aliases == {
        "left/1": {"follows": "left@champion", "failed_swap": None},
        "right/2": {"follows": "right", "failed_swap": None},
    }
    assert len(deployed) == 3


def test_a_version_that_cannot_be_fetched_is_fetched_again(runs, monkeypatch):
    monkeypatch.setattr(following, "REFETCH_SECONDS", 0)
    registry, deployed = Registry(Records()), []
    registry.promote(runs[0], "fetched")
    follower = Follower(members("fetched"), registry.pin, deployed.append)
    registry.promote(runs[1], "fetched")
    weights = registry.fetch("fetched")[-1] / WEIGHTS_FILE
    away = weights.rename(weights.with_suffix(".away"))
    follower.catch_up()
    assert "is missing" in follower.aliases["fetched/1"]["failed_swap"]["error"]
    assert not deployed
    away.rename(weights)
    follower.catch_up()
    assert follower.aliases == {"fetched/2": {"follows": "fetched", "failed_swap": None}}


@pytest.mark.parametrize(("cause", "served"), [(WorkFailed("no room"), "2"), (UnusableModel("", "", True), "1")])
def test_a_failed_restore_and_a_version_that_lacked_room_are_tried_again(runs, monkeypatch, cause, served):
    monkeypatch.setattr(following, "REDEPLOY_SECONDS", 0)
    registry, name, deployed = Registry(Records()), f"retried-{served}", []

    def deploy(models):
        deployed.append(models[0].version)
        if len(deployed) <= 2:
            raise cause

    registry.promote(runs[0], name)
    follower = Follower(members(name), registry.pin, deploy)
    registry.promote(runs[1], name)
    with pytest.raises(WorkFailed):
        follower.catch_up()
    follower.catch_up()
    assert (deployed[:3], deployed[-1]) == (["2", "1", "1"], served)
