import io
import re
import shutil
import subprocess
import zipfile

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given, settings
from PIL import Image

from tests.workers.documents.answers import AWKWARD, with_word
from workers.base.errors import BadInput
from workers.documents.formats import docx as module

FOOTNOTES = "application/vnd.openxmlformats-officedocument.wordprocessingml.footnotes+xml"


def run(text, look=""):
    return f'<w:r>{look and f"<w:rPr>{look}</w:rPr>"}<w:t xml:space="preserve">{text}</w:t></w:r>'


def field(instruction, shown):
    step = '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'.format
    return (
        f"{step('begin')}<w:r><w:instrText>{instruction}</w:instrText></w:r>{step('separate')}{run(shown)}{step('end')}"
    )


def saved(document):
    document.save(stream := io.BytesIO())
    return stream.getvalue()


def parts(content):
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        return {name: package.read(name) for name in package.namelist()}


def package_of(paragraph):
    """The least that is a Word file."""
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as package:
        main = FOOTNOTES.replace("footnotes", "document.main")
        package.writestr("[Content_Types].xml", f'<Types><Default Extension="xml" ContentType="{main}"/></Types>')
        package.writestr("word/document.xml", f"<w:document {nsdecls('w')}><w:p>{paragraph}</w:p></w:document>")
    return stream.getvalue()


@pytest.fixture(scope="module")
def report():
    document = docx.Document()
    document.add_heading("the dog", 1)
    paragraph = document.add_paragraph("the ")
    paragraph.add_run("red").bold = True
    paragraph.add_run(" car")
    paragraph._p.append(parse_xml(f'<w:r {nsdecls("w")}><w:footnoteReference w:id="1"/></w:r>'))
    Image.new("RGB", (2, 2)).save(picture := io.BytesIO(), "png")
    paragraph.add_run().add_picture(picture)
    document.add_table(1, 1).cell(0, 0).text = "a cat"
    document.sections[0].header.paragraphs[0].text = "a man"
    note = f'<w:footnotes {nsdecls("w")}><w:footnote w:id="1"><w:p>{run("a bird")}</w:p></w:footnote></w:footnotes>'
    name = docx.opc.packuri.PackURI("/word/footnotes.xml")
    part = docx.opc.part.Part(name, FOOTNOTES, note.encode(), document.part.package)
    document.part.relate_to(part, docx.opc.constants.RELATIONSHIP_TYPE.FOOTNOTES)
    return saved(document)


def test_styles_tables_headers_footnotes_and_pictures_stay(report, translate, reverse):
    written = translate(report, "a.docx", reverse)
    document = docx.Document(io.BytesIO(written))
    heading, paragraph = document.paragraphs
    assert (heading.text, heading.style.name) == ("DOG THE", "Heading 1")
    assert [(each.text, each.bold) for each in paragraph.runs if each.text] == [
        ("CAR ", None),
        ("RED", True),
        (" THE", None),
    ]
    assert document.tables[0].cell(0, 0).text == "CAT A"
    assert document.sections[0].header.paragraphs[0].text == "MAN A"
    assert len(document.inline_shapes) == len(paragraph._p.xpath(".//w:footnoteReference")) == 1
    before, after = parts(report), parts(written)
    assert b">BIRD A<" in after["word/footnotes.xml"] and list(before) == list(after)
    changed = {name for name in before if before[name] != after[name]}
    assert changed == {"word/document.xml", "word/header1.xml", "word/footnotes.xml"}
    assert parts(translate(report, "a.docx", str)) == before


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice, which is too large for CI to install")
def test_libreoffice_opens_it(report, translate, tmp_path):
    (tmp_path / "a.docx").write_bytes(translate(report, "a.docx"))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    subprocess.run(["soffice", profile, "--headless", "--convert-to", "fodt", "a.docx"], cwd=tmp_path, check=True)
    read = (tmp_path / "a.fodt").read_text()
    assert all(text in read for text in (">THE DOG<", ">RED<", ">A CAT<", ">A MAN<", "A BIRD<", "<draw:image"))


RAISED, LOWERED = (f'<w:vertAlign w:val="{side}script"/>' for side in ("super", "sub"))
BOX = "<w:r><w:pict><w:txbxContent><w:p>{}</w:p></w:txbxContent></w:pict></w:r>".format
LINK = '<w:hyperlink w:anchor="a">{}</w:hyperlink>'.format
DELETED = "<w:del><w:r><w:delText>a cat</w:delText></w:r></w:del>"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (run("the d") + "<w:proofErr/>" + run("og", '<w:lang w:val="en-GB"/>'), run("DOG THE")),
        (run("the dog ", "<w:i/>") + run("runs"), run("RUNS") + run(" DOG THE", "<w:i/>")),
        (run("see ") + LINK(run("the dog", "<w:u/>")), LINK(run("DOG THE", "<w:u/>")) + run(" SEE")),
        (run("see ") + field("REF a", "the dog"), field("REF a", "the dog") + run(" SEE")),
        (run("see ") + field("HYPERLINK a", "the dog"), field("HYPERLINK a", "DOG THE") + run(" SEE")),
        (run("see 10") + run("6", RAISED), run("10") + run("6", RAISED) + run(" SEE")),
        (run("see H") + run("2", LOWERED) + run("O"), run("H") + run("2", LOWERED) + run("O SEE")),
        (run("a dog") + "<w:r><w:tab/></w:r>" + run("a cat"), run("DOG A") + "<w:r><w:tab/></w:r>" + run("CAT A")),
        (BOX(run("a cat")) + run("a dog") + DELETED, BOX(run("CAT A")) + run("DOG A") + DELETED),
    ],
    ids=["cut word", "looks", "link", "field", "link field", "power", "formula", "tab", "box and deletion"],
)
def test_what_a_paragraph_holds_follows_its_words(translate, reverse, source, expected):
    written = parts(translate(package_of(source), "a.docx", reverse))["word/document.xml"].decode()
    assert re.search("<w:p>(.*)</w:p>", written)[1] == expected


@pytest.mark.parametrize("limit", ["MAX_PARTS", "MAX_UNPACKED_BYTES", "MAX_XML_BYTES"])
def test_the_unpacked_size_is_limited(report, translate, monkeypatch, limit):
    monkeypatch.setattr(module, limit, 5)
    with pytest.raises(BadInput, match=r"a\.docx is over the limit.* 5 "):
        translate(report, "a.docx")


def test_a_damaged_file_is_refused_before_it_is_translated(report, translate):
    for damaged in (report[:-30], report[:-3000] + bytes(100) + report[-2900:]):
        with pytest.raises(BadInput, match="is damaged"):
            translate(damaged, "a.docx")


@settings(max_examples=25)
@given(AWKWARD)
def test_any_translation_stays_text(text):
    written = parts(with_word(package_of(run("dog")), "a.docx", "dog", text))["word/document.xml"]
    assert parse_xml(written)[0].text == text
