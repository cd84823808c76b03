import json

import pytest

from workers.corpora.corpus_config import CleaningRules
from workers.corpora.reader import Pair, read_pairs
from workers.corpora.screen import Screening

TEXTS = [
    ("Hi.", "Guten Morgen!"),
    ("\u200b", "zwei"),
    ("three", ""),
    ("No.", "Dieser Satz ist sehr viel länger als seine Quelle."),
    ("Berlin", "BERLIN"),
    ("Hi.", "Guten Morgen!"),
    ("The Test", "Die Probe"),
]
PAIRS = [Pair(*text, line) for line, text in enumerate(TEXTS, 1)]
BROKEN = {"empty": [2, 3], "length_ratio": [4], "copy": [5], "duplicate": [6], "overlap": [7], "too_long": []}


def screen(pairs, source="en", target="de", **rules):
    screening = Screening(CleaningRules(**rules), source, target, [Pair("the test", "der Test", 1)])
    return [pair.line for pair in screening.keep(pairs)], screening.report()


def test_by_default_only_empty_and_overlapping_pairs_go_but_every_rule_is_reported():
    kept, report = screen(PAIRS)
    assert kept == [1, 4, 5, 6]
    assert (report["read"], report["kept"]) == (7, 4)
    assert {name: rule["lines"] for name, rule in report["rules"].items()} == BROKEN
    assert report["rules"]["copy"]["examples"] == [{"line": 5, "source": "Berlin", "target": "BERLIN"}]
    assert any("data.clean.drop_overlap" in warning for warning in screen(PAIRS, drop_overlap=False)[1]["warnings"])
    assert json.loads(json.dumps(report)) == report


@pytest.mark.parametrize(
    ("rule", "setting"),
    [
        ("empty", {"drop_empty": True}),
        ("length_ratio", {"max_length_ratio": 2}),
        ("copy", {"drop_copies": True}),
        ("duplicate", {"drop_duplicates": True}),
        ("overlap", {"drop_overlap": True}),
    ],
)
def test_each_key_drops_its_own_pairs(rule, setting):
    kept, report = screen(PAIRS, **{"drop_empty": False, "drop_overlap": False} | setting)
    assert kept == [pair.line for pair in PAIRS if pair.line not in BROKEN[rule]]
    assert report["dropped"] == dict.fromkeys(BROKEN, 0) | {rule: len(BROKEN[rule])}
    assert report["rules"][rule]["key"] == f"data.clean.{next(iter(setting))}"


def test_a_pair_that_breaks_two_rules_is_dropped_once():
    _, report = screen([Pair("a", "a", 1), Pair("a", "a", 2)], drop_copies=True, drop_duplicates=True)
    assert (report["kept"], report["dropped"]["duplicate"], report["rules"]["duplicate"]["would_drop"]) == (0, 0, 1)


def test_the_callers_drops_are_counted():
    screening = Screening(CleaningRules(), "en", "de")
    screening.drop("too_long", list(screening.keep(PAIRS))[1])
    report = screening.report()
    assert (report["kept"], report["dropped"]["too_long"], report["rules"]["too_long"]["lines"]) == (4, 1, [4])


def test_duplicates_are_found_across_batches():
    pairs = (Pair(f"s{n % 17_001}", f"t{n % 17_001}", n) for n in range(36_000))
    assert screen(pairs, drop_duplicates=True)[0] == list(range(17_001))


def test_chinese_is_not_too_short_for_its_translation():
    pair = Pair("The weather is really very nice today.", "今天天气真好。", 1)
    assert screen([pair], target="zh", max_length_ratio=3)[0] == [1]


def test_length_distribution():
    lengths = screen([Pair("w " * n, "w", n) for n in range(1, 201)])[1]["lengths"]["source"]
    assert [lengths[key] for key in ("min", "median", "p95", "max", "mean")] == [1, 100, 190, 200, 100.5]
    assert [part["count"] for part in lengths["histogram"]] == [0, 5, 5, 10, 20, 40, 80, 40]


def test_examples_hold_no_control_characters():
    _, report = screen([Pair("\x1b[31mred\u202e", "", 1)])
    assert report["rules"]["empty"]["examples"][0]["source"] == "\\x1b[31mred\\u202e"


def test_no_pairs_still_give_a_report():
    assert screen([])[1]["warnings"] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pattern", "target", "count"),
    [
        ("parallel/europarl-2010-2011.en-fr.{}.gz", "fr", 264_368),
        ("parallel/tatoeba.en-de.tsv.gz", "de", 169_197),
        ("parallel/wmtnews.en-de.{}.gz", "de", 30_144),
        ("multi30k/train.{}.gz", "de", 29_000),
        ("multi30k/train.{}.gz", "fr", 29_000),
        ("wmt/newstest2013.en-de.{}.gz", "de", 3000),
        ("wmt/newstest2013.en-fr.{}.gz", "fr", 3000),
        ("wmt/xml/sample-src-ref.xml.gz", "ha", 1000),
        ("formats/anki-3col.en-mr.tsv", "mr", 194),
    ],
)
def test_intact_corpora_are_read_whole_and_raise_no_alarm(shared_data, pattern, target, count):
    files = list(dict.fromkeys(shared_data / pattern.format(language) for language in ("en", target)))
    screening = Screening(CleaningRules(), "en", target)
    assert sum(map(len, screening.keep_chunks(read_pairs(files, "en", target)))) == count
    assert screening.report()["warnings"] == []


def test_a_swapped_dev_set_is_noticed():
    pair = Pair(
        "The old man gives the child a book in the garden.", "Der alte Mann gibt dem Kind im Garten ein Buch.", 1
    )
    screening = Screening(CleaningRules(), "en", "de", [Pair(pair.target, pair.source, 1)])
    list(screening.keep([pair]))
    [warning] = screening.report()["warnings"]
    assert warning.startswith("In the dev or test set: The languages look swapped")
