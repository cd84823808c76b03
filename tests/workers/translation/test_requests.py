import pickle
import subprocess
import sys

import pytest
import torch

from model.attention_maps import AttentionMaps
from workers.base.errors import BadInput
from workers.translation.requests import MAX_TEXT_CHARACTERS, TextRequest
from workers.translation.results import LIMIT_WARNING

REQUESTS = [
    TextRequest("One two. Six {a} four!", alignments=True),
    TextRequest(" \u200b", alignments=True),
    TextRequest("<p>one <b>two</b> six</p>", "html"),
    TextRequest("five two one", glossary={"two": "Paar"}),
    TextRequest("three", prefix="drei vier"),
    TextRequest("six " * 20),
]


@pytest.mark.parametrize(
    "fields",
    [
        {"text": None},
        {"text": "\ud800"},
        {"text": "a" * (MAX_TEXT_CHARACTERS + 1)},
        {"format": "pdf"},
        {"prefix": "a" * 1001},
        {"prefix": "a\nb"},
        {"prefix": "a", "format": "html"},
    ],
)
def test_a_bad_request_is_refused_when_it_is_made(fields):
    with pytest.raises(BadInput):
        TextRequest(**{"text": "one"} | fields)


def test_a_request_travels_between_processes_and_needs_no_pytorch():
    assert pickle.loads(pickle.dumps(REQUESTS)) == REQUESTS
    code = "import sys, workers.translation.requests, workers.translation.results; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_result_does_not_depend_on_its_neighbours_or_on_asking_for_alternatives(translator):
    together = translator.translate_requests(REQUESTS, translator.decode, n_best=3)
    for request, result in zip(REQUESTS, together, strict=True):
        [alone] = translator.translate_requests([request], translator.decode)
        assert (alone.text, alone.alignments, alone.tokens) == (result.text, result.alignments, result.tokens)
    assert [len(result.candidates) for result in together] == [3, 1, 3, 3, 3, 3]
    assert [result.alignments is None for result in together] == [False, False, True, True, True, True]
    assert together[4].text.startswith("drei vier")
    assert LIMIT_WARNING in together[5].warnings


def test_a_plain_sentence_gets_the_engines_own_result_with_no_further_pass(scripted, monkeypatch):
    monkeypatch.delattr("model.attention_maps.attention_maps")
    translator = scripted()
    assert [translator.ask("A dog runs.")] == translator.search(["A dog runs."], translator.decode)


@pytest.mark.parametrize(
    ("source", "prefix", "expected"),
    [
        ("one two. Go.", "Eins  ", "Eins  mehr Wort. mehr Wort."),
        ("  - one two", "- Eins", "  - Eins mehr Wort"),
        ("one {a} 🐈 two", "🐈 {a} eins", "🐈 {a} eins mehr Wort"),
        ("one two", "Paar", "Paar mehr Wort"),
        ("", "Eins", ""),
    ],
)
def test_a_prefix_begins_the_first_sentence_and_what_it_holds_is_not_repeated(scripted, source, prefix, expected):
    glossary = {"two": "Paar"} if prefix == "Paar" else {}
    assert scripted(lambda _: "mehr Wort.").ask(source, prefix=prefix, glossary=glossary).text == expected


@pytest.mark.parametrize("format", ["text", "html"])
def test_alignments_point_at_the_words_in_both_texts(reverser, format):
    text = "🐈 Łódź {a} dog\r\n\r\n  six" + (" <b>caf&eacute;</b> two" if format == "html" else " café two")
    result = reverser.ask(text, format=format, alignments=True, glossary={"dog": "Köter"})
    pairs = [(text[slice(*pair.source)], result.text[slice(*pair.target)]) for pair in result.alignments]
    accented = "caf&eacute;" if format == "html" else "café"
    expected = {"Łódź": "ŁÓDŹ", "{a}": "{a}", "dog": "Köter", "six": "SIX", accented: "CAFÉ", "two": "TWO"}
    assert sorted(pairs) == sorted(expected.items())


def test_attention_is_mapped_from_bytes_and_subwords_to_words(scripted, monkeypatch):
    def diagonal(network, source, target, start, cue):
        return AttentionMaps(None, None, torch.eye(len(source))[None, None])

    monkeypatch.setattr("model.attention_maps.attention_maps", diagonal)
    result = scripted(str).ask("one Łódź, 小狗 three.", alignments=True)
    assert len(result.alignments) == 6
    assert all(pair.source == pair.target for pair in result.alignments)
