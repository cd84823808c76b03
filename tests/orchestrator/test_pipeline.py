"""Jobs on the real embedded stack, which is serving a model all the while."""

import json
import re
import signal
import subprocess
import sys
from functools import partial

import httpx
import pytest

import orchestrator
from orchestrator.tracking.records import Records
from tests.command import TRANSDUCE, eventually, transduce, transduce_json, write_yaml
from tests.toy import toy_job

pytestmark = pytest.mark.slow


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
    output = subprocess.check_output([sys.executable, "-c", program, quickstart["urls"]["mlflow"]], cwd=tmp_path)
    assert json.loads(output) == [["Der Hund sieht die Katze.", ""]] * 3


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


def test_a_job_that_can_never_fit_is_refused_and_not_recorded(quickstart):
    before = len(Records().jobs())
    assert (
        "9999 CPU" in transduce("train", "quickstart", "train.workers=9999", "train.gpus_per_worker=0", expect=2).stderr
    )
    assert len(Records().jobs()) == before


def test_a_job_outlives_ctrl_c_and_can_be_stopped_and_resumed_while_serving(quickstart, tmp_path):
    job = write_yaml(tmp_path / "job.yaml", toy_job(tmp_path, steps=20_000, workers=2, checkpoint_every=20))
    # A shell's background jobs ignore Ctrl-C, and their children would too.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        [TRANSDUCE, "train", job], stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    ) as following:
        job_id = re.search(r"job (\w{32})", following.stderr.readline())[1]
        assert any("tokens/s" in line and "left" in line for line in following.stderr)
        following.send_signal(signal.SIGINT)
        advice = following.stderr.read()
    assert f"jobs status {job_id} --follow" in advice
    assert f"jobs stop {job_id}" in advice

    records = Records()
    eventually(lambda: records.get(job_id).metrics["step"] > 40)
    assert httpx.post(
        f"{quickstart['urls']['endpoint']}/translate", json={"q": "The dog sleeps."}, timeout=60
    ).is_success
    assert "still running" in transduce("jobs", "resume", job_id, expect=2).stderr
    stopped = transduce_json("jobs", "stop", job_id)
    assert stopped["status"] == "stopped"
    assert "model.d_ff cannot change" in transduce("jobs", "resume", job_id, "model.d_ff=64", expect=2).stderr

    last = stopped["step"] + 300
    resumed = transduce_json("jobs", "resume", job_id, f"train.steps={last}", "train.workers=1", "train.zero_stage=0")
    assert (resumed["status"], resumed["run_id"], resumed["step"]) == ("succeeded", job_id, last)
    steps = [point.step for point in records.client.get_metric_history(job_id, "loss")]
    assert len(steps) == len(set(steps))
    assert "Resumed from the checkpoint" in transduce("jobs", "logs", job_id).stdout


def test_fine_tuning_through_python_records_the_parent(quickstart, tmp_path):
    job = toy_job(tmp_path, init_from="synthetic-en-de", steps=40, learning_rate=0.002)
    del job["model"], job["data"]["vocab_size"]
    status = orchestrator.submit(job).wait(timeout=300)
    assert status["metrics"]["dev_perplexity"] < status["metrics"]["parent_dev_perplexity"]
    assert Records().get(status["job_id"]).state.parent_model == "synthetic-en-de/1"
    hashes = {Records().get(run["job_id"]).state.tokenizer_sha256 for run in (status, quickstart)}
    assert len(hashes) == 1


def test_bad_input_found_inside_the_job_is_still_bad_input(quickstart, tmp_path):
    job = write_yaml(tmp_path / "job.yaml", toy_job(tmp_path))
    (tmp_path / "long.tsv").write_text("one two three\teins zwei drei\n")
    done = transduce("train", job, f"data.train={tmp_path / 'long.tsv'}", "data.max_length=1", "--json", expect=2)
    assert json.loads(done.stdout)["status"] == "failed"
    assert "data.max_length" in done.stderr
