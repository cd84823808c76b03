import io
import zipfile
from collections import Counter

import openpyxl
import pytest

from workers.base.errors import BadInput
from workers.corpora.reader import read_pairs

PAIRS = [("Good day", "Guten Tag"), ("Thank you", "Danke schön")]
ROWS = "Good day,Guten Tag\nThank you,Danke schön\n"


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "top",
    [
        "",
        "en,de\n",
        "EN-us , de_DE\n",
        "eng,deu\n",
        "English (United States),German\n",
        "Englisch,Deutsch\n",
        "text_en,text_de\n",
        "Source text,Translation\n",
        "col1,col2\n",
        "0,1\n",
        "My phrases\n\n",
        "My phrases,\n,\nen,de\n",
        "Exported,yesterday\nBy,me\nen,de\n",
        "Source,Target\nen,de\n",
    ],
)
def test_titles_and_headers_are_not_pairs(read, top, delimiter):
    assert read("a.csv", (top + ROWS).replace(",", delimiter)) == PAIRS


@pytest.mark.parametrize(
    "content",
    [
        "de,note,en\nGuten Tag,said by day,Good day\nDanke schön,,Thank you\n",
        "source,en,de\nweb,Good day,Guten Tag\nbook,Thank you,Danke schön\n",
        "id,sentence,de\n1,Good day,Guten Tag\n2,Thank you,Danke schön\n",
        "1,Good day,Guten Tag,0.9\n2,Thank you,Danke schön,0.8\n",
        "s-1,Good day,Guten Tag,CC-BY 2.0 (France)\ns-2,Thank you,Danke schön,CC-BY 2.0 (France)\n",
        "Good day,Guten Tag,\n,,\n  \nThank you,Danke schön,\n",
        "sep=|\nGood day|Guten Tag\nThank you|Danke schön\n",
        "en,de\nGood day,Guten Tag\nen,de\nThank you,Danke schön\n",
        '"Good\r\n day", "Guten Tag"\r\nThank you,Danke schön',
    ],
)
def test_the_sides_are_found_among_other_columns(read, content):
    assert read("a.csv", content) == PAIRS


def test_language_codes_on_every_row_are_not_a_header(read):
    assert read("a.tsv", "".join(f"eng\tdeu\t{s}\t{t}\n" for s, t in PAIRS * 2)) == PAIRS * 2


def test_a_column_of_categories_is_not_a_side(read):
    assert read("a.tsv", "".join(f"{kind}\t{s}\t{t}\n" for kind in ("web", "book") for s, t in PAIRS)) == PAIRS * 2


def test_a_comma_in_every_row_of_a_semicolon_table_is_punctuation(read):
    assert read("a.csv", "I know that;Ich weiß, dass\n") == [("I know that", "Ich weiß, dass")]


def test_a_missing_translation_is_an_empty_side(read):
    assert read("a.tsv", "Yes\tJa\nNo\nSo\t\n") == [("Yes", "Ja"), ("No", ""), ("So", "")]


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        ("a cat,un chat,eine Katze\n", "--columns 1,2", {"columns": (1, 3)}, ("a cat", "eine Katze")),
        ("en,fr\ncat,chat\n", "looks like a header", {"columns": ("en", "fr")}, ("cat", "chat")),
        ("it,es\n", "--no-header", {"header": False}, ("it", "es")),
        (
            "en-US,en-GB,de\ncolor,colour,Farbe\n",
            "'en-US', 'en-GB'.*--source",
            {"source": "en-GB"},
            ("colour", "Farbe"),
        ),
        ("1,5 m;five feet\n", "--delimiter", {"delimiter": ";"}, ("1,5 m", "five feet")),
        ("cat ||| Katze\n", "--delimiter", {"delimiter": "|||"}, ("cat", "Katze")),
        ('"Look" I said,Schau\n', "line 1.*--no-quoting", {"quoting": False}, ('"Look" I said', "Schau")),
    ],
)
def test_ambiguity_is_refused_with_the_option_that_settles_it(read, content, message, options, expected):
    with pytest.raises(BadInput, match=message):
        read("a.csv", content)
    assert read("a.csv", content, **options) == [expected]


