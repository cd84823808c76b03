from collections import Counter

import pytest
from pydantic import ValidationError

from workers.base.errors import BadInput
from workers.corpora.corpus_config import ReadOptions
from workers.corpora.reader import Pair, read_pairs


@pytest.fixture
def aligned(write):
    def aligned(source, target, **options):
        return list(read_pairs([write("a.en", source), write("a.de", target)], "en", "de", ReadOptions(**options)))

    return aligned


@pytest.mark.parametrize("stray", ["\r", "\x85", "\u2028", "\u2029", "\f", "\0"])
def test_a_stray_separator_does_not_shift_a_side(aligned, stray):
    pairs = aligned(f"a{stray}b\nc\nd\n", f"A\nC\nD{stray}E\n")
    assert pairs == [Pair(f"a{stray}b", "A", 1), Pair("c", "C", 2), Pair("d", f"D{stray}E", 3)]


def test_blank_lines_stay_paired(aligned):
    pairs = aligned("one\n\n\nthree\n", "eins\nzwei\n\n\n")
    assert pairs == [Pair("one", "eins", 1), Pair("", "zwei", 2), Pair("", "", 3), Pair("three", "", 4)]


def test_unequal_files_are_refused_with_both_counts(aligned):
    with pytest.raises(BadInput, match=r"a\.en has 4 lines and .*a\.de has 2"):
        aligned("a\nb\nc\nd\n", "A\nB\n")


def test_blank_lines_at_the_end_are_forgiven_but_cannot_hide_a_shift(aligned):
    assert aligned("a\nb", "A\nB\n\n \n") == [Pair("a", "A", 1), Pair("b", "B", 2)]
    with pytest.raises(BadInput, match="has 3 lines"):
        aligned("a\nb\n\n", "A\n\nB\n\n")


def test_two_whole_corpora_are_not_paired_with_each_other(aligned):
    record = '{"en": "a", "de": "b"}\n'
    with pytest.raises(BadInput, match="--format text"):
        aligned(record, record)
    assert len(aligned(record, record, format="text")) == 1


def test_marks_of_pasted_files_are_not_text(read):
    assert read("a.tsv", "\ufeffHello\t\ufeff Hallo\n") == [("Hello", "Hallo")]


@pytest.mark.parametrize("name", ["a.tsv", "a.csv", "a.jsonl", "a.tmx", "a.po", "a.xlsx", "a.parquet", "a.txt"])
def test_an_empty_file_is_refused(read, name):
    with pytest.raises(BadInput, match=name):
        read(name, "")


def test_one_side_alone_is_refused(read):
    with pytest.raises(BadInput, match="two aligned files"):
        read("train.en", "Hello, you.\nGood day.\nYes, well, no.\n")


@pytest.mark.parametrize(
    "content",
    [
        "Hello\tHallo\n",
        "en,de\nHello,Hallo\n",
        '{"en": "Hello", "de": "Hallo"}',
        '# A comment\nmsgid "Hello"\nmsgstr "Hallo"\n',
        '<tmx><tu><tuv lang="en"><seg>Hello</seg></tuv><tuv lang="de"><seg>Hallo</seg></tuv></tu></tmx>',
    ],
)
def test_the_format_is_found_without_a_suffix(read, content):
    assert read("corpus", content) == [("Hello", "Hallo")]


@pytest.mark.parametrize(
    "options", [{"encoding": "klingon"}, {"columns": (0, 1)}, {"columns": ("a", "a")}, {"delimiter": '"'}]
)
def test_impossible_options_are_refused(options):
    with pytest.raises(ValidationError):
        ReadOptions(**options)


def test_options_load_from_strict_json():
    options = ReadOptions.model_validate_json('{"columns": [2, "de"], "delimiter": "tab", "sheet": 2}', strict=True)
    assert (options.columns, options.delimiter, options.sheet) == ((2, "de"), "\t", 2)


@pytest.mark.parametrize(
    ("name", "languages", "count", "last"),
    [
        ("anki-3col.en-mr.tsv", "en mr", 194, "While I was reading"),
        ("hf-translation.en-ro.jsonl", "en ro", 10, ""),
        ("hf-translation-array.de-en.json", "en de", 50, ""),
        ("tmx-kit/ExportTest1E.xlf", "en fr", 4, "é=eacute"),
        ("tmx-kit/ImportTest1A.tmx", "en fr", 2, "Second segment with [  \t\t]"),
        ("tmx-kit/ImportTest1B.tmx", "fr en", 1, "Texte du segment"),
        ("tmx-kit/ImportTest1C.tmx", "en-GB ja", 3, "Third entry in UK"),
        ("tmx-kit/ImportTest1D.tmx", "en-US en-GB", 3, "“=U+201C"),
        ("tmx-kit/ImportTest1E.tmx", "en-US en-GB", 3, "“=U+201C"),
        ("tmx-kit/ImportTest1H.tmx", "en-US en-GB", 3, "“=U+201C"),
        ("tmx-kit/ImportTest1I.tmx", "ja en", 1, "Japanese segment with [\u3000\u3000]"),
        ("tmx-kit/ImportTest1L.tmx", "en-US fr", 1, "Text of the segment."),
        ("tmx-kit/ImportTest2A.tmx", "en fr", 7, "Some text with a part highlighted."),
        ("xliff2/everything-core.xlf", "en fr", 2, "Segment's content."),
        ("xliff2/sample1.xlf", "de en", 1, "Drücken Sie die TAB-TASTE."),
    ],
)
def test_published_samples(shared_data, name, languages, count, last):
    pairs = list(read_pairs([shared_data / "formats" / name], *languages.split()))
    assert len(pairs) == count
    assert pairs[-1].source.startswith(last)
    assert all(pair.source and pair.target for pair in pairs)


def test_the_published_latin1_catalogue_needs_its_encoding_and_has_keys(shared_data):
    files = [shared_data / "formats/tmx-kit/ExportTest1D_fr.po"]
    with pytest.raises(BadInput, match=r"line 11: .*--encoding"):
        list(read_pairs(files, "en", "fr"))
    with pytest.raises(BadInput, match=r"keys .* 'id100'"):
        list(read_pairs(files, "en", "fr", ReadOptions(encoding="latin-1")))
    *_, last = read_pairs(files, "en", "fr", ReadOptions(encoding="latin-1", columns=("en", "fr")))
    assert last.target.startswith("é=eacute")


@pytest.mark.parametrize("target", ["de", "fr"])
def test_wmt_sgml_equals_the_plain_test_set(shared_data, target):
    def texts(*names):
        pairs = read_pairs([shared_data / "wmt" / name for name in names], "en", target)
        return [(pair.source.split(), pair.target.split()) for pair in pairs]

    marked = texts(f"sgm/newstest2014-{target}en-src.en.sgm.gz", f"sgm/newstest2014-{target}en-ref.{target}.sgm.gz")
    assert len(marked) == 3003
    assert marked == texts(f"newstest2014.en-{target}.en.gz", f"newstest2014.en-{target}.{target}.gz")


@pytest.mark.parametrize(
    ("name", "reference", "count"), [("sample-src-ref.xml.gz", None, 1000), ("sample-hyp.xml.gz", "MT", 1005)]
)
def test_wmt_xml_samples(shared_data, name, reference, count):
    skipped = Counter()
    pairs = read_pairs([shared_data / "wmt/xml" / name], "en", "ha", ReadOptions(reference=reference), skipped)
    assert len(list(pairs)) == count
    assert skipped["untranslated"] == 1005 - count
