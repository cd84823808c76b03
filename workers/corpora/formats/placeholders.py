"""From a segment's texts and codes to its two plain sides, whose placeholders agree."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import regex

from workers.base.pair import Pair
from workers.corpora.formats.codes import EXPONENT, Code
from workers.corpora.formats.inline import Piece, text_of
from workers.corpora.mends import Mend
from workers.text.words import LETTER, UNSPACED

_WORD_END = regex.compile(rf"(?V1)[{LETTER}.,;:!?)\]]")
_WORD_START = regex.compile(rf"(?V1)[{LETTER}¿¡]")
_BEFORE_A_VALUE = regex.compile(r"[\s\p{Sc}#/=]")
_AFTER_A_VALUE = regex.compile(r"[\s\p{Sc}%/,:'’-]")
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_NUMBERED = re.compile(r"\{\d+\}")


class _Placed(NamedTuple):
    """A code that may stand for words."""

    code: Code
    position: int
    # Whether it stands where a word could. Nothing shows that in a script without spaces.
    is_apart: bool | None
    is_inside: bool


def plain_pair(source: list[Piece], target: list[Piece], line: int, counts: Counter[str]) -> Iterator[Pair]:
    """Nothing, if only one side has some placeholder. The sides then do not say the same."""
    texts = text_of(source), text_of(target)
    if Code not in map(type, source + target):
        yield Pair(*texts, line)
        return
    sides = _completed(source, target), _completed(target, source)
    taken = set(_NUMBERED.findall(" ".join(p if isinstance(p, str) else p.markup for p in (*source, *target))))
    unused = (name for number in count(1) if (name := f"{{{number}}}") not in taken)
    mends: set[Mend] = set()
    for group in _groups(_candidates(sides[0]), _candidates(sides[1])):
        codes = [placed.code for side in group for placed in side]
        name = next(filter(None, (code.placeholder for code in codes)), "")
        is_certain = any(code.kind == Mend.PLACEHOLDER for code in codes)
        # A translator may have typed the placeholder in place of inserting the code.
        if not all(side or (name and name in text) for side, text in zip(group, texts, strict=True)):
            if is_certain or any(placed.is_apart and placed.is_inside for side in group for placed in side):
                counts["unmatched_placeholder"] += 1
                return
        elif is_certain or _stands_for_words(group):
            name = name or next(unused)
            mends.add(Mend.PLACEHOLDER)
            for pieces, side in zip(sides, group, strict=True):
                for placed in side:
                    pieces[placed.position] = name
    counts.update(mends | {piece.kind for pieces in sides for piece in pieces if isinstance(piece, Code)})
    yield Pair(_joined(sides[0]), _joined(sides[1]), line)


def would_join_words(before: str, after: str) -> bool:
    """Whether these two characters need a space, if what stood between them goes."""
    return bool(_WORD_END.match(before) and _WORD_START.match(after))


def _completed(pieces: list[Piece], other: list[Piece]) -> list[Piece]:
    """A tool may describe a code on one side only."""
    described = {piece.id: piece for piece in other if isinstance(piece, Code) and piece.id}
    return [
        described.get(piece.id, piece) if isinstance(piece, Code) and _is_bare(piece) else piece for piece in pieces
    ]


def _is_bare(code: Code) -> bool:
    return code.kind == Mend.UNKNOWN_CODE and not code.markup


def _candidates(pieces: list[Piece]) -> list[_Placed]:
    text, found, offset = text_of(pieces), [], 0
    for position, piece in enumerate(pieces):
        if isinstance(piece, str):
            offset += len(piece)
        elif piece.kind in (Mend.PLACEHOLDER, Mend.UNKNOWN_CODE):
            before, after = text[max(offset - 1, 0) : offset], text[offset : offset + 1]
            found.append(_Placed(piece, position, _is_apart(before, after), bool(before and after)))
    return found


def _is_apart(before: str, after: str) -> bool | None:
    """Of a code between these two characters. Formatting and markers cling to a word, or to the segment's ends."""
    if not before or not after:
        return bool(_BEFORE_A_VALUE.match(before) or _AFTER_A_VALUE.match(after))
    if _UNSPACED.search(before + after):
        return None
    return not _WORD_END.match(before) and not _WORD_START.match(after)


def _groups(source: list[_Placed], target: list[_Placed]) -> list[tuple[list[_Placed], list[_Placed]]]:
    """The places of each code on the two sides, in the source's order.

    Markup comes before ids, since some tools number each side's codes afresh. Codes that show neither go by order.
    """
    groups: dict[tuple[str, object], tuple[list[_Placed], list[_Placed]]] = {}
    left = [source, target]
    for field in ("markup", "id"):
        shared = set.intersection(*({getattr(placed.code, field) for placed in side} for side in left)) - {""}
        for index, side in enumerate(left):
            for placed in side:
                if (value := getattr(placed.code, field)) in shared:
                    groups.setdefault((field, value), ([], []))[index].append(placed)
        left = [[placed for placed in side if getattr(placed.code, field) not in shared] for side in left]
    found = list(groups.values())
    if len(left[0]) == len(left[1]) and not any(placed.code.placeholder for side in left for placed in side):
        found += [([first], [second]) for first, second in zip(*left, strict=True)]
    else:
        found += [([placed], []) for placed in left[0]] + [([], [placed]) for placed in left[1]]
    return sorted(found, key=lambda group: (group[0] or group[1])[0].position)


def _stands_for_words(group: tuple[list[_Placed], list[_Placed]]) -> bool:
    signs = {placed.is_apart for side in group for placed in side}
    return True in signs or signs == {None}


def _joined(pieces: list[Piece]) -> str:
    """No code leaves two spaces behind, and none that may have been a break joins two words."""
    texts: list[str] = []
    between: set[str] = set()
    for piece in pieces:
        if isinstance(piece, Code):
            between |= {piece.kind, EXPONENT} if piece.markup == EXPONENT else {piece.kind}
            continue
        if between and texts and piece:
            if texts[-1][-1].isspace():
                piece = piece.lstrip(" ")
            elif EXPONENT in between and texts[-1][-1].isdigit() and piece.lstrip("-−")[:1].isdigit():
                texts.append(EXPONENT)
            elif not piece[0].isspace() and (
                Mend.BREAK in between or (Mend.UNKNOWN_CODE in between and would_join_words(texts[-1][-1], piece[0]))
            ):
                texts.append(" ")
        if piece:
            texts.append(piece)
            between = set()
    return "".join(texts)
