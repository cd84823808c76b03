"""Random pairs, written in each format by an independent writer, come back unchanged."""

import bz2
import csv
import gzip
import io
import json
import lzma
import sys
import unicodedata
from functools import partial
from importlib import import_module
from itertools import product
from random import Random
from xml.sax.saxutils import escape

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from workers.corpora.reader import read_pairs

zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")

FRAGMENTS = [*" \"',;\\<>&#[]{}=\x85\u2028\xa0ü猫🐈", '""', "&amp;", "\\n", "word"]


def character(random):
    while True:
        drawn = chr(random.randrange(random.choice([0x80, 0x800, 0x10000, 0x110000])))
        if unicodedata.category(drawn) not in ("Cc", "Cs", "Cn") and drawn != "\ufeff":
            return drawn


def text(random, extra):
    def half():
        parts = (random.choice([*FRAGMENTS, *extra]) if random.random() < 0.6 else character(random) for _ in range(8))
        return "".join(list(parts)[: random.randrange(9)])

    # The word keeps a text from being blank, or from spelling a column name.
    return f"{half()} zebra {half()}".strip()


def aligned(pairs):
    return {"a.en": "".join(f"{s}\n" for s, _ in pairs), "a.de": "".join(f"{t}\n" for _, t in pairs)}


def plain_tsv(pairs):
    return {"a.tsv": "".join(f"{s}\t{t}\n" for s, t in pairs)}


def delimited(name, delimiter, quoting=csv.QUOTE_MINIMAL):
    def write(pairs):
        text = io.StringIO()
        writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n")
        writer.writerows([("id", "DE", "en-US"), *((n, t, s) for n, (s, t) in enumerate(pairs))])
        return {name: text.getvalue()}

    return write


def json_lines(pairs):
    return {"a.jsonl": "".join(json.dumps({"en": s, "de": t}, ensure_ascii=False) + "\n" for s, t in pairs)}


def json_array(pairs):
    return {"a.json": json.dumps([{"translation": {"de": t, "en": s}} for s, t in pairs], indent=1)}


def parquet(pairs):
    content = io.BytesIO()
    pq.write_table(pa.table({"translation": [{"de": t, "en": s} for s, t in pairs]}), content, row_group_size=2)
    return {"a.parquet": content.getvalue()}


def workbook(pairs):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in [("English", "German"), *pairs]:
        book.active.append(row)
        for cell in book.active[book.active.max_row]:
            cell.data_type = "s"
    book.save(content)
    return {"a.xlsx": content.getvalue()}


def xml(name, document, unit):
    def write(pairs):
        units = "\n".join(unit.format(n=n, s=escape(s), t=escape(t)) for n, (s, t) in enumerate(pairs))
        return {name: '<?xml version="1.0" encoding="UTF-8"?>\n' + document.format(units)}

    return write


def gettext(pairs):
    def quoted(text):
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\t", "\\t") + '"'

    return {"a.po": "\n".join(f'msgid ""\n{quoted(s[:3])}\n{quoted(s[3:])}\nmsgstr {quoted(t)}\n' for s, t in pairs)}


def sgml(pairs):
    def side(kind, index):
        segments = "".join(f'<seg id="{n}">{escape(pair[index])}</seg>\n' for n, pair in enumerate(pairs))
        return f'<{kind} setid="t" srclang="any">\n<doc docid="d">\n{segments}</doc>\n</{kind}>\n'

    return {"src.sgm": side("srcset", 0), "ref.sgm": side("refset", 1)}


# Each writer, with the characters that its format can hold besides the common ones.
WRITERS = {
    "aligned": (aligned, "\t\r\0"),
    "plain-tsv": (plain_tsv, "\r\0"),
    "quoted-tsv": (delimited("a.tsv", "\t"), "\t"),
    "all-quoted-tsv": (delimited("a.tsv", "\t", csv.QUOTE_ALL), "\t\r"),
    "comma": (delimited("a.csv", ","), "\t\0"),
    "semicolon": (delimited("a.csv", ";", csv.QUOTE_ALL), "\t\r"),
    "jsonl": (json_lines, "\t\r\0"),
    "json": (json_array, "\t\r\0"),
    "parquet": (parquet, "\t\r\0"),
    "xlsx": (workbook, "\t"),
    "po": (gettext, "\t"),
    "sgml": (sgml, "\t"),
    "tmx": (
        xml(
            "a.tmx",
            "<tmx><body>{}</body></tmx>",
            '<tu><tuv xml:lang="de-DE"><seg>{t}</seg></tuv><tuv xml:lang="EN"><seg><it>b</it>{s}</seg></tuv></tu>',
        ),
        "\t",
    ),
    "xliff1": (
        xml(
            "a.xlf",
            '<xliff version="1.2"><file source-language="en" target-language="de"><body>{}</body></file></xliff>',
            '<trans-unit id="{n}"><source><g id="1">{s}</g></source><target>{t}</target></trans-unit>',
        ),
        "\t",
    ),
    "xliff2": (
        xml(
            "a.xlf",
            '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="de" trgLang="en"><file>{}</file></xliff>',
            '<unit id="{n}"><segment><source>{t}</source><target>{s}</target></segment></unit>',
        ),
        "\t",
    ),
    "wmt-xml": (
        xml(
            "a.xml",
            "<dataset>{}</dataset>",
            '<doc><src lang="en"><seg id="1">{s}</seg></src><ref lang="de"><seg id="1">{t}</seg></ref></doc>',
        ),
        "\t",
    ),
}
COMPRESSIONS = {
    "": bytes,
    ".gz": gzip.compress,
    ".bz2": partial(bz2.compress, compresslevel=1),
    ".xz": partial(lzma.compress, preset=0),
    ".zst": zstd.compress,
}
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", WRITERS)
def test_pairs_survive_every_way_of_saving(write, kind):
    random, (writer, special) = Random(kind), WRITERS[kind]
    for encoding, line_end, suffix in product(ENCODINGS, ["\n", "\r\n", "\r"], COMPRESSIONS):
        ending = random.choice(["", "\n", "\n\n\n"])
        # A return can be told from a line end only in a file that has newlines.
        extra = special.replace("\r", "") if line_end == "\r" or not ending else special
        pairs = [(text(random, extra), text(random, extra)) for _ in range(random.randint(1, 6))]
        files = []
        for name, content in writer(pairs).items():
            if isinstance(content, str):
                content = (content.removesuffix("\n") + ending).replace("\n", line_end).encode(encoding)
            files.append(write(name + suffix, COMPRESSIONS[suffix](content)))
        assert [pair[:2] for pair in read_pairs(files, "en", "de")] == pairs, (encoding, line_end, ending, suffix)
