"""Turns a draft into finished text: each mark of its segment once, and none that the model made up."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from workers.text.passages import OBJECT, Mark
from workers.text.protected import find_protected, is_filled_in_order, protected_texts
from workers.text.words import Span, find_whole, has_letters, word_spans
from workers.translation.results import NUMBER_WARNING, ORDER_WARNING, PLACED_WARNING, WordPair
from workers.translation.source.endings import opening_mark
from workers.translation.source.letter_case import in_capitals
from workers.translation.source.planner import Plan
from workers.translation.target.alignment import Draft
from workers.translation.target.line_breaks import Piece, with_line_breaks
from workers.translation.target.pins import Word, pinned_words, weights_of
from workers.translation.target.tags import place_marks

# How much more a pin counts than an ordinary word when tags are placed. One filled in order must not pass a tag.
PIN_WEIGHT = 10
ORDERED_PIN_WEIGHT = 1e6

_LINE_BREAK = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
# These would change an emoji that they came to stand beside.
_EMOJI_PARTS = "\u200d\ufe0e\ufe0f\u20e3" + "".join(map(chr, range(0xE0020, 0xE0080)))


@dataclass
class Restored:
    text: str
    pairs: list[WordPair] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    copies: list[WordPair] = field(default_factory=list)


def restore(draft: Draft, with_pairs: bool) -> Restored:
    plan, segment = draft.plan, draft.segment
    opening = "" if segment.prefix else opening_mark(draft.text, segment.ending, plan.target)
    has_marks = segment.pins or segment.cuts or segment.passage.breaks or segment.passage.has_printf
    is_plain = not (has_marks or segment.prefix or segment.case or with_pairs or draft.audit.made_up)
    if is_plain and not find_protected(draft.text):
        return Restored(segment.passage.escape(opening + _LINE_BREAK.sub(" ", draft.text).strip(_EMOJI_PARTS).strip()))
    words = [word for word in pinned_words(draft) if word.pin or word.text.strip(_EMOJI_PARTS)]
    warnings = [ORDER_WARNING] * _put_in_order(words, draft, plan) + _mending_warnings(draft)
    _put_case_back(words, draft)
    marks = _place(words, draft, plan) if segment.cuts else {}
    pieces = _write(words, marks, draft, with_pairs, apart=False)
    # A mark and the model's word beside it can read as something else: a URL goes on, or "%" takes "%s" apart.
    expected = Counter(text for piece in pieces for text in protected_texts(piece.shown))
    if Counter(protected_texts("".join(piece.shown for piece in pieces))) != expected:
        pieces = _write(words, marks, draft, with_pairs, apart=True)
    pieces = with_line_breaks([Piece(opening, opening), *pieces], segment, plan)
    ends = accumulate(len(piece.written) for piece in pieces)
    spans = [(piece, (end - len(piece.written), end)) for piece, end in zip(pieces, ends, strict=True)]
    pairs = [
        WordPair(piece.source, span) for piece, span in spans if piece.source and with_pairs and piece.shown.strip()
    ]
    if with_pairs and segment.prefix and draft.text.startswith(segment.prefix.rstrip()):
        pairs[:0] = [WordPair(_source_of(draft, *span), span) for span in word_spans(segment.prefix)]
    copies = [WordPair(piece.source, span) for piece, span in spans if piece.source and piece.is_copy]
    return Restored("".join(piece.written for piece in pieces), pairs, warnings, copies)


def _mending_warnings(draft: Draft) -> list[str]:
    pins, own = draft.segment.pins, draft.text[draft.start :]
    due = Counter(pin.wanted for pin in pins if pin.mark.kind in ("placeholder", "address") and not pin.is_number)
    lost = {pin.mark.kind for pin in pins if pin.is_number and pin.start not in draft.audit.stand_ins}
    doubts = {
        PLACED_WARNING: "placeholder" in lost or any(len(find_whole(own, word)) != n for word, n in due.items()),
        NUMBER_WARNING: "figure" in lost or bool(draft.audit.made_up),
    }
    return [warning for warning, applies in doubts.items() if applies]


def _put_case_back(words: list[Word], draft: Draft) -> None:
    if (case := draft.segment.case) is None:
        return
    changeable = [word for word in words if not (word.pin and word.pin.mark.is_copied)]
    for word in changeable:
        word.text = case.names.get(word.text.lower(), word.text)
    if case.opening_capital and words and not (words[0].pin or draft.segment.prefix):
        words[0].text = in_capitals(words[0].text[:1], draft.plan.target) + words[0].text[1:]
    raised = [word for word in changeable if word.shown not in case.lower] if case.all_capitals else []
    if case.stressed and (lettered := [word for word in changeable if has_letters(word.shown)]):
        weights = np.array([weights_of(draft, word) for word in lettered])
        stressed = np.array([draft.covering(*span) for span in case.stressed])
        # The word that looked most at each stressed one, and all that looked mainly at any.
        chosen = {*(weights @ stressed.T).argmax(0), *np.flatnonzero(stressed[:, weights.argmax(1)].any(0))}
        raised = [lettered[index] for index in chosen]
    for word in raised:
        if not (word.pin and word.pin.mark.kind == "figure"):
            word.text = in_capitals(word.shown, draft.plan.target)


def _is_ordered(mark: Mark, plan: Plan) -> bool:
    return mark.is_copied and is_filled_in_order(plan.request.text[slice(*mark.origin)])


def _put_in_order(words: list[Word], draft: Draft, plan: Plan) -> bool:
    """With "%s %d" turned round, the program that fills them in would fail. Says if the model had moved any."""
    pins = [pin for pin in draft.segment.pins if _is_ordered(pin.mark, plan)]
    places = [word for word in words if word.pin in pins]
    moved = [word.pin for word in places] != pins
    for word, pin in zip(places, pins, strict=True):
        word.pin = pin
    return moved


def _place(words: list[Word], draft: Draft, plan: Plan) -> dict[int, list[Mark]]:
    """The marks that come before each word, or after the last."""
    starts, ends = zip(*draft.source_words, strict=True)
    cuts, place = [], 0
    for at, mark in draft.segment.cuts:
        # A tag inside a word takes in the whole word.
        place = max(place, bisect_right(ends, at) if mark.kind == "open" else bisect_left(starts, at))
        cuts.append((place, mark))
    weights = np.zeros((len(words), len(starts)))
    for row, word in zip(weights, words, strict=True):
        weight = 1 if not word.pin else ORDERED_PIN_WEIGHT if _is_ordered(word.pin.mark, plan) else PIN_WEIGHT
        row[:] = weight * weights_of(draft, word)
    may_reorder = not is_filled_in_order(plan.request.text[slice(*draft.segment.origin)])
    marks: dict[int, list[Mark]] = {}
    for place, mark in place_marks(cuts, weights, may_reorder):
        marks.setdefault(place, []).append(mark)
    return marks


def _write(words: list[Word], marks: dict[int, list[Mark]], draft: Draft, with_pairs: bool, apart: bool) -> list[Piece]:
    """`apart` puts a space on both sides of every pin and sign."""
    request, prefix = draft.plan.request.text, draft.segment.prefix
    pieces = [Piece(prefix, prefix)]
    last = prefix[-1:]  # the character that a reader saw last

    def add(piece: Piece) -> None:
        nonlocal last
        pieces.append(piece)
        last = piece.shown[-1:] or last

    def add_gap(gap: str) -> None:
        if last.strip():
            add(Piece(draft.segment.passage.escape(gap), gap))

    for index, word in enumerate([*words, None]):
        gap = word.gap if word else ""
        if apart and word and (word.pin or index == 0 or words[index - 1].pin):
            gap = " "
        for mark in marks.get(index, ()):
            start, end = mark.origin
            shown = draft.segment.passage.text[mark.start : mark.end]
            if mark.kind == "open":
                add_gap(gap)
            elif mark.kind == "sign" and (request[start - 1 : start].isspace() or (apart and shown)):
                add_gap(" ")
            add(Piece(request[start:end], shown, mark.origin, is_copy=True))
            spaced = request[end : end + 1].isspace() and word and (word.pin or has_letters(word.text))
            if mark.kind == "sign" and word and (spaced or (apart and shown)):
                gap = " "
                last = last if shown else OBJECT  # a comment has a space on each side
        if word:
            add_gap(gap)
            add(_piece_of(word, draft, with_pairs))
    return pieces


def _piece_of(word: Word, draft: Draft, with_pairs: bool) -> Piece:
    passage, mark = draft.segment.passage, word.pin and word.pin.mark
    if mark and mark.is_copied:
        return Piece(draft.plan.request.text[slice(*mark.origin)], word.shown, mark.origin, is_copy=True)
    # In a format string, a percent sign by itself would be taken for one more placeholder.
    text = word.shown.replace("%", "%%") if passage.has_printf else word.shown
    source = mark.origin if mark else _source_of(draft, word.start, word.end) if with_pairs else None
    return Piece(passage.escape(text), text, source)


def _source_of(draft: Draft, start: int, end: int) -> Span:
    segment = draft.segment
    first, last = draft.source_words[draft.weights(start, end).argmax()]
    stood_for = (pin.mark.origin for pin in segment.pins if pin.start <= first < pin.end)
    return next(stood_for, None) or segment.origin_of(first, last)
