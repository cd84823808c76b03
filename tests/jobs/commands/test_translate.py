import json

import pytest
from typer.testing import CliRunner

import workers
from jobs.cli import app
from tests.toy import toy_pairs, untrained_model
from workers.base.errors import BadInput

pytestmark = pytest.mark.filterwarnings("ignore:text \\d+")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return untrained_model(tmp_path_factory.mktemp("untrained") / "model")


@pytest.fixture
def translate(model, tmp_path):
    def run(text, *options):
        (tmp_path / "input").write_bytes(text.encode())
        arguments = ["translate", model, tmp_path / "input", "--engine", "pytorch", *options]
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout_bytes.decode()

    return run


def test_the_command_and_the_library_agree_down_to_the_line_ends(translate, model, tmp_path):
    (tmp_path / "terms.tsv").write_text("two\tPaar\n")
    text, library = "  One two.  Six {a} 🐈.\r\n\r\nfour %s\r\n", workers.load(model)
    assert translate(text, "--glossary", tmp_path / "terms.tsv") == library.translate(text, glossary={"two": "Paar"})
    whole = translate(text, "--no-split-sentences")
    assert whole == library.translate(text, split_sentences=False) != library.translate(text)
    assert translate("\n  \n\u200b\n") == "\n\n\n"


def test_wrapped_lines_are_translated_together_and_answered_one_by_one(translate, model):
    text = "A man in a blue shirt is\nriding a bicycle down\nthe street.\nRed car\n"
    assert translate(text) == workers.load(model).translate(text) != translate(text, "--no-split-sentences")
    replies = list(map(json.loads, translate(text, "--n-best", 2, "--alignments").splitlines()))
    assert [reply["source"] for reply in replies] == text.splitlines()
    assert [reply["translations"][0]["text"] for reply in replies] == translate(text).split("\n")[:-1]


def test_html_is_read_as_one_page(translate, model):
    page = '<p\r\n class="a">one\n <b>two</b></p>\n<script>\nsix\n</script>'
    assert translate(page, "--format", "html") == workers.load(model).translate(page, format="html")


def test_alignments_come_as_a_json_line(translate):
    reply = json.loads(translate("one {a}\n", "--alignments", "--prefix", "eins"))
    text = reply["translations"][0]["text"]
    assert text.startswith("eins")
    assert {"source": [4, 7], "target": [text.index("{a}"), text.index("{a}") + 3]} in reply["alignments"]


def test_a_page_is_written_in_the_charset_that_it_declares(model, tmp_path):
    (tmp_path / "page").write_bytes(b'<meta charset="windows-1252"><p>two</p>')
    (tmp_path / "terms.tsv").write_text("two\tfünf Ł\n", encoding="utf-8")
    arguments = ["translate", model, tmp_path / "page", "--format", "html", "--glossary", tmp_path / "terms.tsv"]
    written = CliRunner().invoke(app, [*map(str, arguments), "--engine", "pytorch"]).stdout_bytes
    assert written == b'<meta charset="windows-1252"><p>f\xfcnf &#321;</p>'


def run(*arguments):
    return CliRunner().invoke(app, ["translate", *map(str, arguments), "--engine", "pytorch"], catch_exceptions=False)


def test_the_suffix_picks_the_format_with_or_without_an_output(model, tmp_path):
    (source := tmp_path / "EN.JSON").write_text('{"one": "two", "six": 6}\n')
    library = workers.load(model)
    assert json.loads(printed := run(model, source).stdout_bytes) == {"one": library.translate("two"), "six": 6}
    assert run(model, source, "--output", tmp_path / "de.json").stdout == ""
    assert (tmp_path / "de.json").read_bytes() == printed
    assert run(model, source, "--format", "text").stdout == library.translate(source.read_text())


