"""Turns a draft into finished text: each mark of its segment once, and none that the model made up."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from workers.translation.alignment import Draft
from workers.translation.passages import OBJECT, Mark
from workers.translation.pinning import Word, pinned_words, weights_of
from workers.translation.planning import Plan
from workers.translation.protected import find_protected, is_filled_in_order, protected_texts
from workers.translation.results import ORDER_WARNING, PLACED_WARNING, WordPair
from workers.translation.tags import place_marks
from workers.translation.words import Span, find_whole, has_letters, word_spans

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


class _Piece(NamedTuple):
    written: str
    shown: str  # to a reader: no tags, and entities decoded
    source: Span | None = None


def restore(draft: Draft, plan: Plan, with_pairs: bool) -> Restored:
    segment = draft.segment
    is_plain = not (segment.pins or segment.cuts or segment.prefix or with_pairs or segment.passage.has_printf)
    if is_plain and not find_protected(draft.text):
        return Restored(plan.escape(_LINE_BREAK.sub(" ", draft.text).strip(_EMOJI_PARTS).strip()))
    words = [word for word in pinned_words(draft) if word.pin or word.text.strip(_EMOJI_PARTS)]
    warnings = [ORDER_WARNING] * _put_in_order(words, draft, plan)
    if _miscounts_stand_ins(draft):
        warnings.append(PLACED_WARNING)
    marks = _place(words, draft, plan) if segment.cuts else {}
    pieces = _write(words, marks, draft, plan, with_pairs, apart=False)
    # A mark and the model's word beside it can read as something else: a URL goes on, or "%" takes "%s" apart.
    expected = Counter(text for piece in pieces for text in protected_texts(piece.shown))
    if Counter(protected_texts("".join(piece.shown for piece in pieces))) != expected:
        pieces = _write(words, marks, draft, plan, with_pairs, apart=True)
    ends = accumulate(len(piece.written) for piece in pieces)
    pairs = [
        WordPair(piece.source, (end - len(piece.written), end))
        for piece, end in zip(pieces, ends, strict=True)
        if piece.source and with_pairs
    ]
    if with_pairs and segment.prefix and draft.text.startswith(segment.prefix.rstrip()):
        pairs[:0] = [WordPair(_source_of(draft, *span), span) for span in word_spans(segment.prefix)]
    return Restored("".join(piece.written for piece in pieces), pairs, warnings)


def _miscounts_stand_ins(draft: Draft) -> bool:
    due = Counter(pin.wanted for pin in draft.segment.pins if pin.mark.kind in ("placeholder", "address"))
    return any(len(find_whole(draft.text[draft.start :], word)) != count for word, count in due.items())


def _is_ordered(mark: Mark, plan: Plan) -> bool:
    return mark.kind != "term" and is_filled_in_order(plan.request.text[slice(*mark.origin)])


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


def _write(
    words: list[Word], marks: dict[int, list[Mark]], draft: Draft, plan: Plan, with_pairs: bool, apart: bool
) -> list[_Piece]:
    """`apart` puts a space on both sides of every pin and sign."""
    request, prefix = plan.request.text, draft.segment.prefix
    pieces = [_Piece(prefix, prefix)]
    last = prefix[-1:]  # the character that a reader saw last

    def add(piece: _Piece) -> None:
        nonlocal last
        pieces.append(piece)
        last = piece.shown[-1:] or last

    def add_gap(gap: str) -> None:
        if last.strip():
            add(_Piece(plan.escape(gap), gap))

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
            add(_Piece(request[start:end], shown, mark.origin if shown.strip() else None))
            spaced = request[end : end + 1].isspace() and word and (word.pin or has_letters(word.text))
            if mark.kind == "sign" and word and (spaced or (apart and shown)):
                gap = " "
                last = last if shown else OBJECT  # an image has a space on each side
        if word:
            add_gap(gap)
            add(_piece_of(word, draft, plan, with_pairs))
    return pieces


def _piece_of(word: Word, draft: Draft, plan: Plan, with_pairs: bool) -> _Piece:
    if word.pin:
        mark, shown = word.pin.mark, word.pin.shown
        written = plan.escape(shown) if mark.kind == "term" else plan.request.text[slice(*mark.origin)]
        return _Piece(written, shown, mark.origin)
    # In a format string, a percent sign by itself would be taken for one more placeholder.
    text = word.text.replace("%", "%%") if draft.segment.passage.has_printf else word.text
    return _Piece(plan.escape(text), text, _source_of(draft, word.start, word.end) if with_pairs else None)


def _source_of(draft: Draft, start: int, end: int) -> Span:
    segment = draft.segment
    first, last = draft.source_words[draft.weights(start, end).argmax()]
    stood_for = (pin.mark.origin for pin in segment.pins if pin.start <= first < pin.end)
    return next(stood_for, None) or segment.origin_of(first, last)