def test_a_header_of_unknown_names_can_be_declared(read):
    assert read("a.csv", "front,back\n" + ROWS, header=True) == PAIRS
    assert read("a.csv", "front,back\n" + ROWS, columns=("Front", "back")) == PAIRS
    with pytest.raises(BadInput, match="no column 'rear'; it has 'front', 'back'"):
        read("a.csv", "front,back\n" + ROWS, columns=("front", "rear"))


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_delimiter_inside_a_text_is_refused_not_cut_off(read, delimiter):
    with pytest.raises(BadInput, match="line 3 has 3 fields"):
        read("a.csv", (ROWS + "Yes, sir,Ja\n").replace(",", delimiter))


@pytest.mark.parametrize(
    "pairs",
    [
        [('"Hello', "Hallo"), ("Well", "Nun"), ('Bye"', "Tschüss")],
        [("Hello", '"Hallo'), ("Bye", 'Tschüss"')],
        [('"Hello', 'Hallo"'), ("Well", "Nun")],
        [('"Look," she said.', '"Schau!" sagte sie.')],
        [("Well", "Nun"), ('"Hello."', '"Hallo."')],
    ],
)
def test_quotes_in_a_plain_tsv_are_text(read, pairs):
    assert read("a.tsv", "".join(f"{s}\t{t}\n" for s, t in pairs)) == pairs


def test_a_spreadsheets_tsv_is_unquoted_however_late_its_first_quote(read):
    pairs = read("a.tsv", "Yes\tJa\n" * 6000 + '"Say ""no"""\t"Sag\nnein"\n')
    assert pairs[-1] == ('Say "no"', "Sag nein")


def test_rows_ended_by_returns_with_one_final_newline_are_not_one_row(read):
    with pytest.raises(BadInput, match="one kind of line end"):
        read("a.tsv", "Yes\tJa\rNo\tNein\n")
    assert read("a.tsv", "Y\re\rs\tJa\n") == [("Y\re\rs", "Ja")]


def test_lines_are_those_of_the_file(write):
    skipped = Counter()
    pairs = read_pairs([write("a.csv", 'Title\n\nen,de\n"a\nb",c\nd,e\n')], "en", "de", skipped=skipped)
    assert [pair.line for pair in pairs] == [4, 6]
    assert skipped == {"title_row": 1, "empty_row": 1}


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def test_a_workbook_with_a_cover_sheet_numbers_and_gaps(read):
    rows = [["Phrases"], [], [None, "de", "en"], [None, "zwölf", 12], [None, "a_x000D_\nb", "c", "a note"], [None, "d"]]
    assert read("a.xlsx", workbook(Cover=[["Read me"]], Data=rows)) == [("12", "zwölf"), ("c", "a b"), ("", "d")]


def test_several_sheets_need_a_choice(read):
    content = workbook(Train=PAIRS, Dev=PAIRS[:1])
    with pytest.raises(BadInput, match=r"'Train', 'Dev'.*--sheet"):
        read("a.xlsx", content)
    assert read("a.xlsx", content, sheet="dev") == read("a.xlsx", content, sheet=3) == PAIRS[:1]


def repacked(content, change):
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith("sheet2.xml") else old.read(name))
    return result.getvalue()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda xml: xml[:-30], "not a readable xlsx"),
        (lambda xml: b'<!DOCTYPE worksheet [<!ENTITY a "b">]>' + xml, "not a readable xlsx"),
        (lambda xml: xml + b" " * 11_000_000, "200 times its size"),
    ],
)
def test_a_damaged_or_inflating_workbook_is_refused(read, change, message):
    with pytest.raises(BadInput, match=message):
        read("a.xlsx", repacked(workbook(Data=PAIRS), change))
