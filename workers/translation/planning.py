"""Decides which parts of a request go to the model. All that lies between them is copied."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from workers.data.tokenizer import Tokenizer
from workers.translation.glossary import Glossary
from workers.translation.markup import Page
from workers.translation.passages import Mark, Passage, add_marks, text_passages
from workers.translation.requests import TextRequest
from workers.translation.results import SPLIT_WARNING, UNFINISHED_WARNING
from workers.translation.segments import Segment, build_segment, encode_line, set_prefix
from workers.translation.sentences import sentence_spans, trimmed
from workers.translation.words import has_letters

_BULLET = re.compile(r"\s*(?:[-*•‣◦▪]|#{1,6}|>+|\d{1,3}\))\s")
_ITEM_NUMBER = re.compile(r"\d{1,3}\.")
_PRINTF = re.compile(r"%(?!\{|\d+$)")
_PUNCTUATION = re.compile(r"[^\w\s]")
# The best places to cut an over-long sentence come first.
_PAUSES = [re.compile(pattern) for pattern in (r"[.!?;:]\s|[。；：]", r"[,–—]\s|[，、]", r"\s")]


@dataclass
class Plan:
    request: TextRequest
    escape: Callable[[str], str] = str
    segments: list[Segment] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Planner:
    tokenizer: Tokenizer
    language: str
    max_tokens: int

    def plan(self, request: TextRequest) -> Plan:
        if request.format == "html":
            page = Page(request.text)
            plan = Plan(request, page.escape, warnings=[UNFINISHED_WARNING] * page.unfinished)
            passages = page.passages
        else:
            plan, passages = Plan(request), list(text_passages(request.text, request.split_sentences))
        for passage in passages:
            add_marks(passage, Glossary.of(request.glossary))
            passage.has_printf = any(_is_printf(passage, mark) for mark in passage.marks)
            plan.segments += self._segments(passage, plan)
        if request.prefix.strip() and plan.segments:
            first = plan.segments[0]
            # An indent, bullet or emoji before the sentence is copied anyway.
            lead = request.text[: first.origin[0]].strip()
            set_prefix(first, request.prefix.lstrip().removeprefix(lead).lstrip(), self.tokenizer)
        return plan

    def _segments(self, passage: Passage, plan: Plan) -> Iterator[Segment]:
        prose = _as_prose(passage)
        if plan.request.split_sentences:
            if bullet := _BULLET.match(prose):
                first_word = next((mark.start for mark in passage.marks if mark.is_word), len(prose))
                prose = " " * bullet.end() + prose[bullet.end() :] if first_word >= bullet.end() else prose
            spans = sentence_spans(prose, self.language)
            spans = [span for span in spans[:-1] if not _is_item_number(passage, *span)] + spans[-1:]
        else:
            spans = [trimmed(prose, 0, len(prose))]
        pending = spans[::-1]
        while pending:
            start, end = pending.pop()
            if start >= end:
                continue
            segment = build_segment(passage, start, end, _marks_within(passage, start, end))
            if not _is_worth_translating(segment) or (plan.request.split_sentences and _is_a_figure(segment)):
                continue
            segment.ids = [] if segment.given else encode_line(self.tokenizer, segment.text)
            if len(segment.ids) <= self.max_tokens:
                yield segment
            else:
                cut = _middle_pause(prose, start, end, segment)
                pending += [trimmed(prose, cut, end), trimmed(prose, start, cut)]
                plan.warnings.append(SPLIT_WARNING)


def _is_printf(passage: Passage, mark: Mark) -> bool:
    return mark.kind == "placeholder" and _PRINTF.match(passage.text, mark.start, mark.end) is not None


def _as_prose(passage: Passage) -> str:
    """What the sentence splitter sees: as long as the passage, but with no full stop inside a mark."""
    text = passage.text.replace("\ufeff", " ")
    if not passage.marks:
        return text
    characters = list(text)
    for mark in passage.marks:
        width = mark.end - mark.start
        if mark.kind == "term":
            characters[mark.start : mark.end] = _PUNCTUATION.sub("x", text[mark.start : mark.end]).replace(" ", "x")
        elif mark.is_word:
            # One letter and a full stop would pass for an initial.
            characters[mark.start : mark.end] = "§" if width == 1 else "X".ljust(width, "x")
        else:
            characters[mark.start : mark.end] = " " * width
    return "".join(characters)


def _is_item_number(passage: Passage, start: int, end: int) -> bool:
    return _ITEM_NUMBER.fullmatch(passage.text, start, end) is not None and not _marks_within(passage, start, end)


def _marks_within(passage: Passage, start: int, end: int) -> list[Mark]:
    """With a tag at the sentence's edge if its other half is inside, since its words may move away from the edge."""
    if not passage.marks:
        return []
    low, high = passage.origin(start, end)
    first = bisect_left(passage.marks, low, key=lambda mark: mark.origin[0])
    last = bisect_right(passage.marks, high - 1, key=lambda mark: mark.origin[0])
    for mark in passage.marks[first:last]:
        if mark.partner and mark.partner.start in (start, end):
            at = bisect_left(passage.marks, mark.partner.origin, key=lambda mark: mark.origin)
            first, last = min(first, at), max(last, at + 1)
    return passage.marks[first:last]


def _is_a_figure(segment: Segment) -> bool:
    """Such as a table's 3.50 or 2024-01-31, around which a model would invent a sentence."""
    return not segment.pins and not any(character.isalpha() or character == " " for character in segment.text)


def _is_worth_translating(segment: Segment) -> bool:
    """Not if it is only placeholders and punctuation. Settles the segment that is just one term."""
    if not segment.pins:
        return has_letters(segment.text)
    edges = [0, *(edge for pin in segment.pins for edge in (pin.start, pin.end)), len(segment.text)]
    between = [segment.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    if has_letters("".join(between)):
        return True
    if len(segment.pins) == 1 and segment.pins[0].mark.kind == "term":
        segment.given = segment.pins[0].wanted.join(between)
    return any(pin.mark.kind == "term" for pin in segment.pins)


def _middle_pause(prose: str, start: int, end: int, segment: Segment) -> int:
    """Never inside a mark."""
    inner = {at for pin in segment.pins for at in range(pin.mark.start + 1, pin.mark.end)}
    quarter, middle = (end - start) // 4, (start + end) // 2
    for pause in _PAUSES:
        cuts = [match.end() for match in pause.finditer(prose, start + quarter, end - quarter)]
        if cuts := [cut for cut in cuts if cut not in inner and cut < end]:
            return min(cuts, key=lambda cut: abs(cut - middle))
    return min((cut for cut in range(start + 1, end) if cut not in inner), key=lambda cut: abs(cut - middle))
