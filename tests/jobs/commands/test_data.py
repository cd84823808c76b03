import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from jobs.commands.data import app
from workers.base.errors import BadInput

CORPUS = "[bold]Hi[/]\t[bold]Hi[/]\nalone\x1b[2J\t\nred\u2028car\trotes Auto\nred\u2028car\trotes Auto\n"


@pytest.fixture
def run(tmp_path):
    def run(command, *flags, content=CORPUS.encode()):  # noqa: B008 (immutable)
        (path := tmp_path / "corpus.tsv").write_bytes(content)
        arguments = [command, str(path), "--source", "en", "--target", "de", *flags]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    return run


def test_export_leaves_out_only_empty_pairs_and_keeps_one_record_a_line(run):
    result = run("export")
    assert [json.loads(line) for line in result.stdout.splitlines()] == [
        {"source": "[bold]Hi[/]", "target": "[bold]Hi[/]"},
        *[{"source": "red\u2028car", "target": "rotes Auto"}] * 2,
    ]
    assert "1 empty" in result.stderr


def test_reading_flags_reach_the_reader(run):
    content = 'a|b|c\n"Tür|x|door\n'.encode("cp1252")
    flags = ["--encoding", "cp1252", "--delimiter", "|", "--columns", "3,1", "--header", "--no-quoting"]
    assert json.loads(run("export", *flags, content=content).stdout) == {"source": "door", "target": '"Tür'}


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--columns", "en"),
        ("--columns", "0,1"),
        ("--encoding", "klingon"),
        ("--format", "doc"),
        ("--max-length-ratio", "0.5"),
    ],
)
def test_a_bad_flag_is_named(run, flag, value):
    with pytest.raises(BadInput, match=flag):
        run("inspect", flag, value)


def test_inspect_as_json(run, tmp_path):
    (tmp_path / "dev.en").write_text("blue car\n")
    (tmp_path / "dev.de").write_text("rotes Auto\n")
    held_out = f"{tmp_path / 'dev.en'},{tmp_path / 'dev.de'}"
    report = json.loads(run("inspect", "--json", "--max-length", "1", "--held-out", held_out).stdout)
    assert (report["read"], report["kept"]) == (4, 1)
    lines = {name: rule["lines"] for name, rule in report["rules"].items() if rule["lines"]}
    assert lines == {"empty": [2], "copy": [1], "duplicate": [4], "overlap": [3, 4]}
    assert json.loads(run("inspect", "--json", "--max-length", "1").stdout)["rules"]["too_long"]["lines"] == [3, 4]


def test_inspect_prints_users_text_as_text(run):
    output = run("inspect").stdout
    assert "4 pairs read, 3 kept" in output
    assert "[bold]Hi[/]" in output
    assert "alone\\x1b[2J" in output
    assert "lower bound" in output


def test_loading_the_commands_loads_no_reader():
    check = "import sys, jobs.commands.data; assert not {'numpy', 'pyarrow', 'babel', 'httpx'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_export_warns_of_columns_the_wrong_way_round(run):
    content = b"Der alte Mann gibt dem Kind im Garten ein Buch.\tThe old man gives the child a book in the garden.\n"
    assert "swapped" in run("export", content=content).stderr


def test_what_was_skipped_and_what_was_mended_are_told_apart(run):
    content = b"source\ttarget\tfuzzy\n'-1 hat\t'-1 Hut\tFalse\ncat\tHund\tTrue\n"
    report = json.loads(run("inspect", "--json", content=content).stdout)
    assert (report["skipped"], report["mended"]) == ({"fuzzy": 1}, {"guarding_apostrophe_removed": 1})
    assert "mended while reading: 1 guarding apostrophe removed" in run("inspect", content=content).stdout
    assert "Left out: 1 fuzzy. Mended: 1 guarding" in run("export", content=content).stderr
