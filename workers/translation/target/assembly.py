"""Puts the translated segments of a request back between the parts that are copied. It needs no PyTorch."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from workers.text.edits import Edit, Edits
from workers.text.string_checks import is_blank
from workers.text.words import space_between
from workers.translation.results import Candidate, Translation, WordPair
from workers.translation.source.planner import Plan

_NOT_LINE_BREAKS = re.compile("[^\r\n]+")


class _Part(NamedTuple):
    """What takes the place of a span of the request."""

    start: int
    end: int
    text: str
    pairs: Sequence[WordPair] = ()
    copies: Sequence[WordPair] = ()
    is_sentence: bool = False


def assemble(plan: Plan, translations: Sequence[Translation]) -> Translation:
    """From a translation of each segment. The request's nth candidate is made of every segment's nth."""
    text, aligned = plan.request.text, plan.request.alignments
    if not plan.segments and is_blank(text):
        return Translation([Candidate(_NOT_LINE_BREAKS.sub("", text), 0.0, 0.0)], [], 0, [] if aligned else None)
    segments = list(zip(plan.segments, translations, strict=True))
    candidates: list[Candidate] = []
    best_pairs: list[WordPair] = []
    for rank in range(min((len(own.candidates) for segment, own in segments if not segment.given), default=1)):
        parts, score, log_probability = [_Part(*edit) for edit in plan.edits], 0.0, 0.0
        for segment, own in segments:
            chosen = own.candidates[index := 0 if segment.given else rank]
            pairs = own.alignments or () if rank == 0 else ()
            parts.append(_Part(*segment.origin, chosen.text, pairs, own.copies[index], is_sentence=True))
            score, log_probability = score + chosen.score, log_probability + chosen.log_probability
        parts.sort(key=lambda part: part[:2])
        has_stray_bom = text.startswith("\ufeff") and not (parts and parts[0].start == 0)
        written, pairs = _written(text, parts, int(has_stray_bom), len(text))
        candidates.append(Candidate(written, score, log_probability))
        best_pairs = best_pairs or sorted(pairs, key=lambda pair: pair.target)
    warnings = list(dict.fromkeys([*plan.warnings, *(warning for own in translations for warning in own.warnings)]))
    return Translation(candidates, warnings, sum(own.tokens for own in translations), best_pairs if aligned else None)


def _written(text: str, parts: list[_Part], start: int, end: int) -> tuple[str, list[WordPair]]:
    """This span of the request, with the parts that lie in it."""
    pieces, pairs, length, follows_sentence = list[str](), [], 0, False
    index = bisect_left(parts, start, key=_start)
    while index < len(parts) and (part := parts[index]).start < end:
        following = bisect_left(parts, part.end, index + 1, key=_start)
        own, own_pairs = _with_inner_parts(text, parts, part) if following > index + 1 else (part.text, part.pairs)
        between = text[start : part.start]
        # Chinese has no space between sentences, but its translation may need one.
        if follows_sentence and part.is_sentence and not between:
            between = space_between(pieces[-1], own)
        length += len(between)
        pairs += _shifted(own_pairs, length)
        pieces += [between, own]
        length, start, index, follows_sentence = length + len(own), part.end, following, part.is_sentence
    return "".join(pieces) + text[start:end], pairs


def _with_inner_parts(text: str, parts: list[_Part], part: _Part) -> tuple[str, Sequence[WordPair]]:
    """The copies of its marks are written anew. A part inside a mark begins after the mark does."""
    inner = [_written(text, parts, copy.source[0] + 1, copy.source[1]) for copy in part.copies]
    edits = Edits([Edit(c.target[0] + 1, c.target[1], new) for c, (new, _) in zip(part.copies, inner, strict=True)])
    pairs = [WordPair(pair.source, (edits.moved(pair.target[0]), edits.moved(pair.target[1]))) for pair in part.pairs]
    for copy, (_, own) in zip(part.copies, inner, strict=True):
        pairs += _shifted(own, edits.moved(copy.target[0]) + 1)
    return edits.applied(part.text), pairs


def _shifted(pairs: Sequence[WordPair], by: int) -> list[WordPair]:
    return [WordPair(pair.source, (pair.target[0] + by, pair.target[1] + by)) for pair in pairs]


def _start(part: _Part) -> int:
    return part.start
