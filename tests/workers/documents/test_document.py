import subprocess
import sys
from typing import get_args

import pytest

from tests.workers.documents.answers import result, with_word
from workers.base.errors import BadInput
from workers.documents import document as module
from workers.documents.document import EMPTY_WARNING, Document
from workers.documents.kinds import SUFFIXES, Format

SAMPLES = {
    "a.txt": "A café\n\n  A dog.\n",
    "a.po": 'msgid "A café"\nmsgstr ""\n',
    "a.xlf": '<?xml version="1.0" encoding="UTF-8"?>\n<xliff version="1.2"><file>\n'
    '<trans-unit id="1"><source>A café</source></trans-unit></file></xliff>\n',
    "a.json": '{\n"a": "A café"\n}\n',
    "a.yml": "a: |\n  A café\n",
    "a.xml": '<resources>\n<string name="a">A café</string>\n</resources>\n',
    "a.strings": '/* b */\n"a" = "A café";\n',
    "a.srt": "1\n00:00:01,000 --> 00:00:02,000\nA café\n",
    "a.vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\nA café\n",
    "a.md": "---\na: b\n---\nA\ncafé\n",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_gives_the_same_result_however_it_was_saved(name, translate):
    text = SAMPLES[name]
    clean = translate(text, name)
    assert "CAFÉ" in clean
    for encoding in ("utf-8-sig", "utf-16", "utf-32"):
        assert translate(text.encode(encoding), name.upper()).decode("utf-8-sig") == clean
    assert translate(text.replace("\n", "\r\n"), name) == clean.replace("\n", "\r\n")
    assert translate(text.encode("cp1252"), name, encoding="cp1252").decode() == clean


def test_every_format_has_a_suffix_and_none_needs_pytorch():
    assert set(SUFFIXES.values()) == set(get_args(Format))
    script = (
        "import sys, workers.documents.formats.docx, workers.translation.memory\n"
        "from workers.documents.document import Document\n"
        f"for name, text in {SAMPLES!r}.items(): Document(text.encode(), name, 'en', 'de')\n"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_repeated_text_is_asked_for_once_and_warnings_name_their_place():
    document = Document(b'["dog",\n"cat",\n"dog", "12"]', "a.json", "en", "de", glossary={"dog": "Hund"})
    assert [(each.text, dict(each.glossary)) for each in document.requests] == [
        ("dog", {"dog": "Hund"}),
        ("cat", {"dog": "Hund"}),
    ]
    results = [result("Hu\x01nd", ["doubtful"]), result(" ")]
    expected = b'["Hund",\n"cat",\n"Hund", "12"]', ["line 1: doubtful", f"line 2: {EMPTY_WARNING}"]
    assert document.write(results) == document.write(results) == expected


def test_a_callers_limit_stops_the_reading():
    def check(characters):
        if characters > 5:
            raise BadInput("too long")

    with pytest.raises(BadInput, match="line 3: too long"):
        Document(b"a: dog\nb: dog\nc: cat\nd: e\nf: g: h\n", "a.yml", "en", "de", check_length=check)


def test_a_page_keeps_its_declared_charset():
    page = b'<meta charset="windows-1252"><p>dog</p>'
    assert with_word(page, "a.html", "dog", "fünf Ł") == page.replace(b"dog", b"f\xfcnf &#321;")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pdf", b"%PDF-1.7", "a.pdf is a PDF file"),
        ("a.ODT", b"PK", "is an OpenDocument file"),
        ("a.ass", b"[Script Info]", "subtitles of another kind.*--format text"),
        ("a.en", b"dog", "does not say which kind"),
        ("a.md", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01", r"binary file \(image/png\)"),
        ("a.srt", b"1\n00:00:01,000 --> 00:00:02,000\ncaf\xe9 au lait\n", "line 3: this is not UTF-8"),
        ("a.srt", b"Just words.\n", "has no cue"),
        ("a.srt", b"1\n00:00:01,000 -> 00:00:02,000\ndog\n", "line 2: these times cannot be read"),
        ("a.json", b'{"a": "b",\n}', "line [12]: this is not valid JSON"),
        ("a.json", b'{\n"a": "dog \\ud800"}', "line 2: .*lone surrogate"),
        ("a.json", b"[" * 100_000, "line 1: .*limit of 100 levels"),
        ("a.yml", b"a: b\nc: d: e\n", "line 2: this is not valid YAML"),
        ("a.yml", b"%YAML 1.3\n---\na: b\n", "not valid YAML"),
        ("a.yml", b'a: "\\U00110000"', "not valid YAML"),
        ("a.yml", b"a: " + b"[" * 200, "limit of 100 levels"),
        ("a.md", b"\n" + b">" * 100_000 + b" dog", "line 2: .*limit of 100 levels"),
        ("a.xml", b"<resources>\n<string></resources>", "line 2 is not well-formed"),
        ("a.xml", b"<a>" * 150 + b"</a>" * 150, "limit of 100 levels"),
        ("a.xml", b"<project/>", "begins with <project>"),
        ("a.xlf", b"<tmx/>", "not XLIFF"),
        ("a.strings", b'"a" = "b";\n"c" = "d"\n', "line 2: this is not of the form"),
        ("a.po", b'msgid "a"\nmsgstr ""\n\nmsgid "b\nmsgstr ""\n', "line 4: this is not valid PO"),
        ("a.po", b'msgid "a"\nmsgstr ""\n\nmsgid "b"\n', "line 4: this entry has no msgstr"),
        ("a.docx", b"dog", "damaged, or is no Word file"),
        ("a.docx", b"\xd0\xcf\x11\xe0", "has a password"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_name_and_cause(name, content, message):
    with pytest.raises(BadInput, match=message) as refusal:
        Document(content, name, "en", "de")
    assert name in str(refusal.value)


def test_size_is_limited(monkeypatch):
    with pytest.raises(BadInput, match="limit of 10,000,000 characters"):
        Document(b"a\n" * 5_000_001, "a.md", "en", "de")
    monkeypatch.setattr(module, "MAX_FILE_BYTES", 10)
    with pytest.raises(BadInput, match="limit of 10 bytes"):
        Document(b"a" * 11, "a.docx", "en", "de")
