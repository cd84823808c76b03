import html

import pysubs2
import pytest
from hypothesis import given

from tests.workers.documents.answers import AWKWARD, with_word
from workers.base.errors import BadInput


def srt(*cues, step=2):
    times = (f"00:00:{step * n:02},000 --> 00:00:{step * n + 1:02},500" for n in range(len(cues)))
    return "".join(f"{n}\n{time}\n{cue}\n\n" for n, (time, cue) in enumerate(zip(times, cues, strict=True), 1))


def test_a_sentence_is_translated_whole_and_dealt_back(translate, reverse):
    source = srt("<i>The man and\nthe dog run</i>", "{\\an8}to the red car", "- It is red.\n- The cat.")
    written = translate(source, "a.srt", reverse)
    assert translate.seen == ["The man and the dog run to the red car", "It is red.", "The cat."]
    assert written.startswith(srt("<i>CAR RED THE\nTO RUN DOG</i>", "{\\an8}THE AND MAN THE"))
    before, after = (pysubs2.SSAFile.from_string(text) for text in (source, written))
    assert [(cue.start, cue.end) for cue in before] == [(cue.start, cue.end) for cue in after]


@pytest.mark.parametrize(
    ("cues", "step"),
    [(("The dog runs", "to the car"), 9), (("London", "The dog runs."), 2), (("The dog runs", "- to the car"), 2)],
)
def test_a_pause_a_caption_or_another_voice_ends_a_sentence(translate, cues, step):
    assert translate(srt(*cues, step=step), "a.srt") == srt(*map(str.upper, cues), step=step)
    assert len(translate.seen) == 2


def test_a_tag_that_is_dealt_to_two_cues_is_whole_in_each(translate):
    source = srt("the man and the dog see", "the <b>big red car</b> in the street")
    written = translate(source, "a.srt", lambda _: "the man the big red car in the street and the dog see")
    assert written == srt("the man the <b>big red</b>", "<b>car</b> in the street and the dog see")


def test_no_cue_is_left_empty(translate):
    written = translate(srt("<i>The dog\nruns</i>", "to the car"), "a.srt", lambda _: "Lauf")
    assert written == srt("<i>Lauf</i>", "Lauf")


def test_all_that_webvtt_has_besides_words_stays(translate):
    page = (
        "WEBVTT - a dog\nKind: captions\n\nSTYLE\n::cue {{ color: red }}\n\nNOTE a cat\nruns\n\n"
        "intro\n00:01.000 --> 00:02.000 line:0 align:start\n<v Tom Lee>{} <c.red>{}</c> &amp; {}\n\n"
        "NOTE the end\n\n01:00:03.000 --> 01:00:04.000\n{} <01:00:03.500>{}\n"
    )
    words = "The", "red", "dog.", "A", "cat"
    assert translate(page.format(*words), "a.vtt") == page.format(*map(str.upper, words))


@pytest.mark.parametrize("times", ["-00:00:03,000 --> 00:00:04,000", "00:00:03,000 → 00:00:04,000"])
def test_a_cue_with_unreadable_times_is_not_merged_into_the_one_before(times):
    with pytest.raises(BadInput, match="line 6: these times cannot be read"):
        with_word(f"{srt('dog')}2\n{times}\ncat\n", "a.srt", "dog", "Hund")


@given(AWKWARD)
def test_any_translation_stays_in_its_cue(text):
    written = with_word("WEBVTT\n\n00:01.000 --> 00:02.000\ndog\n", "a.vtt", "dog", text).splitlines()
    assert len(written) == 4 and html.unescape(written[3]) == text and not {"<", ">"} & set(written[3])
    written = with_word(srt("dog", "Cat."), "a.srt", "dog", text)
    assert written.count("-->") == 2 and "<b>" not in written
