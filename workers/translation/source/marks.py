"""Finds the marks in a passage's words: what is protected, words in a foreign script, and the glossary's terms."""

import re
from bisect import bisect_left
from collections.abc import Iterator

import regex

from workers.base.language import Language
from workers.text.edits import blanked
from workers.text.glossary import Glossary
from workers.text.passages import OBJECT, Mark, Passage
from workers.text.protected import find_protected, is_printf
from workers.text.small_words import lexicon_of
from workers.tokenizers.familiarity import Vocabulary

_JOINT = re.compile(r"[-/:._]?")
_NOT_LATIN = r"[\p{L}--\p{Latin}--\p{Common}][[\p{L}--\p{Latin}]\p{M}\u200c\u200d]*+"
_NOT_LATIN_WORDS = regex.compile(rf"(?V1)(?<!\p{{Cased}}){_NOT_LATIN}(?: {_NOT_LATIN})*+(?!\p{{Cased}})")
_LETTERS = dict.fromkeys(["Hans", "Hant", "Jpan", "Kore"], r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")


def add_marks(passage: Passage, glossary: Glossary, language: Language, vocabulary: Vocabulary) -> bool:
    """To the markup that the passage has. Returns whether it has words in a foreign script."""
    marks = _protected(passage)
    _set_off_hashtags(passage.text, marks, language)
    passage.has_printf = any(m.kind == "placeholder" and is_printf(passage.text[m.start : m.end]) for m in marks)
    foreign = [] if passage.text.isascii() else list(_foreign_words(passage, marks, language, vocabulary))
    if marks or foreign or passage.marks or glossary:
        marks = sorted(marks + foreign, key=lambda mark: mark.start)
        marks += _outside(marks, passage.marks)
        if glossary:
            terms = _terms(passage, glossary, [mark for mark in marks if mark.start < mark.end])
            marks = terms + _outside(terms, marks)
        passage.marks = sorted(marks, key=lambda mark: mark.origin)
    return not set(foreign).isdisjoint(passage.marks)


def _runs(passage: Passage) -> Iterator[tuple[int, int]]:
    """The text between tags. A mark is searched for within one, so that none swallows a tag."""
    markup = [mark for mark in passage.marks if mark.start == mark.end or passage.text[mark.start] == OBJECT]
    return zip([0, *(mark.end for mark in markup)], [*(mark.start for mark in markup), len(passage.text)], strict=True)


def _protected(passage: Passage) -> list[Mark]:
    text, marks = passage.text, []
    for offset, limit in _runs(passage):
        run: list[Mark] = []
        for found in find_protected(text[offset:limit]):
            start, end = offset + found.start, offset + found.end
            # "%d/%d" and "{a}{b}" are one word to the model.
            if run and run[-1].kind == found.kind == "placeholder" and _JOINT.fullmatch(text, run[-1].end, start):
                start = run.pop().start
            run.append(Mark(found.kind, start, end, passage.origin(start, end)))
        marks += run
    return marks


def _set_off_hashtags(text: str, marks: list[Mark], language: Language) -> None:
    """Those at the end stand outside the sentence, unless it leads up to the first of them."""
    end = len(text)
    for mark in reversed(marks):
        before = text[max(0, mark.start - 32) : mark.start].split()
        is_hashtag = mark.kind == "address" and text[mark.start] == "#"
        if text[mark.end : end].strip() or not (is_hashtag or mark.kind == "sign"):
            return
        if is_hashtag and before and not lexicon_of(language).leads_on(before[-1]):
            mark.kind = "sign"
        end = mark.start


def _foreign_words(passage: Passage, marks: list[Mark], language: Language, vocabulary: Vocabulary) -> Iterator[Mark]:
    """A model can neither translate nor copy letters that it never saw."""
    text = blanked(passage.text, [(mark.start, mark.end) for mark in marks], OBJECT)
    script = language.script or "Latn"
    for start, end in _runs(passage):
        for words in _NOT_LATIN_WORDS.finditer(text, start, end):
            is_own = regex.search(_LETTERS.get(script, rf"\p{{Script={script}}}"), words[0])
            if not is_own and not any(map(vocabulary.knows, filter(str.isalpha, words[0]))):
                yield Mark("address", words.start(), words.end(), passage.origin(*words.span()))


def _terms(passage: Passage, glossary: Glossary, others: list[Mark]) -> list[Mark]:
    """A term may hold a whole symbol or address, as "AT&T" does, but is not looked for inside one."""
    inner = {at for mark in others for at in range(mark.start + 1, mark.end)}
    text = list(passage.text)
    for mark in others:
        if mark.kind == "placeholder":
            text[mark.start : mark.end] = OBJECT * (mark.end - mark.start)
    return [
        Mark("term", start, end, passage.origin(start, end), translation)
        for start, end, translation in glossary.find("".join(text))
        if start not in inner and end not in inner and OBJECT not in text[start:end]
    ]


def _outside(covers: list[Mark], marks: list[Mark]) -> list[Mark]:
    """The marks that no cover takes in. Tags are never taken in."""
    ends = [cover.end for cover in covers]

    def is_covered(mark: Mark) -> bool:
        index = bisect_left(ends, mark.end)
        return mark.start < mark.end and index < len(covers) and covers[index].start <= mark.start

    return [mark for mark in marks if not is_covered(mark)]
