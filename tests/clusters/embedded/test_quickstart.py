"""What `transduce quickstart` leaves: a model, its record, and a private stack that takes further jobs."""

import json
import shutil
from pathlib import Path

import httpx
import pytest

from orchestrator.cluster.embedded import EmbeddedStack
from orchestrator.tracking.records import Records
from tests.clusters.embedded.probes import LOOPBACK_ADDRESSES, addresses_listened_on, all_processes, service
from tests.command import transduce, transduce_json, write_yaml
from tests.forks import run_python
from tests.orchestrator.outsider import CAN_BE_ANOTHER, status_for_outsider
from tests.toy import toy_job


def test_the_quickstart_serves_a_model_that_learned_the_grammar(quickstart):
    assert quickstart["status"] == "succeeded"
    assert quickstart["test_bleu"] > 90
    assert quickstart["translations"]["The dog sees the cat."] == "Der Hund sieht die Katze."
    assert all(quickstart["urls"].values())
    assert [path.name for path in quickstart["folder"].iterdir()] == ["model.py"]


def test_mlflows_server_has_the_whole_record(quickstart):
    records, run_id = Records(quickstart["urls"]["mlflow"]), quickstart["run_id"]
    run = records.client.get_run(run_id)
    assert run.info.status == "FINISHED"
    assert (run.data.params["train.workers"], run.data.params["train.zero_stage"]) == ("2", "2")
    assert all(run.data.tags[f"transduce.{key}"] for key in ("data_hash", "code_hash", "libraries"))
    assert "tok:13a" in run.data.tags["transduce.signature"]
    for key in ("loss", "learning_rate", "tokens_per_second", "dev_perplexity", "dev_bleu"):
        assert records.history(run_id, key)[-1][0] == quickstart["step"]
    assert run.data.metrics["dev_bleu"] == quickstart["metrics"]["dev_bleu"]
    assert records.load_json(run_id, f"samples/step-{quickstart['step']:09d}.json")[0]["output"]
    assert records.load_json(run_id, "corpus_report.json")[0]["kept"] == 20_000


def test_the_registered_model_loads_as_a_pyfunc(quickstart, tmp_path):
    program = (
        "import json, sys, mlflow, pandas; mlflow.set_tracking_uri(sys.argv[1]);"
        "model = mlflow.pyfunc.load_model('models:/synthetic-en-de@champion'); texts = ['The dog sees the cat.', ''];"
        "tables = [pandas.DataFrame({'text': texts}), {'text': texts}];"
        "print(json.dumps(list(map(model.predict, [texts, *tables]))))"
    )
    done = run_python(program, quickstart["urls"]["mlflow"], cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [["Der Hund sieht die Katze.", ""]] * 3


def test_a_folder_a_run_id_and_a_registry_name_are_one_model(quickstart):
    from orchestrator.tracking.model_folders import locate_model

    names = [
        quickstart["model"],
        quickstart["run_id"],
        quickstart["run_id"][:8],
        "synthetic-en-de",
        "synthetic-en-de/1",
    ]
    assert len({locate_model(name).description.weights_sha256 for name in names}) == 1
    assert "synthetic-en-de" in transduce("translate", "synthetic-en-de/9", expect=2).stderr
    scores = transduce_json("evaluate", "synthetic-en-de@champion", "synthetic:dev")
    assert scores["bleu"] == pytest.approx(quickstart["metrics"]["dev_bleu"])


def test_a_job_that_can_never_fit_is_refused_and_not_recorded():
    before = len(Records().jobs())
    assert (
        "9999 CPU" in transduce("train", "quickstart", "train.workers=9999", "train.gpus_per_worker=0", expect=2).stderr
    )
    assert len(Records().jobs()) == before


def test_bad_input_found_inside_the_job_is_still_bad_input(tmp_path):
    job = write_yaml(tmp_path / "job.yaml", toy_job(tmp_path))
    (tmp_path / "long.tsv").write_text("one two three\teins zwei drei\n")
    done = transduce("train", job, f"data.train={tmp_path / 'long.tsv'}", "data.max_length=1", "--json", expect=2)
    assert json.loads(done.stdout)["status"] == "failed"
    assert "data.max_length" in done.stderr


def test_up_leaves_a_running_stack_where_it_is(quickstart):
    assert transduce_json("up")["urls"] == quickstart["urls"]


def test_ray_wants_its_token_and_the_stacks_files_are_closed(quickstart):
    stack = EmbeddedStack()
    assert httpx.get(f"{quickstart['urls']['ray']}/api/jobs/").status_code == 401
    assert not any(
        path.stat().st_mode & 0o077 for path in (stack.token_file, stack.folder.parent, stack.private_folder)
    )


def test_mlflow_and_the_dashboard_answer_no_other_account_and_mlflow_no_other_site(quickstart):
    urls = quickstart["urls"]
    for name in ("mlflow", "dashboard"):
        assert httpx.get(urls[name], timeout=60).status_code == 200
        assert not CAN_BE_ANOTHER or status_for_outsider(urls[name]) == 403
    for foreign in ({"origin": "http://localhost:9"}, {"host": "10.other.example"}):
        assert httpx.get(urls["mlflow"], headers=foreign).status_code == 403


def test_the_services_listen_on_loopback_and_are_told_not_to_call_home():
    assert addresses_listened_on(all_processes()) <= LOOPBACK_ADDRESSES
    ray = service("ray").environ()
    assert (Path(ray["HOME"]) / "ray_bootstrap_config.yaml").is_file()
    assert ray["RAY_USAGE_STATS_REPORT_URL"] == "disabled"
    assert ray["GLOO_SOCKET_IFNAME"] == ray["NCCL_SOCKET_IFNAME"] == "lo"
    assert service("mlflow").environ()["MLFLOW_DISABLE_TELEMETRY"] == "true"


def test_a_copy_of_the_home_does_not_take_the_originals_stack_down(tmp_path):
    stack = EmbeddedStack()
    shutil.copytree(stack.folder, tmp_path / "stack")
    assert "not running" in transduce("down", env={"TRANSDUCE_HOME": str(tmp_path)}).stderr
    assert stack.url("ray") and stack.private_folder.exists()
