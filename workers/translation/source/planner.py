"""Decides which parts of a request go to the model, and in what form. All that lies between them is copied."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field

from workers.base.language import Language
from workers.text.edits import Edit
from workers.text.glossary import Glossary
from workers.text.icu import message_passages
from workers.text.invisible_marks import invisible_marks
from workers.text.markup import Page
from workers.text.passages import OBJECT, Mark, Passage
from workers.text.sentences import sentence_spans, trimmed
from workers.tokenizers.subwords import Tokenizer
from workers.translation.requests import TextRequest
from workers.translation.results import FOREIGN_WARNING, SPLIT_WARNING, UNFINISHED_WARNING
from workers.translation.source.frames import items, unframed
from workers.translation.source.hard_wraps import BULLET
from workers.translation.source.marks import add_marks
from workers.translation.source.plain_text import text_passages
from workers.translation.source.segments import Segment, build_segment
from workers.translation.source.source_forms import SourceForms

_LINE_END = re.compile(r"(?<![ \t])[ \t]*+\n[ \t]*+")
_ITEM_NUMBER = re.compile(r"\d{1,3}\.")
_PUNCTUATION = re.compile(r"[^\w\s]")
# The best places to cut an over-long sentence come first.
_PAUSES = [re.compile(pattern) for pattern in (r"[.!?;:]\s|[。；：]", r"[,–—]\s|[，、]", r"\s")]


@dataclass
class Plan:
    request: TextRequest
    source: Language
    target: Language
    # In the request's order. One may lie inside another's mark, as a picture's description or an ICU branch does.
    segments: list[Segment] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)  # of the request, that need no model
    warnings: list[str] = field(default_factory=list)


class Planner:
    def __init__(self, tokenizer: Tokenizer, source: Language, target: Language, max_tokens: int) -> None:
        self._source, self._target, self.max_tokens = source, target, max_tokens
        self.forms = SourceForms(tokenizer, source, target, max_tokens)

    def plan(self, request: TextRequest) -> Plan:
        plan = Plan(request, self._source, self._target)
        if request.format == "html":
            page = Page(request.text, self._source, self._target)
            passages, plan.edits, plan.warnings = page.passages, page.edits, [UNFINISHED_WARNING] * page.unfinished
            breaks = [found.span() for found in _LINE_END.finditer(request.text)] if request.is_wrapped else []
            for passage in passages:
                passage.breaks = breaks
        else:
            passages = list(text_passages(request, self._source, self.forms.vocabulary))
        for whole in passages:
            whole.count = "" if request.count in whole.text else request.count
            for passage in message_passages(whole.edited(invisible_marks(whole.text))):
                if add_marks(passage, Glossary.of(request.glossary), self._source, self.forms.vocabulary):
                    plan.warnings.append(FOREIGN_WARNING)
                plan.segments += self._segments(passage, plan)
        plan.segments.sort(key=lambda segment: segment.origin)
        if request.prefix.strip() and plan.segments:
            first = plan.segments[0]
            # An indent, bullet or emoji before the sentence is copied anyway.
            lead = request.text[: first.origin[0]].strip()
            self.forms.set_prefix(first, request.prefix.lstrip().removeprefix(lead).lstrip())
        return plan

    def _segments(self, passage: Passage, plan: Plan) -> Iterator[Segment]:
        prose = _as_prose(passage)
        if plan.request.split_sentences:
            if bullet := BULLET.match(prose):
                first_word = next((mark.start for mark in passage.marks if mark.is_word), len(prose))
                prose = " " * bullet.end() + prose[bullet.end() :] if first_word >= bullet.end() else prose
            spans = sentence_spans(prose, self._source, [m.start for m in passage.marks if _is_a_picture(passage, m)])
            spans = [span for span in spans[:-1] if not _is_item_number(passage, *span)] + spans[-1:]
            framed = [unframed(passage, prose, span, self._target) for span in items(passage, prose, spans)]
            spans = [span for span, _ in framed]
            plan.edits += [edit for _, edits in framed for edit in edits]
        else:
            spans = [trimmed(prose, 0, len(prose))]
        pending = spans[::-1]
        while pending:
            start, end = pending.pop()
            if start >= end:
                continue
            segment = self.forms.readable(build_segment(passage, start, end, _marks_within(passage, start, end)))
            if segment is None:
                continue
            if len(segment.ids) <= self.max_tokens:
                yield segment
            else:
                cut = _middle_pause(prose, start, end, segment)
                pending += [trimmed(prose, cut, end), trimmed(prose, start, cut)]
                plan.warnings.append(SPLIT_WARNING)


def _is_a_picture(passage: Passage, mark: Mark) -> bool:
    shown = passage.text[mark.start : mark.end]
    return mark.kind == "sign" and (shown == OBJECT or (bool(shown.strip()) and shown[0] not in "[{}"))


def _as_prose(passage: Passage) -> str:
    """What the sentence splitter sees: as long as the passage, but with no full stop inside a mark."""
    text = passage.text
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


def _middle_pause(prose: str, start: int, end: int, segment: Segment) -> int:
    """Never inside a mark."""
    inner = {at for pin in segment.pins for at in range(pin.mark.start + 1, pin.mark.end)}
    quarter, middle = (end - start) // 4, (start + end) // 2
    for pause in _PAUSES:
        cuts = [match.end() for match in pause.finditer(prose, start + quarter, end - quarter)]
        if cuts := [cut for cut in cuts if cut not in inner and cut < end]:
            return min(cuts, key=lambda cut: abs(cut - middle))
    return min((cut for cut in range(start + 1, end) if cut not in inner), key=lambda cut: abs(cut - middle))
