"""A TRANSDUCE_HOME that is moved or copied. Each is used by a new process, as MLflow caches where files are."""

import json
import shutil

import pytest

from orchestrator.kinds.inputs.input_files import record_hashes
from orchestrator.tracking.logged_models import log_model
from orchestrator.tracking.model_folders import locate_model
from orchestrator.tracking.records import Records
from orchestrator.tracking.registry import Registry
from orchestrator.tracking.run_state import RunState
from tests.forks import run_python
from tests.toy import toy_job, untrained_model
from workers.base.files import sha256_of

pytestmark = pytest.mark.slow

USE = """
import json, sys, mlflow
from orchestrator.kinds.inputs.input_files import recorded_hashes
from orchestrator.tracking.model_folders import locate_model
from orchestrator.kinds.inputs.moved_home import rehomed
from orchestrator.cluster.job_status import describe
from orchestrator.tracking.records import Records

records, run_id = Records(), sys.argv[1]
found = {"model": describe(records.get(run_id))["model"]}
found["folders"] = [str(locate_model(name).folder) for name in ("kept", run_id[:8])]
found["tags"] = rehomed(records, records.get(run_id)).state.model_dump()
found |= {"config": records.config(run_id), "inputs": list(recorded_hashes(records, run_id))}
found["new"] = records.get(records.create("new", "train", {})).artifact_uri
mlflow.set_tracking_uri(records.uri)
found["translations"] = mlflow.pyfunc.load_model("models:/kept@champion").predict(["one"])
print(json.dumps(found))
"""


def contents(folder):
    return {path: path.is_file() and sha256_of(path) for path in folder.rglob("*")}


def test_a_copy_uses_only_its_own_files_and_so_does_that_copy_once_moved(tmp_path, monkeypatch):
    original, copy, moved = tmp_path / "100% home_é", tmp_path / "100% home_é copy", tmp_path / "moved"
    monkeypatch.setenv("TRANSDUCE_HOME", str(original))
    records = Records()
    job = toy_job(tmp_path) | {"storage": str(original / "store")}
    run_id = records.create("job", "train", job, RunState(storage=job["storage"]))
    records.client.delete_tag(run_id, "transduce.home")  # which the first release did not write
    folder = untrained_model(original / "store" / "runs" / run_id / "model")
    log_model(records, run_id, folder, [])
    Registry(records).promote(run_id, "kept")
    job["data"]["tokenizer"] = str(locate_model("kept").folder)  # as a fine-tuning job has it
    records.save_config(run_id, job)
    record_hashes(records, run_id, {job["data"]["tokenizer"]: "", job["data"]["train"]: ""})
    records.update(run_id, RunState(model_folder=str(folder)))
    records.close(run_id, "succeeded")
    before = contents(original)

    for home, arrive in ((copy, lambda: shutil.copytree(original, copy)), (moved, lambda: copy.rename(moved))):
        arrive()
        done = run_python(USE, run_id, env={"TRANSDUCE_HOME": str(home)})
        assert done.returncode == 0, done.stderr
        found = json.loads(done.stdout)
        tokenizer = job["data"]["tokenizer"].replace(str(original), str(home))
        assert found["folders"] == [tokenizer] * 2
        assert found["model"] == found["tags"]["model_folder"] == f"{home}/store/runs/{run_id}/model"
        assert found["config"]["storage"] == found["tags"]["storage"] == f"{home}/store"
        assert found["inputs"] == [found["config"]["data"][key] for key in ("tokenizer", "train")]
        assert found["inputs"] == [tokenizer, job["data"]["train"]]
        assert found["new"].startswith(f"{home.as_uri()}/") and len(found["translations"]) == 1
    assert contents(original) == before and not copy.exists()
