import csv
import io
from collections import Counter

import openpyxl
import pytest

HEADER = ["location", "source", "target", "id", "fuzzy", "context", "translator_comments", "developer_comments"]


def saved(name, rows):
    if name.endswith(".csv"):
        csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(rows)
        return text.getvalue()
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize("target", ["de", "id"])
def test_unfinished_rows_are_skipped_and_counted(read, name, target):
    entries = [
        ("A dog", "Ein\vHund" if name == "a.csv" else "Ein_x000B_Hund", "False"),
        ("'-20% on hats", "'-20 % auf Hüte", False),
        ("A woman", "Ein Mann", True),
        ("A cat", "Eine Maus", "WAHR"),
        ("A bird", "", "False"),
    ]
    rows = [HEADER, *(["", source, text, "7", fuzzy, "menu.item", "", ""] for source, text, fuzzy in entries)]
    counts = Counter()
    pairs = read(name, saved(name, rows), target=target, skipped=counts)
    assert pairs == [("A dog", "Ein Hund"), ("-20% on hats", "-20 % auf Hüte")]
    assert counts == {"fuzzy": 2, "untranslated": 1, "guarding_apostrophe_removed": 1}


@pytest.mark.parametrize("text", ["-5 on kids' hats", "+1 if it's red", "@bo said 'hi'", "=", "%s files", "| a | b"])
def test_both_kinds_of_guard_are_removed(read, text):
    in_a_download = "'" + text.replace("|", "\\|") + "'"
    assert read("a.csv", saved("a.csv", [("source", "target"), (f"'{text}", in_a_download)])) == [(text, text)]


@pytest.mark.parametrize("text", ["'%s' is missing", "'%s' or '%s'", "'+' adds a row", "'Tis true", "'Hello'"])
def test_a_texts_own_apostrophes_stay(read, text):
    assert read("a.csv", saved("a.csv", [("source", "target"), (text, "x")])) == [(text, "x")]


def test_other_tables_are_left_alone(read):
    assert read("a.csv", "en,de\n'-1,'-1\n") == [("'-1", "'-1")]
