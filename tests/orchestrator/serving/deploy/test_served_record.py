import json
from dataclasses import asdict

import pytest

from orchestrator.base.access import KeyDigest
from orchestrator.serving.deploy.control import DIGEST_VARIABLE, _adders_key, stop_serving
from orchestrator.serving.deploy.served_record import (
    ServedSet,
    registry_in_use,
    remember,
    remembered,
    served_references,
)
from orchestrator.serving.settings import EndpointSettings, Member
from workers.base.errors import BadInput


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("TRANSDUCE_HOME", str(tmp_path / "home"))
    (tmp_path / "home/stack").mkdir(parents=True)
    return tmp_path / "home"


def set_of(*references, **settings):
    members = [Member(reference=name, pinned="en-de/2" if name == "en-de" else name) for name in map(str, references)]
    return ServedSet(members=members, settings=EndpointSettings(**settings), mlflow=registry_in_use())


def test_the_record_moves_with_the_home_holds_no_key_and_is_forgotten_on_request(home, monkeypatch):
    outside, settings = f"{home}-other/model", {"key": KeyDigest.of("the-key"), "engine": "pytorch", "port": 5050}
    remember(set_of("en-de", home / "runs/1/model", outside, **settings))
    moved = home.rename(home.with_name("moved"))
    monkeypatch.setenv("TRANSDUCE_HOME", str(moved))
    assert remembered() == set_of("en-de", moved / "runs/1/model", outside, **settings)
    assert served_references() == ["en-de", "en-de/2", f"{moved}/runs/1/model", outside]
    assert "the-key" not in (moved / "stack/endpoint.json").read_text()
    assert [stop_serving(None), stop_serving(None), remembered()] == [True, False, None]


@pytest.mark.parametrize(
    ("content", "words"), [({"format_version": 2}, "Upgrade"), ({"format_version": 1}, "damaged"), ([], "damaged")]
)
def test_a_later_or_damaged_record_is_refused_with_the_way_out(home, content, words):
    (home / "stack/endpoint.json").write_text(json.dumps(content))
    with pytest.raises(BadInput, match=rf"endpoint\.json.*{words}.*serve --stop"):
        remembered()


def test_names_are_not_looked_up_in_another_mlflow(home, monkeypatch):
    names, folders = set_of("en-de"), set_of("/a/folder", "s3://bucket/model")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{home}/mlflow/mlflow.db")  # as a job has it
    names.check_registry()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "https://user:secret@mlflow.example")
    folders.check_registry()
    with pytest.raises(BadInput, match="Unset MLFLOW_TRACKING_URI"):
        names.check_registry()
    assert set_of("en-de").mlflow == "https://mlflow.example"


def test_an_added_key_takes_nobodys_access_away():
    first, second = KeyDigest.of("first"), KeyDigest.of("second")
    settings = EndpointSettings().with_key(None).with_key(first).with_key(second).with_key(first).with_key(None)
    assert settings.keys == (first, second)


def test_a_job_does_not_bring_back_a_key_that_was_replaced_while_it_ran(monkeypatch):
    own, endpoints, later = map(KeyDigest.of, ("own", "the endpoint's", "later"))
    monkeypatch.setenv(DIGEST_VARIABLE, json.dumps([asdict(own), asdict(endpoints)]))
    said = []
    presents = [None, set_of("en-de"), set_of("en-de", key=endpoints), set_of("en-de", key=later)]
    assert [_adders_key(present, said.append) for present in presents] == [own, own, own, None]
    assert len(said) == 1
