import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from workers.base.errors import BadInput
from workers.corpora.reader import Pair, read_pairs

PAIRS = [("cat", "Katze"), ("dog", "Hund")]
RECORDS = [{"en": source, "de": target} for source, target in PAIRS]
GOOD = '{"en": "cat", "de": "Katze"}\n'


@pytest.mark.parametrize(
    "document",
    [
        RECORDS,
        PAIRS,
        {"version": 1, "data": RECORDS},
        {"en": ["cat", "dog"], "de": ["Katze", "Hund"]},
        {"en": {"0": "cat", "1": "dog"}, "de": {"0": "Katze", "1": "Hund"}},
        {"0": RECORDS[0], "1": RECORDS[1]},
        {"columns": ["de", "en"], "data": [pair[::-1] for pair in PAIRS]},
        [{"id": 7, "translation": {"de_DE": t, "EN": s, "fr": "x"}} for s, t in PAIRS],
        [{"source": s, "target": t} for s, t in PAIRS],
        [{"en": "cat", "de": "Katze"}, {"DE": "Hund", "en-US": "dog"}],
    ],
)
def test_json_layouts(read, document):
    assert read("a.json", json.dumps(document, indent=2)) == PAIRS


def test_missing_values_are_empty_sides_and_numbers_are_text(read):
    content = '{"en": "a"}\n{"en": 1.50, "de": null}\n{"en": NaN, "de": "b"}'
    assert read("a.jsonl", content) == [("a", ""), ("1.50", ""), ("", "b")]


def test_records_that_name_their_direction_are_read_by_it(read):
    forward = {"source": "cat", "target": "Katze", "source_lang": "en", "target_lang": "de"}
    backward = {"source": "Hund", "target": "dog", "source_lang": "de", "target_lang": "en"}
    other = {"source": "cat", "target": "chat", "source_lang": "en", "target_lang": "fr"}
    assert read("a.json", json.dumps([forward, other, backward])) == PAIRS
    rows = [forward, *(record.values() for record in (forward, other, backward))]
    assert read("a.csv", "\n".join(map(",".join, rows))) == PAIRS


def test_a_long_array_is_read_across_chunks_with_its_lines(write):
    records = [{"en": f"ü {n}" * (n % 9 + 1), "de": "\\", "ok": True, "n": -1.5e-7} for n in range(5000)]
    pairs = list(read_pairs([write("a.json", json.dumps(records, indent=1))], "en", "de"))
    assert pairs == [Pair(record["en"], "\\", 2 + 6 * n) for n, record in enumerate(records)]


@pytest.mark.parametrize("shift", range(10))
def test_a_chunk_may_end_anywhere_in_a_long_string(read, shift):
    text = "x" * shift + 'ü"\\' * 20_000
    assert read("a.jsonl", GOOD + json.dumps({"en": text, "de": "y"}))[1] == (text, "y")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOOD + '{"en": "cat", "de": }\n' + GOOD, "line 2 is not valid JSON"),
        (GOOD + '{"en": "cat", "de": "Kat', "line 2 is not valid JSON"),
        ("[" + GOOD, "closing ]"),
        (GOOD + "3\n", "line 2: expected a record"),
        (GOOD + '{"en": ["a"], "de": "b"}', "line 2: 'en' should be text"),
        (GOOD + '{"en": "\\ud83d", "de": "b"}', "line 2: .*surrogate"),
        ('{"translation": {"en": "a", "ro": "b"}}', "'translation.en', 'translation.ro'.*--columns"),
        ('{"en": ["a", "b"], "de": ["c"]}', "unequal length"),
        ('{"a":' * 150 + "1" + "}" * 150, "limit of 100 levels"),
        ("[" * 100_000, "limit of 100 levels"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_json_is_refused_with_its_place(read, content, message):
    with pytest.raises(BadInput, match=message):
        read("a.jsonl", content)


def test_oversized_values_are_refused(read):
    with pytest.raises(BadInput, match="limit of 1,000,000"):
        read("a.jsonl", json.dumps({"en": "x" * 1_000_001, "de": "y"}))
    with pytest.raises(BadInput, match="limit of 32,000,000"):
        read("a.jsonl", '{"en": "' + "x" * 33_000_000)


def parquet(**columns):
    content = io.BytesIO()
    pq.write_table(pa.table(columns), content)
    return content.getvalue()


def test_parquet_layouts(read):
    flat = parquet(id=[1, 2], German=pa.array(["Katze", None]).dictionary_encode(), English=[b"cat", b"dog"])
    assert read("a.parquet", flat) == [("cat", "Katze"), ("dog", "")]
    maps = pa.array([list(record.items()) for record in RECORDS], pa.map_(pa.string(), pa.string()))
    assert read("a.parquet", parquet(translation=maps)) == PAIRS
    nested = parquet(translation=[{"a": s, "b": t, "c": "x"} for s, t in PAIRS])
    assert read("no-suffix", nested, columns=("a", "translation.b")) == PAIRS


def test_bad_parquet_is_refused(read):
    with pytest.raises(BadInput, match="cut short"):
        read("a.parquet", parquet(en=["a"], de=["b"])[:-20])
    with pytest.raises(BadInput, match="'en' should be text"):
        read("a.parquet", parquet(en=[["a"]], de=["b"]))


@pytest.mark.parametrize("first", ["cat", None])
@pytest.mark.parametrize("layout", ["flat", "struct", "map"])
def test_a_repeated_huge_parquet_value_is_refused_before_it_fills_memory(read, layout, first):
    rows = 600
    english = pa.DictionaryArray.from_arrays([0 if first else None] + [1] * (rows - 1), ["cat", "x" * 2_000_000])
    german = pa.DictionaryArray.from_arrays([0] * rows, english.dictionary)
    columns = {"en": english, "de": german}
    if layout == "struct":
        columns = {"translation": pa.StructArray.from_arrays([english, german], ["en", "de"])}
    elif layout == "map":
        values = pa.concat_arrays([english, german]).take([row + side for row in range(rows) for side in (0, rows)])
        columns = {"translation": pa.MapArray.from_arrays(range(0, 2 * rows + 1, 2), ["en", "de"] * rows, values)}
    content = io.BytesIO()
    pq.write_table(pa.table(columns), content, store_schema=False)
    with pytest.raises(BadInput, match=r"a\.parquet: 1,024 rows could unpack to over the limit"):
        read("a.parquet", content.getvalue())


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY"])
def test_parquet_without_dictionaries(read, encoding):
    content = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(RECORDS), content, 1, use_dictionary=False, column_encoding=encoding)
    assert read("a.parquet", content.getvalue()) == PAIRS
