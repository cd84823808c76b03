import re
import string

import emoji
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import workers
from tests.toy import untrained_model
from workers.text.protected import protected_texts
from workers.translation.requests import TextRequest
from workers.translation.results import FOREIGN_WARNING, ORDER_WARNING, PLACED_WARNING

# None is part of another, so `str.count` is an independent check.
KEPT = [
    *["{user}", "{0}", "{{ total }}", "${home}", "{n:.2f}", "%2$d", "%(name)s", "%s", "%.1f", "%@"],
    *["https://example.com/a_(b)?x=1&y=é", "www.example.org/de", "first.last+tag@mail.example.net"],
    *["🐈", "👩🏽‍👩‍👧", "🇩🇪", "5️⃣", "❤️"],
]
DOMAINS = ["example.com", "example.com.au", "example.com:8080/x", "example.es?id=1", "example.shop/pricing"]
WORDS = ["one", "two", "Six.", "four,", "Łódź", "\n", "(five)"]
TEXTS = st.lists(st.sampled_from(KEPT + WORDS * 3), min_size=1, max_size=12).map(" ".join)
JUNK = [*KEPT, *"X45{}%@/:.-s d\u200d\ufe0f🏽🇫<&", "eins", " ", "Tom", "Bob", "{new}", "%d", "http://", "a@b.de", "😀"]
OUTPUTS = st.lists(st.sampled_from(JUNK), max_size=14).map("".join)


def check_kept(source, output):
    assert [output.count(item) for item in KEPT] == [source.count(item) for item in KEPT]
    assert sorted(text for text in protected_texts(output) if text != "%%") == sorted(protected_texts(source))
    assert sorted(e["emoji"] for e in emoji.emoji_list(output)) == sorted(e["emoji"] for e in emoji.emoji_list(source))
    assert re.findall(r"%s|%\.1f|%@", output) == re.findall(r"%s|%\.1f|%@", source)
    assert output.count("\n") == source.count("\n")


@pytest.mark.parametrize("item", [*KEPT, *DOMAINS, "[12]", "{n, plural, one {# file} other {# files}}", "%1", "%-5lld"])
@pytest.mark.parametrize("frame", ["{}", "See {}.", '("{}"), then', "见{}。"])
def test_each_kind_is_found_without_the_punctuation_around_it(item, frame):
    assert protected_texts(frame.format(item)) == [item]


@pytest.mark.parametrize(
    "item",
    [
        *["%1$S", "%S", "%n", "%L1", "%#@files@", "%1$@", "%lu", "%zu", "%I64d", "%*d", "%+05.2f", "%#x", "%'d", "%,d"],
        *["%v", "%[1]q", "%<name>s", "%{name}", "%1!s!", "%name%", "%tY", "$NAME$", "[[name]]", "__name__"],
        *["$t(common.dog)", "@:common.dog", "@.lower:dog"],
        *["@kim_lee", "@kim@example.org", "#summer", "#Köln2024", ":smile:", "max_size", "report.pdf"],
        *["C:\\Users\\kim\\dog.jpg", "C:\\Program Files\\App\\a.exe", "/usr/local/bin", "~/notes", "src/main.py"],
        *["src/main/dog", ".gitignore", ".config/dogs", "/home/kim/My Photos/dog.jpg", "<%= name %>", ":name"],
    ],
)
def test_handles_paths_and_each_printf_dialect_come_back_whole(literate, item):
    text = f"A man gives {item} to a woman."
    assert protected_texts(text) == [item]
    assert literate(lambda _: "Ein Mann.").ask(text).text.count(item) == 1


@pytest.mark.parametrize(
    "text", ["The dog sees <b>%s</b> and runs.", 'See <a href="x">{name}</a>.', "The dog sees @acme/tools and runs."]
)
def test_what_touches_a_placeholder_is_neither_lost_nor_repeated(literate, exact_attention, text):
    assert literate().translate(text) == text


def test_hashtags_after_a_sentence_are_not_read_as_part_of_it(literate):
    translator, text = literate(), "A dog runs on the beach #summer #dogs"
    assert translator.ask(text).text == text
    assert [source.rstrip(".") for source in translator.engine.sources] == ["A dog runs on the beach"]


def test_words_in_a_script_that_the_model_lacks_are_copied_and_flagged(literate):
    result = literate(lambda _: "Ein Schild.").ask("A sign says 営業中 near the car.")
    assert (result.text.count("営業中"), FOREIGN_WARNING in result.warnings) == (1, True)


