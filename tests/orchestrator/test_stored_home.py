"""A home that the first release filled, opened in another place. The answers are what that release printed for it."""

import json
import os
import re
import shutil
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

import workers
from jobs.cli import app
from tests.dashboards.reading import chart, client_of, commands, part, rows, text, visit
from workers.base.errors import BadInput, WorkFailed
from workers.base.locations import Location
from workers.dataset.prepared import PreparedData
from workers.training.checkpoints import MOMENTS_FILE, CheckpointStore
from workers.training.delivery import tensors_of

pytestmark = pytest.mark.slow

STORED = Path(__file__).parents[1] / "fixtures" / "version-1" / "home"
FORMER_HOME = "/tmp/stored/home"
PRINTED = json.loads((STORED / "printed.json").read_text(encoding="utf-8"))
JOBS = {answer["name"]: answer for command, answer in PRINTED.items() if command.startswith("jobs status")}
NAMES = ("numbers", "stopped", "failed", "sweep", "baseline (seed 1)", "single-head (seed 1)")
FINISHED, STOPPED, FAILED, SWEEP, LOSER, WINNER = (JOBS[name]["run_id"] for name in NAMES)


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = shutil.copytree(STORED, tmp_path / "home")
    with closing(sqlite3.connect(home / "mlflow" / "mlflow.db")) as database:
        database.executescript((home / "mlflow" / "mlflow.sql").read_text(encoding="utf-8"))
    monkeypatch.setenv("TRANSDUCE_HOME", str(home))
    monkeypatch.chdir(home / "corpus")
    return home


def transduce(command):
    done = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout) if "--json" in command else done.stdout


def as_released(command):
    """The release's answer, with its paths in today's home."""
    return json.loads(json.dumps(PRINTED[command]).replace(FORMER_HOME, os.environ["TRANSDUCE_HOME"]))


def as_today(command):
    """Today's answer, without the fields that the release did not have."""
    return cut_to(transduce(command), PRINTED[command])


def cut_to(answer, model):
    if isinstance(model, dict):
        return {key: cut_to(answer[key], value) for key, value in model.items()}
    if isinstance(model, list):
        return [cut_to(*pair) for pair in zip(answer, model, strict=True)]
    return answer


@pytest.mark.parametrize(
    "command",
    [
        "jobs list --json",
        *(pytest.param(f"jobs status {job['run_id']} --json", id=name) for name, job in JOBS.items()),
        pytest.param(f"report {SWEEP} --json", id="report"),
        pytest.param(f"report {SWEEP} --format csv", id="report as CSV"),
    ],
)
def test_a_command_prints_what_the_release_printed(home, command):
    assert as_today(command) == as_released(command)


def test_a_version_translates_as_it_did_on_the_releases_engine_and_natively_as_in_pytorch(home):
    command = "translate en-de/1 test.en"
    assert transduce(f"{command} --engine ctranslate2-int8") == PRINTED[command]
    assert transduce(f"{command} --engine native") == transduce(f"{command} --engine pytorch")


def test_the_champion_scores_as_it_did(home):
    command = "evaluate en-de test.tsv --json"
    scores = as_released(command)
    assert as_today(command) == scores | {"perplexity": pytest.approx(scores["perplexity"], rel=1e-4)}


def test_a_sweep_stands_for_its_winner_and_a_job_names_a_model_that_loads(home):
    champions = PRINTED["translate en-de test.en"]
    assert transduce(f"translate {SWEEP[:8]} test.en") == champions
    translator = workers.load(transduce(f"jobs status {SWEEP} --json")["model"])
    assert translator.translate(Path("test.en").read_text().splitlines()) == champions.splitlines()


def versions():
    return {row[0]: row[1:] for row in rows(part(visit(client_of(), "/models"), "model-en-de"))}


def test_the_registry_rolls_back_and_its_gate_lets_the_better_version_in_again(home):
    assert as_today("rollback en-de --json") == {"name": "en-de", "version": "1"} == PRINTED["rollback en-de --json"]
    assert list(versions()) == ["2", "1 champion"]
    assert transduce(f"promote {SWEEP} --name en-de --json")["version"] == "2"
    assert list(versions()) == ["2 champion", "1"]


def test_the_models_page_gives_each_version_its_run_and_scores(home):
    shown = versions()
    for version, name in (("2 champion", "single-head (seed 1)"), ("1", "numbers")):
        origin, *scores = shown[version][:4]
        assert name in origin and "en to de" in origin and "another dev set" not in origin
        assert scores == [f"{JOBS[name]['metrics'][key]:.2f}" for key in ("dev_bleu", "dev_chrf", "dev_perplexity")]


def test_the_overview_lists_the_jobs(home):
    links = part(visit(client_of(), "/"), "jobs").iterfind(".//tbody/tr/th/a")
    assert [link.text for link in links] == [job["name"] for job in PRINTED["jobs list --json"]]