def test_a_memory_serves_lines_and_documents(translate, model, tmp_path):
    unit = '<tu><tuv xml:lang="{}"><seg>one two</seg></tuv><tuv xml:lang="{}"><seg>Paar</seg></tuv></tu>'
    library = workers.load(model)
    (memory := tmp_path / "memory.tmx").write_text(
        f"<tmx><body>{unit.format(library.source, library.target)}</body></tmx>"
    )
    assert translate("one two\nsix\n", "--memory", memory) == f"Paar\n{library.translate('six')}\n"
    assert translate("a: one two\n", "--memory", memory, "--format", "yaml") == "a: Paar\n"
    assert json.loads(translate("one two\n", "--memory", memory, "--n-best", 2))["translations"][0]["text"] == "Paar"


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.txt", b"one\ncaf\xe9 two\n", [], "line 2: this is not UTF-8"),
        ("a.json", b'{"a": ', [], "not valid JSON"),
        ("a.json", b"{}", ["--n-best", 2], "not for documents"),
        ("a", b"PK\x03\x04\x14\0\0\0\x08\0", [], r"binary file \(application/zip\)"),
        ("a.pdf", b"%PDF-1.7", [], "a PDF file"),
    ],
    ids=["bytes", "syntax", "option", "binary", "kind"],
)
def test_a_failure_leaves_the_output_as_it_was(model, tmp_path, name, content, options, message):
    (tmp_path / name).write_bytes(content)
    (output := tmp_path / "out").write_text("earlier")
    with pytest.raises(BadInput, match=message):
        run(model, tmp_path / name, "--output", output, *options)
    assert output.read_text() == "earlier" and {path.name for path in tmp_path.iterdir()} == {name, "out"}


def test_the_output_is_no_input_and_no_other_format(model, tmp_path):
    (source := tmp_path / "a.md").write_text("one")
    (tmp_path / "link.md").symlink_to(source)
    refusals = {"a.md": "also an input", "link.md": "also an input", "b.docx": "cannot become", "no/b.md": "a folder"}
    for name, message in refusals.items():
        with pytest.raises(BadInput, match=message):
            run(model, source, "--output", tmp_path / name)
    assert source.read_text() == "one"


def numbered_words(count):
    return "".join(f"{toy_pairs(1, seed)[0][0].capitalize()}.\n" for seed in range(count))


def test_a_file_of_many_windows_gives_what_its_lines_give_alone(translate, model):
    text, library = numbered_words(60), workers.load(model, "cpu", "auto")
    alone = "".join(f"{library.translate(line)}\n" for line in text.splitlines())
    assert translate(text, "--engine", "auto", "--batch-size", 1) == alone


def test_a_bad_line_is_named_and_the_windows_before_it_are_answered(model, tmp_path):
    (tmp_path / "input").write_text(numbered_words(11) + "x" * 1_000_001 + "\n")
    result = CliRunner().invoke(app, ["translate", str(model), str(tmp_path / "input"), "--no-split-sentences"])
    assert "line 12" in str(result.exception)
    assert result.stdout.count("\n") >= 10


def test_samples_are_drawn_by_seed_from_a_model_or_an_ensemble(translate, model, tmp_path):
    text = numbered_words(4)
    first = translate(text, "--temperature", 1, "--seed", 1)
    assert first == translate(text, "--temperature", 1, "--seed", 1) != translate(text, "--temperature", 1)
    assert len(json.loads(translate("one\n", "--temperature", 1, "--n-best", 6))["translations"]) == 6
    with pytest.raises(BadInput, match="--seed is for sampling"):
        translate(text, "--seed", 1)
    both = f"{model}+{untrained_model(tmp_path / 'other', 1, workers.load(model).tokenizer)}"
    (tmp_path / "text").write_text(text)
    assert run(both, tmp_path / "text").stdout == workers.load(both).translate(text) != translate(text)
    with pytest.raises(BadInput, match="an ensemble cannot be used here"):
        CliRunner().invoke(app, ["export", both, str(tmp_path / "exported")], catch_exceptions=False)


def test_a_long_wait_for_a_file_shows_its_progress(model, tmp_path, monkeypatch):
    (tmp_path / "text").write_text(numbered_words(12))
    assert "Translating" not in run(model, tmp_path / "text").stderr
    monkeypatch.setattr("workers.textfiles.progress.LINE_SECONDS", 0)
    assert "12/12" in run(model, tmp_path / "text").stderr
