"""Which version a job's model is, and how that version stands, on the job's page and on Models."""

import json

import pytest

from orchestrator.promotion.champions import Promotion, promote
from orchestrator.promotion.gate import Verdict
from orchestrator.tracking.model_folders import locate_model
from orchestrator.tracking.registry import Registry
from orchestrator.tracking.run_state import RunState
from tests.dashboards.reading import commands, part, printed, rows, text, visit
from tests.dashboards.store import dev_set, finished_run
from tests.toy import untrained_model

pytestmark = pytest.mark.slow


@pytest.fixture
def registry(scratch):
    yield Registry(scratch)
    scratch.client.delete_registered_model("mine")


def registered(run_id):
    return json.loads(printed("jobs", "status", run_id, "--json"))["registered"]


def test_a_resumed_run_no_longer_goes_by_the_version_of_its_earlier_model(client, scratch, registry):
    run_id = finished_run(scratch, "resumed", dev_set(0.4))
    registry.promote(run_id, "mine")
    page = visit(client, f"/runs/{run_id}")
    assert "mine/1 champion" in text(part(page, "heading"))
    assert commands(part(page, "actions")) == [f"transduce serve {run_id}"]

    def check_that_it_has_no_version():
        page = visit(client, f"/runs/{run_id}")
        assert "mine/1" not in text(part(page, "heading")) + text(part(visit(client, "/"), "jobs"))
        assert "holds an earlier model" in text(part(page, "earlier-versions")) and registered(run_id) is None
        return page

    scratch.reopen(run_id)
    assert scratch.get(run_id).status == "running"
    check_that_it_has_no_version()
    # As the first release delivered again: it left the tag `registered` as it was.
    scratch.update(run_id, RunState(model_artifact="model-2", result={"dev_bleu": 50}))
    scratch.close(run_id, "succeeded")
    assert f"transduce promote {run_id} --name mine" in commands(check_that_it_has_no_version())
    registry.promote(run_id, "mine")
    assert registered(run_id) == "mine/2"


@pytest.mark.parametrize("is_swept", [False, True])
def test_a_version_that_the_gate_held_back_says_so_until_the_alias_moves(store, client, scratch, registry, is_swept):
    registry.promote(finished_run(scratch, "better", dev_set(0.1)), "mine")
    job_id = scratch.create("sweep", "sweep", scratch.config(store.sweep)) if is_swept else None
    run_id = finished_run(
        scratch, "worse", dev_set(0.4), **{"sweep": job_id, "variant": "base", "seed": "1"} if job_id else {}
    )
    if job_id:
        scratch.update(job_id, RunState(winner_run_id=run_id))
        scratch.close(job_id, "succeeded")
    refused = Promotion("mine", registry.register(run_id, "mine"), "1", Verdict("mine/1 is better."))
    scratch.update(job_id or run_id, RunState(promotion=refused.as_json()))
    for each in {job_id or run_id, run_id}:
        page = visit(client, f"/runs/{each}")
        assert "mine/2 held back" in text(part(page, "heading"))
        assert "mine/1 is better." in text(part(page, "held-back-mine"))
        assert [line for line in commands(page) if "promote" in line] == [
            "transduce promote mine/2 --name mine --force"
        ]
    assert [row[0] for row in rows(visit(client, "/models?name=mine"))] == ["2 held back", "1 champion"]
    for champion in (finished_run(scratch, "other", dev_set(0.5)), run_id):
        registry.promote(champion, "mine")
        page = visit(client, f"/runs/{run_id}")
        assert "held back" not in text(visit(client, "/models")) + text(page)
        assert (f"transduce promote {run_id} --name mine" in commands(page)) == (champion != run_id)


def test_a_version_from_a_folder_says_where_it_came_from(store, client, scratch, registry, tmp_path):
    folder = untrained_model(tmp_path / "theirs")
    promote(scratch, locate_model(str(folder)), "mine", engine="pytorch")
    run_id = registry.champion("mine").run_id
    for path in ("/", "/models?name=mine", f"/runs/{run_id}"):
        assert str(folder) in text(visit(client, path)), path
    assert text(part(visit(client, f"/runs/{run_id}"), "tabs")) == "Model Configuration"
    page = visit(client, f"/compare?a={store.weak}&b=mine")
    assert "mine/1 came from a folder" in text(page) and ["model.d_model", "512", "32"] in rows(part(page, "settings"))


def test_an_import_that_was_killed_is_not_offered_a_resume(client, scratch):
    run_id = scratch.create("theirs (imported)", "import", {}, RunState(imported_from="/theirs", submitted=1))
    page = visit(client, f"/runs/{run_id}")
    assert "Promote the folder again" in text(part(page, "cause")) and "jobs resume" not in text(page)