def test_a_runs_pages_have_its_figures_curves_samples_corpus_and_settings(home):
    client, metrics = client_of(), JOBS["numbers"]["metrics"]
    page = visit(client, f"/runs/{FINISHED}")
    for fact in ("numbers succeeded", "en to de", "6.82k parameters", "en-de/1"):
        assert fact in text(part(page, "heading"))
    assert f"{metrics['dev_bleu']:.2f} test {metrics['test_bleu']:.2f}" in text(part(page, "figures"))
    [curve] = client.get(chart(page, "dev_bleu")["source"]).json()
    assert curve == [[100, pytest.approx(8.66, abs=0.01)], [200, pytest.approx(metrics["dev_bleu"], abs=0.01)]]
    assert "best validation was at step 100" in text(part(page, "restarts"))
    assert "Corpus: 200 pairs." in text(part(page, "notices"))
    source, _, reference = rows(part(page, "samples"))[0]
    assert Path("dev.tsv").read_text(encoding="utf-8").startswith(f"{source}\t{reference}\n")

    corpus = text(visit(client, f"/runs/{FINISHED}/corpus"))
    assert "Pairs read 200" in corpus and "Vocabulary 330" in corpus
    settings = text(part(visit(client, f"/runs/{FINISHED}/configuration"), "configuration"))
    [data] = (home / "prepared").iterdir()
    for fact in ("d_model 12", f"Data hash {data.name}", "Transduce 0.1.0", "deepspeed", JOBS["numbers"]["signature"]):
        assert fact in settings


def test_the_pages_of_runs_that_ended_early_say_why(home):
    client = client_of()
    failed, stopped = (part(visit(client, f"/runs/{run_id}"), "cause") for run_id in (FAILED, STOPPED))
    assert JOBS["failed"]["error"] in text(failed) and JOBS["stopped"]["error"] in text(stopped)
    assert any(command.startswith(f"transduce jobs resume {STOPPED[:8]}") for command in commands(stopped))


def test_the_sweeps_page_has_its_table_trials_and_version(home):
    page = visit(client_of(), f"/sweeps/{SWEEP}")
    for shown, row in zip(rows(part(page, "table")), PRINTED[f"report {SWEEP} --json"]["rows"], strict=True):
        assert shown[0].startswith(row["name"]) and shown[1] == f"{row['bleu']:.2f}" and row["finding"] in shown[4]
    links = {link.get("href") for link in part(page, "trials").iter("a")}
    assert links >= {f"/runs/{LOSER}", f"/runs/{WINNER}"}
    assert "en-de/2 champion" in text(part(page, "heading"))


def test_cleaning_would_remove_only_the_checkpoints_of_finished_trials(home):
    found = transduce("clean --dry-run --json")
    spare = {f"{home}/runs/{trial}/checkpoints/step-000000300" for trial in (LOSER, WINNER)}
    assert ({waste["path"] for waste in found["removed"]}, found["kept"]) == (spare, [])


@pytest.fixture
def absent_cluster():
    """A resume checks all that it can before it looks for its cluster."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize(
    ("name", "change"), [("stopped", ""), ("numbers", "train.steps=400"), ("sweep", "seeds=[1,2]")]
)
def test_a_resume_lacks_only_a_cluster_and_leaves_the_job_as_it_was(home, absent_cluster, name, change):
    run_id = JOBS[name]["run_id"]
    with pytest.raises(WorkFailed, match=absent_cluster):
        transduce(f"jobs resume {run_id} {change} --address {absent_cluster}")
    assert as_today(f"jobs status {run_id} --json") == as_released(f"jobs status {run_id} --json")


def test_a_resume_finds_the_checkpoint_settings_and_data_of_the_run_in_this_home(home, absent_cluster):
    resume = f"jobs resume {FINISHED} train.steps=400 --address {absent_cluster}"
    with pytest.raises(BadInput, match=r"model\.d_ff cannot change from 16 to 32"):
        transduce(f"{resume} model.d_ff=32")
    [ids] = home.glob("prepared/*/source.ids")
    ids.write_bytes(b"")
    with pytest.raises(BadInput, match=re.escape(str(ids.parent))):
        transduce(resume)


def test_a_checkpoint_is_whole_and_names_the_prepared_data(home):
    checkpoint = next(CheckpointStore(Location(str(home / "runs" / FINISHED)), pytest.fail).newest_first())
    assert checkpoint.step == 200
    assert sum(weight.numel() for weight in tensors_of(checkpoint).values()) == 6824
    assert sum(moment.numel() for moment in tensors_of(checkpoint, MOMENTS_FILE).values()) == 2 * 6824
    data = PreparedData(home / "prepared" / checkpoint.state.identity["the content of the data"])
    pairs = [f"{data.tokenizer.decode(data.source[i])}\t{data.tokenizer.decode(data.target[i])}" for i in range(200)]
    assert sorted(pairs) == sorted(Path("train.tsv").read_text(encoding="utf-8").splitlines())
