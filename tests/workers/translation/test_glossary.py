import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workers.base.errors import BadInput
from workers.text.glossary import Glossary
from workers.translation.glossary_file import read_glossary
from workers.translation.requests import TextRequest

TERMS = {"dog": "Köter", "hot dog": "Heißer Wurstl", "Acme Inc. Ltd": "Acme & Co.", "C++": "C++"}


def test_terms_are_whole_words_the_longest_first_and_in_any_case_unless_they_have_capitals():
    glossary = Glossary({"dog": "a", "hot dog": "b", "US": "c", "狗": "d"})
    text = "Dog, hot  dog, dogs, hotdog, us, US, 小狗, dog’s"
    found = [(text[start:end], translation) for start, end, translation in glossary.find(text)]
    assert found == [("Dog", "a"), ("hot  dog", "b"), ("US", "c"), ("狗", "d"), ("dog", "a")]


@given(
    st.lists(st.sampled_from([*TERMS, "one", "Two.", "{a}", "<b>", "</b>", "🐈"]), min_size=1, max_size=10),
    st.lists(st.sampled_from([*TERMS.values(), "e", " ", " ", "eins", "{", "}", "http://", "."])).map("".join),
    st.sampled_from(["text", "html"]),
)
def test_whatever_the_model_writes_each_term_is_there_as_whole_words(scripted, words, output, format):
    result = scripted(lambda _: output).ask(" ".join(words), glossary=TERMS, format=format).text.replace("&amp;", "&")
    for term, translation in TERMS.items():
        assert len(re.findall(rf"(?<!\w){re.escape(translation)}(?!(?<=\w)\w)", result)) >= words.count(term)


def test_a_missing_term_replaces_the_words_that_translate_it(reverser):
    assert reverser.ask("my hot dog sleeps", glossary=TERMS).text == "SLEEPS Heißer Wurstl MY"
    assert reverser.ask("<b>hot</b> dog", glossary=TERMS, format="html").text.count("Heißer Wurstl") == 1


def test_a_translation_that_has_the_term_is_left_alone(scripted):
    assert (
        scripted(lambda _: "Mein Köter  schläft.").ask("my dog sleeps.", glossary=TERMS).text == "Mein Köter schläft."
    )


def test_a_term_by_itself_needs_no_model_and_none_is_looked_for_inside_an_address(scripted):
    translator = scripted()
    assert translator.ask("Dog!\n{dog} dog@example.com", glossary=TERMS).text == "Köter!\n{dog} dog@example.com"
    assert translator.ask("AT&amp;T®", format="html", glossary={"AT&T®": "A&B®"}).text == "A&amp;B®"
    assert translator.engine.sources == []


def test_a_glossary_may_translate_what_is_otherwise_copied_as_a_name(literate):
    terms = {"user_id": "Kennung", "#summer": "#Sommer", "report.pdf": "Bericht.pdf", "$HOME": "$HOME"}
    result = literate().ask("A man reads user_id and #summer in report.pdf in $HOME today.", glossary=terms)
    assert [result.text.count(translation) for translation in terms.values()] == [1] * len(terms)


@pytest.mark.parametrize(
    "glossary",
    [
        {"": "a"},
        {"a": " "},
        {"a": "b\nc"},
        {"a": 1},
        {"a": "{b}"},
        {"%s files": "%s Dateien"},
        {"a": "b" * 201},
        {"a": "b", "a ": "c"},
        [],
    ],
)
def test_a_bad_glossary_is_refused(glossary):
    with pytest.raises(BadInput, match="lossary"):
        TextRequest("one", glossary=glossary)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("terms.tsv", "dog\tKöter\nhot dog\tWurst, heiß\n"),
        ("terms.csv", '\ufeffde;en\r\nKöter;dog\r\n\r\n"Wurst, heiß";hot dog\r\nKöter;dog\r\n'),
        ("terms.json", '{"dog": "Köter", "hot dog": "Wurst, heiß"}'),
        ("terms.json", '[{"en": "dog", "de": "Köter"}, {"en": "hot dog", "de": "Wurst, heiß"}]'),
    ],
)
def test_a_glossary_file_is_a_table_or_a_json_object(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read_glossary(tmp_path / name, "en", "de") == {"dog": "Köter", "hot dog": "Wurst, heiß"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("terms.tsv", b"dog\tHund\ncat\tKatze\ndog\tTier\n", "line 3 translates 'dog' otherwise than line 1"),
        ("terms.json", b'{"dog": "Hund", "dog": "Tier"}', "entry 2 translates"),
        ("terms.tsv", b"dog\tHund\ncat\t\n", "line 2: the translation"),
        ("terms.tsv", b"dog\tK\xf6ter\n", "Save the glossary in UTF-8"),
    ],
)
def test_a_bad_glossary_file_is_refused_with_its_line(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(BadInput, match=f"{name}.*{message}"):
        read_glossary(tmp_path / name, "en", "de")
