"""A batch job from the command to its files, on real MLflow. Its shards are answered in this process, with no Ray."""

import bz2
import gzip
import lzma
import os
import random
import textwrap
from itertools import islice
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner
from xopen import xopen

from jobs.cli import app
from jobs.commands.shared import connection
from orchestrator.client import cleanup, resumption, submission
from orchestrator.cluster import job_stops
from orchestrator.kinds.batch.batch_driver import run_batch
from orchestrator.kinds.kind import closing_run
from orchestrator.tracking.logged_models import log_model
from orchestrator.tracking.records import Records
from orchestrator.tracking.registry import Registry
from tests.homes import use_home_with_mlflow
from tests.toy import toy_pairs, untrained_model
from tests.workers.translation.prose import ENGLISH
from workers.base.errors import BadInput, WorkFailed
from workers.bulk import shards
from workers.bulk.shards import in_this_process

pytestmark = pytest.mark.slow

LINES = [english for english, _ in toy_pairs(20)]
PO = 'msgid ""\nmsgstr ""\n"Content-Type: text/plain; charset=UTF-8\\n"\n' + "".join(
    f'\nmsgid "{line} %s"\nmsgstr ""\n' for line in dict.fromkeys(LINES[:8])
)
MESSAGE = "{count, plural,\n one {one dog}\n other {# dogs}\n}\n"


class Lost(WorkFailed):
    pass


def cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return untrained_model(tmp_path_factory.mktemp("untrained") / "model")


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Submissions go as far as the call that would start the Ray job."""
    use_home_with_mlflow(monkeypatch, tmp_path / "home")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shards, "SHARD_ITEMS", 3)
    records, answered = Records(), []
    cluster = SimpleNamespace(embedded=True, name="", nodes=lambda: [{"CPU": 2}], submit=lambda *_: None)
    monkeypatch.setattr(connection, "connect", lambda address: cluster)
    monkeypatch.setattr(job_stops, "embedded_cluster", lambda: cluster)
    monkeypatch.setattr(submission, "checked", lambda records, record: record)

    def submit(*arguments):
        cli("batch", *arguments, "--output", "out", "--detach")
        return records.jobs(1)[0].run_id

    def run(run_id, lost_after=None):
        def pool(work, names):
            for name in islice(in_this_process(work, names[::-1]), lost_after):
                answered.append(name)
                yield name
            if lost_after is not None:
                raise Lost

        answered.clear()
        with closing_run(records, run_id):
            run_batch(records, run_id, pool)
        return records.get(run_id)

    def reopen(run_id, **overrides):
        resumption.resume(run_id, overrides, {}, None, lambda address: cluster)

    def resume(run_id, **overrides):
        reopen(run_id, **overrides)
        return run(run_id)

    return SimpleNamespace(records=records, submit=submit, run=run, reopen=reopen, resume=resume, answered=answered)


def write_lines(path, lines):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def assert_as_translate(model, file, *options):
    expected, output = cli("translate", model, file, *options), file.parent / "out" / file.name
    with xopen(output, "rb", threads=0) as stream:
        assert stream.read() == expected.stdout_bytes
    warnings = output.with_name(f"{file.name}.warnings")
    assert (warnings.read_text() if warnings.exists() else "") == expected.stderr
    return expected


def prose(seed):
    generator = random.Random(seed)
    blocks = [textwrap.fill(" ".join(generator.sample(ENGLISH, 3)), generator.randint(30, 60)) for _ in range(4)]
    blocks += [MESSAGE, "\n".join(LINES[:4]), "", "- one\n- two"]
    generator.shuffle(blocks)
    return "\n\n".join(blocks) + "\n"


def test_every_kind_of_file_comes_out_as_translate_writes_it(site, model, tmp_path):
    contents = {
        "wrapped.txt": prose(1).encode(),
        "windows.en": prose(2).replace("\n", "\r\n").encode("utf-16"),
        "a.en.gz": gzip.compress("\n".join(LINES[:4]).encode()),
        "b.en.xz": lzma.compress(b"one\n\ntwo\n"),
        "c.po.bz2": bz2.compress(PO.encode()),
        "d.en.zst": b"",
        "notes.md": b"# one\n\ntwo *three* `code`\n\n- four\n- five\n- six\n",
        "page.html": b'<meta charset="windows-1252"><p>two\n<b>one</b></p>',
        "empty.en": b"",
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    with xopen(tmp_path / "d.en.zst", "wb", threads=0) as stream:
        stream.write(b"six\n")
    terms, memory = (
        write_lines(tmp_path / "terms.tsv", ["two\tfünf Ł"]),
        write_lines(tmp_path / "tm.tsv", ["six\tSechs"]),
    )
    options = ["--glossary", terms, "--memory", memory, "--beam", 2]
    write_lines(tmp_path / "out/d.en.zst.warnings", ["of an earlier job"])
    record = site.run(site.submit(model, *contents, *options))
    warned = sum(assert_as_translate(model, tmp_path / name, *options).stderr.count("\n") for name in contents)
    assert (record.status, record.result["files"], record.result["warnings"]) == ("succeeded", len(contents), warned)
    assert warned and gzip.decompress((tmp_path / "out/a.en.gz").read_bytes()).count(b"\n") == 4
    assert not list((tmp_path / "out").glob(".*")) and not list((tmp_path / "home/runs").iterdir())


@pytest.mark.parametrize(
    "options", [["--n-best", 2, "--alignments"], ["--temperature", 1, "--seed", 3, "--prefix", "a"]]
)
def test_options_mean_the_same_as_for_translate(site, model, tmp_path, options):
    file = write_lines(tmp_path / "in.txt", prose(3).splitlines()[:10])
    site.run(site.submit(f"{model}+{model}", file, *options))
    assert_as_translate(f"{model}+{model}", file, *options)


def test_a_resume_repeats_only_what_is_unfinished_or_changed_and_keeps_its_model(site, model, tmp_path, monkeypatch):
    def promote(folder):
        log_model(site.records, run_id := site.records.create("model", "train", {}), folder, [])
        Registry(site.records).promote(run_id, "en-de")
        site.records.close(run_id, "succeeded")

    promote(model)
    long, short = write_lines(tmp_path / "long.en", LINES[:12]), write_lines(tmp_path / "short.en", LINES[:2])
    run_id = site.submit("en-de", long, short)
    with pytest.raises(Lost):
        site.run(run_id, lost_after=3)
    assert {path.name.removesuffix(".warnings") for path in (tmp_path / "out").iterdir()} == {"short.en"}
    assert "only the shards that are unfinished" in cli("jobs", "status", run_id).stdout

    (tmp_path / "out" / f".{run_id}.draft").write_text("half")
    monkeypatch.setattr(cleanup, "ABANDONED_SECONDS", -1)
    reasons = [waste.reason for waste in cleanup.clean(dry_run=False).removed]
    assert reasons == ["an output that was cut short", "text that a resume reads again"]

    promote(untrained_model(tmp_path / "other", seed=1))
    (tmp_path / "out/short.en").write_text("corrected")
    write_lines(long, [*LINES[:11], "six six six one"])
    with pytest.raises(BadInput, match=r"search\.beam cannot change"):
        site.resume(run_id, **{"search.beam": 1})
    record = site.resume(run_id, workers=1, batch_size=2)
    assert (len(site.answered), record.result["lines"]) == (3, 14)
    assert_as_translate(model, long)
    assert (tmp_path / "out/short.en").read_text() == "corrected"
    assert f"{long} has changed since the last attempt" in str(record.state.notices)
    with pytest.raises(BadInput, match="has finished"):
        site.resume(run_id)
    assert [waste.reason for waste in cleanup.clean(dry_run=False).removed] == ["a copy of a model that no job needs"]


def test_a_changed_glossary_leaves_no_old_term_and_a_bad_line_is_named_before_any_work(site, model, tmp_path):
    file, terms = write_lines(tmp_path / "in.en", ["two"] * 6), write_lines(tmp_path / "terms.tsv", ["two\tAlt"])
    run_id = site.submit(model, file, "--glossary", terms)
    with pytest.raises(Lost):
        site.run(run_id, lost_after=1)
    write_lines(terms, ["two\tNeu"])
    site.resume(run_id)
    assert (tmp_path / "out/in.en").read_text().count("Neu") == 6

    file.write_bytes((b"one " * 20 + b"\n") * 2000 + b"caf\xe9\n")
    with pytest.raises(BadInput, match=r"in\.en, line 2001: this is not UTF-8"):
        site.run(site.submit(model, file))
    assert not site.answered


def test_an_edit_that_is_undone_between_resumes_is_undone_in_the_output(site, model, tmp_path):
    long, short = write_lines(tmp_path / "long.en", LINES[:12]), tmp_path / "short.en"
    run_id = site.submit(model, long, write_lines(short, LINES[:2]))
    for lines in (LINES[:1], LINES[:2]):
        with pytest.raises(Lost):
            site.run(run_id, lost_after=1)
        write_lines(short, lines)
        site.reopen(run_id)
    site.run(run_id)
    assert_as_translate(model, short)
    with pytest.raises(BadInput, match="is a batch job"):
        cli("translate", run_id, short)


def test_an_engine_that_gave_way_to_another_is_warned_of_once(site, model, tmp_path):
    file, other = write_lines(tmp_path / "in.en", LINES[:7]), untrained_model(tmp_path / "other", attention="additive")
    site.run(site.submit(other, file, "--engine", "ctranslate2"))
    assert (tmp_path / "out/in.en.warnings").read_text().count("in place of") == 1


def test_what_would_lose_a_file_or_cannot_be_translated_is_refused_before_anything_is_recorded(site, model, tmp_path):
    for name in ("a/in.en", "b/in.en", "out/own.en", "x", "x.warnings", "linked.en", "table.csv", "doc.md", "taken"):
        write_lines(tmp_path / name, ["one"])
    (tmp_path / "out/linked.en").symlink_to(tmp_path / "linked.en")
    (tmp_path / "out/taken").mkdir()
    write_lines(tmp_path / "out/x", ["one\teins"])
    os.mkfifo(tmp_path / "pipe")
    refusals = {
        ("a/in.en", "b/in.en"): "would both be written",
        ("x", "x.warnings"): "would both be written",
        ("out/own.en",): "also an input",
        ("linked.en",): "also an input",
        ("x", "--memory", "out/x"): "also an input",
        ("taken",): "in the way",
        ("a",): "is a folder",
        ("none.en",): "no such file",
        ("pipe",): "cannot read a pipe",
        ("table.csv",): "is a table",
        ("doc.md", "--n-best", "2"): "not for documents",
        ("x", "--glossary", "none.tsv"): "no such file",
        ("x", "--target", "fr"): "does not translate to fr",
        ("x", "--device", "cuda"): "has no GPU",
        ("x", "--storage", "gs://bucket"): "neither a folder nor",
    }
    for arguments, message in refusals.items():
        with pytest.raises(BadInput, match=message):
            site.submit(model, *arguments)
    assert not site.records.jobs()