@pytest.mark.parametrize(
    "text",
    [
        "and/or he/she/they",
        "50% of them",
        "20%off",
        "50%-off",
        "5%-Grenze",
        "a 50%ige Chance",
        "a dog.It ran",
        "e.g/i.e",
        "at 10:30 @ home",
        "e.g. No. 5 #1",
    ],
)
def test_prose_is_not_taken_for_a_placeholder(text):
    assert protected_texts(text) == []


def test_every_emoji_is_found_whole():
    assert [item for item in emoji.EMOJI_DATA if protected_texts(f"a{item}b") != [item]] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "unit", ["{", "{a{b}", "a.", "a@", "%", "%(", "http://(", "www..", "a-", "🐈\u200d", "a'", "a/", "a\\", "#", ":a"]
)
def test_long_repetitive_input_is_searched_to_its_end(unit):
    assert protected_texts(unit * 10_000 + " %2$d")[-1] == "%2$d"


@settings(max_examples=250)
@given(TEXTS, OUTPUTS)
@example("one www.example.org/de two", "Tom-eins/Tom")
@example("one %s two", "%Tom")
def test_whatever_the_model_writes_each_comes_back_once_and_none_is_added(scripted, source, output):
    check_kept(source, scripted(lambda _: output).ask(source).text)


@settings(max_examples=12)
@given(st.lists(TEXTS, min_size=2, max_size=2))
def test_the_same_holds_for_an_untrained_network_and_its_alternatives(translator, sources):
    requests = [TextRequest(source) for source in sources]
    for source, result in zip(sources, translator.translate_requests(requests, translator.decode, 2), strict=True):
        for candidate in result.candidates:
            check_kept(source, candidate.text)


def test_the_same_holds_when_a_sentence_is_cut_to_fit_few_positions(tmp_path):
    translator = workers.load(untrained_model(tmp_path / "model", positions="learned", max_positions=8))
    source = " one ".join(KEPT)
    [result] = translator.translate_requests([TextRequest(source, prefix="eins " * 20)], translator.decode)
    check_kept(source, result.text)


@given(OUTPUTS)
def test_a_format_string_can_still_be_filled_in(scripted, output):
    translator = scripted(lambda _: output)
    assert "Ann" in translator.ask("one %s has %d of 100%% six").text % ("Ann", 3)
    fields = [field for _, field, _, _ in string.Formatter().parse(translator.ask("one {a} six {}").text)]
    assert sorted(field for field in fields if field is not None) == ["", "a"]


def test_the_model_sees_plain_words_and_a_marks_full_stop_ends_no_sentence(reverser):
    translator, reverser.engine.script = reverser, str
    text = "The cat 🐈 visits https://a.example/b.C?D now. Send %2$d files to {user}. 👍 It sleeps🐈."
    assert translator.ask(text).text == text
    assert [len(source.split()) for source in translator.engine.sources] == [5, 5, 2]
    assert all(re.fullmatch(r"[\w ]+\.", source) for source in translator.engine.sources)


def test_numbered_placeholders_follow_their_words_and_unnumbered_ones_keep_their_order(reverser):
    numbered, unnumbered = reverser.ask("%1$s has %2$d dogs"), reverser.ask("%s has %d dogs")
    assert (numbered.text, numbered.warnings) == ("DOGS %2$d HAS %1$s", [])
    assert (unnumbered.text, unnumbered.warnings) == ("DOGS %s HAS %d", [ORDER_WARNING])


def test_a_placeholder_that_the_model_left_out_or_repeated_is_flagged(scripted):
    for output in ("eins", "Tom eins Tom"):
        assert scripted(lambda _, output=output: output).ask("one {a} dog").warnings == [PLACED_WARNING]


def test_a_number_of_the_users_is_not_taken_for_a_stand_in(scripted):
    assert scripted(lambda text: text.replace("am", " Uhr")).ask("%d calls at 5am").text == "%d calls at 5 Uhr"


def test_only_a_line_with_a_printf_conversion_has_its_percent_signs_doubled(scripted):
    assert scripted(str).ask("%s has 5% of it\nup 5% now").text == "%s has 5%% of it\nup 5% now"


@pytest.mark.parametrize(("format", "mark"), [("text", "[1]"), ("html", '<sup><a href="#n">[1]</a></sup>')])
def test_a_footnote_mark_joins_neither_sentences_nor_a_word(reverser, format, mark):
    reverser.engine.script, text = str, f"A dog runs.{mark} A cat{mark} sleeps."
    assert reverser.ask(text, format=format).text == text
    assert reverser.engine.sources == ["A dog runs.", "A cat sleeps."]
