"""The commands that need no cluster."""

import json
import subprocess
import sys

import pytest
import sacrebleu

from tests.command import TRANSDUCE, transduce, transduce_json, write_yaml
from tests.toy import model_of_directions, toy_job, toy_pairs, untrained_model, write_tsv


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return untrained_model(tmp_path_factory.mktemp("untrained") / "model")


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("TRANSDUCE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def test_help_and_job_files_import_nothing_heavy():
    program = (
        "import sys, jobs.cli, jobs.files.job_files; print(*{'torch', 'ray', 'mlflow', 'deepspeed'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""


@pytest.mark.slow
def test_a_dry_run_gives_the_configuration_and_starts_nothing(home):
    result = transduce_json("train", "base", "train.workers=8", "--dry-run")
    assert (result["parameters"], result["config"]["train"]["workers"]) == (63_082_496, 8)
    assert "typo.tsv" in transduce("train", "base", "data.dev=typo.tsv", "--dry-run", expect=2).stderr
    assert not home.exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["model.head=2"], "model.heads"),
        (["data.train=[long.en, short.de]"], "200"),
        (["data.dev=absent.tsv"], "absent.tsv"),
        (["data.tokenizer=wordpiece"], "data.tokenizer"),
        (["storage=long.en"], "storage"),
        (["--register", "a/b"], "cannot name a model"),
        (["--address", "head:6379"], "dashboard"),
    ],
)
def test_a_bad_job_is_refused_before_anything_starts(home, tmp_path, arguments, message):
    (tmp_path / "long.en").write_text("one\n" * 200)
    (tmp_path / "short.de").write_text("eins\n" * 150)
    job = write_yaml(tmp_path / "job.yaml", toy_job(tmp_path))
    assert message in transduce("train", job, *arguments, cwd=tmp_path, expect=2).stderr
    assert not home.exists()


@pytest.mark.slow
def test_looking_at_an_empty_home_starts_and_creates_nothing(home):
    assert set(transduce_json("status")["urls"].items()) == {
        (k, None) for k in ("dashboard", "ray", "mlflow", "endpoint")
    }
    assert transduce_json("jobs", "list") == []
    assert "not running" in transduce("down").stderr
    assert "en-de" in transduce("translate", "en-de", expect=2).stderr
    assert not home.exists()


@pytest.mark.slow
def test_translate_gives_one_line_out_per_line_in(model):
    lines = ["" if number in (1, 4, 5, 11) else "one " * number + "a\rb\u2028c" for number in range(1, 12)]
    text = "\n".join(lines) + "\n"
    output = transduce("translate", model, "--batch-size", 4, stdin=text).stdout
    assert output.count("\r") == text.count("\r")
    assert [bool(line) for line in output.split("\n")[:-1]] == list(map(bool, lines))


@pytest.mark.slow
def test_a_pipe_is_answered_line_by_line_with_n_best(model):
    command = [TRANSDUCE, "translate", str(model), "--n-best", "6"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as process:
        for line in ("one two", "six", "A man in a blue shirt is"):  # the last may go on, but nothing follows
            print(line, file=process.stdin, flush=True)
            reply = json.loads(process.stdout.readline())
            assert (reply["source"], len(reply["translations"])) == (line, 6)
    assert process.returncode == 0


@pytest.mark.slow
def test_evaluate_and_score_agree_with_sacrebleu(model, tmp_path):
    pairs, output, reference = toy_pairs(20), tmp_path / "output.de", tmp_path / "reference.de"
    reference.write_text("".join(f"{target}\n" for _, target in pairs), encoding="utf-8")
    evaluated = transduce_json("evaluate", model, write_tsv(tmp_path / "test.tsv", pairs), "--output", output)
    expected = sacrebleu.corpus_chrf(output.read_bytes().decode().split("\n")[:-1], [[target for _, target in pairs]])
    assert evaluated["chrf"] == transduce_json("score", output, reference)["chrf"] == expected.score
    assert "case:mixed" in evaluated["signature"]
    assert "overwrite" in transduce("evaluate", model, reference, reference, "--output", reference, expect=2).stderr


@pytest.mark.slow
def test_evaluate_runs_the_engine_that_was_asked_for_or_says_why_not(tmp_path):
    additive = untrained_model(tmp_path / "additive", attention="additive")
    test = write_tsv(tmp_path / "test.tsv", toy_pairs(2))
    assert "in place of ctranslate2" in transduce("evaluate", additive, test, "--engine", "ctranslate2").stderr


@pytest.mark.slow
def test_score_refuses_unequal_files_with_both_counts(tmp_path):
    (tmp_path / "output").write_text("a\nb\nc\n")
    (tmp_path / "reference").write_text("a\nb\n")
    assert "3 lines, but reference has 2" in transduce("score", "output", "reference", cwd=tmp_path, expect=2).stderr


@pytest.mark.slow
def test_score_warns_when_only_one_side_has_decomposed_accents(tmp_path):
    (tmp_path / "output").write_text("fu\u0308nf\n", encoding="utf-8")
    (tmp_path / "reference").write_text("fünf\n", encoding="utf-8")
    assert "NFC" in transduce("score", "output", "reference", cwd=tmp_path).stderr


@pytest.mark.slow
def test_a_model_and_a_file_of_its_own_output_show_no_difference(model, tmp_path):
    test, output = write_tsv(tmp_path / "test.tsv", toy_pairs(20)), tmp_path / "output.de"
    transduce("evaluate", model, test, "--output", output)
    result = transduce_json("compare", model, output, test, "--metric", "chrf")
    assert (result["difference"], result["test_set_p_value"], result["winner"]) == (0, 1, None)


def test_compare_takes_the_direction_that_both_models_have(tmp_path):
    one, many = untrained_model(tmp_path / "one"), model_of_directions(tmp_path / "many", "en-fr", "en-de")
    data = write_tsv(tmp_path / "test.tsv", toy_pairs(8))
    german = transduce_json("evaluate", many, data, "--target", "de")
    assert transduce_json("compare", one, many, data)["rows"][1]["perplexity"] == pytest.approx(german["perplexity"])
    assert "does not translate to fr" in transduce("compare", one, many, data, "--target", "fr", expect=2).stderr
