"""Deals a wrapped sentence's translation back to its lines, each getting about the share that it gave."""

from bisect import bisect_left
from itertools import accumulate
from typing import NamedTuple

from workers.text.words import Span, has_letters, space_between
from workers.translation.source.planner import Plan
from workers.translation.source.segments import Segment

# A line that ended at a comma does so again, if that moves its end by no more than this many characters.
COMMA_PULL = 12


class Piece(NamedTuple):
    """A word, mark or space of a finished sentence."""

    written: str
    shown: str  # to a reader: no tags, and entities decoded
    source: Span | None = None
    is_copy: bool = False  # of its source


def with_line_breaks(pieces: list[Piece], segment: Segment, plan: Plan) -> list[Piece]:
    if not (breaks := _breaks_in(segment, pieces)):
        return pieces
    request, (start, end) = plan.request.text, segment.origin
    places, pieces = [0, *accumulate(len(piece.written) for piece in pieces)], list(pieces)
    gaps = [index for index in range(1, len(pieces)) if _is_a_gap(pieces[index - 1], pieces[index])]
    margins = [0, *accumulate(last - first - 1 for first, last in breaks)]
    for number, (first, last) in enumerate(breaks):
        line_end = Piece(request[first:last], " ")
        if not gaps:
            pieces.append(line_end)
            continue
        ideal = places[-1] * (first - start - margins[number]) / (end - start - margins[-1])
        comma = request[first - 1] == ","
        # Each later line keeps a word.
        options = gaps[: max(1, len(gaps) - (len(breaks) - number - 1))]
        costs = [abs(places[at] - ideal) - COMMA_PULL * (comma and pieces[at - 1].shown == ",") for at in options]
        at = options[costs.index(min(costs))]
        before = pieces[at - 1]
        if pieces[at].written == " ":
            pieces[at] = line_end
        else:
            pieces[at - 1] = Piece(before.written + line_end.written, before.shown)
        gaps = gaps[gaps.index(at) + 1 :]
    return pieces


def _breaks_in(segment: Segment, pieces: list[Piece]) -> list[Span]:
    """But for those that a mark has brought along."""
    breaks, copied = segment.passage.breaks, [piece.source for piece in pieces if piece.is_copy and piece.source]
    inside = breaks[bisect_left(breaks, (segment.origin[0],)) : bisect_left(breaks, (segment.origin[1],))]
    return [span for span in inside if not any(start <= span[0] < end for start, end in copied)]


def _is_a_gap(before: Piece, piece: Piece) -> bool:
    """A space, or the place before a word of a script that has no spaces."""
    if piece.written == " ":
        return True
    is_unspaced = bool(before.shown) and not space_between(before.shown, piece.shown)
    return is_unspaced and has_letters(piece.shown) and not before.is_copy
