import pytest

from orchestrator.promotion import promote
from orchestrator.tracking.records import Records
from orchestrator.tracking.registry import Registry
from tests.toy import toy_pairs
from workers.errors import BadInput

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def records():
    return Records()


def finished_run(records, wrong, **tags):
    """Its translations of the first `wrong` of 100 dev sentences are wrong."""
    run_id = records.create("scripted", "train", {"data": {"target": "de"}})
    dev = [
        {
            "source": s,
            "reference": t,
            "output": "null" if n < wrong else t,
            "warnings": [],
            "log_probability": -1,
            "tokens": 2,
        }
        for n, (s, t) in enumerate(toy_pairs(100))
    ]
    records.save_json(run_id, "dev/model.json", dev)
    records.tag(run_id, **{"model_artifact": "model", "dev_hash": "same", "languages": "en to de"} | tags)
    records.close(run_id, "succeeded")
    return run_id


def test_a_significantly_better_champion_stays_unless_forced_and_rollback_walks_back(records):
    registry = Registry(records)
    good, nearly, poor = (finished_run(records, wrong) for wrong in (10, 11, 60))
    assert [promote(records, run, "guarded").version for run in (good, good, nearly)] == ["1", "1", "2"]
    with pytest.raises(BadInput, match=r"guarded/2 is significantly better.*--force"):
        promote(records, poor, "guarded")
    assert registry.pin("guarded") == "guarded/2"
    assert promote(records, poor, "guarded", force=True).version == "3"
    assert [registry.roll_back("guarded") for _ in range(2)] == ["2", "1"]
    assert registry.pin("guarded@champion") == "guarded/1"
    with pytest.raises(BadInput, match="no earlier champion"):
        registry.roll_back("guarded")


def test_another_dev_set_is_not_compared_and_another_language_is_refused(records):
    promote(records, finished_run(records, 0), "other")
    assert "not compared" in promote(records, finished_run(records, 90, dev_hash="new"), "other").note
    with pytest.raises(BadInput, match="en to de, and this model en to fr"):
        promote(records, finished_run(records, 0, languages="en to fr"), "other")


def test_a_run_without_a_model_cannot_be_promoted(records):
    with pytest.raises(BadInput, match="delivered no model"):
        promote(records, finished_run(records, 0, model_artifact=""), "none")
