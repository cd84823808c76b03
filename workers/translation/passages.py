"""A request's text as runs of prose, and the marks in them that the model may not change."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from workers.translation.glossary import Glossary
from workers.translation.protected import find_protected

# Stands in a passage for an element that is kept whole.
OBJECT = "\ufffc"

_LINE = re.compile("[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")
_CELL = re.compile("[^\t\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")
_JOINT = re.compile(r"[-/:._]?")


@dataclass(eq=False)
class Mark:
    """A placeholder, address, symbol or term takes a word's place. A sign or a tag stands between words."""

    kind: Literal["placeholder", "address", "symbol", "term", "sign", "open", "close"]
    start: int  # in the passage, where a tag has no width
    end: int
    origin: tuple[int, int]  # in the request
    translation: str = ""  # of a term
    partner: "Mark | None" = field(default=None, repr=False)  # a tag's other half, if the two nest properly

    @property
    def is_word(self) -> bool:
        return self.kind not in ("sign", "open", "close")


@dataclass
class Passage:
    """No sentence runs from one passage into the next."""

    text: str  # as a reader sees it
    starts: Sequence[int]  # where each character begins and ends in the request
    ends: Sequence[int]
    marks: list[Mark] = field(default_factory=list)  # in order; only a term overlaps others
    has_printf: bool = False  # it is a format string for printf

    def origin(self, start: int, end: int) -> tuple[int, int]:
        return self.starts[start], self.ends[end - 1]


def text_passages(text: str, split_at_tabs: bool) -> Iterator[Passage]:
    for match in (_CELL if split_at_tabs else _LINE).finditer(text):
        start, end = match.span()
        yield Passage(match[0], range(start, end), range(start + 1, end + 1))


def add_marks(passage: Passage, glossary: Glossary) -> None:
    """Adds what is protected, and the glossary's terms, to the markup that the passage has."""
    marks = _protected(passage)
    if not (marks or passage.marks or glossary):
        return
    marks += _outside(marks, passage.marks)
    if glossary:
        terms = _terms(passage, glossary, [mark for mark in marks if mark.start < mark.end])
        marks = terms + _outside(terms, marks)
    passage.marks = sorted(marks, key=lambda mark: mark.origin)


def _protected(passage: Passage) -> list[Mark]:
    """Searched for between tags, so that none swallows a tag."""
    text, marks = passage.text, []
    markup = [mark for mark in passage.marks if mark.start == mark.end or text[mark.start] == OBJECT]
    runs = zip([0, *(mark.end for mark in markup)], [*(mark.start for mark in markup), len(text)], strict=True)
    for offset, limit in runs:
        run: list[Mark] = []
        for found in find_protected(text[offset:limit]):
            start, end = offset + found.start, offset + found.end
            # "%d/%d" and "{a}{b}" are one word to the model.
            if run and run[-1].kind == found.kind == "placeholder" and _JOINT.fullmatch(text, run[-1].end, start):
                start = run.pop().start
            run.append(Mark(found.kind, start, end, passage.origin(start, end)))
        marks += run
    return marks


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
