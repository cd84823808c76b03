"""Marks that stand around or between sentences are copied, since a model drops them or leaves them unbalanced."""

import re
from collections.abc import Iterator

from workers.base.language import Language
from workers.text.edits import Edit
from workers.text.passages import Passage
from workers.text.sentences import trimmed
from workers.text.words import Span
from workers.translation.source.spelling import quotes_of

# As in a menu or a table's row. Between numbers, a dot multiplies.
_SEPARATOR = re.compile(r"(?<!\S)(?:[|•]++|(?<!\d\s)·)(?!\S)")
_ESCAPE = re.compile(r"\\[nrt]")
_TYPOGRAPHIC_QUOTES = "“”„«»"
_QUOTES = f'"{_TYPOGRAPHIC_QUOTES}'
# Those that open, and those that close.
_FRAMES = [("(", ")"), ("[", "]"), ("*", "*"), ("_", "_"), (_QUOTES, _QUOTES)]
MAX_FRAMES = 8


def items(passage: Passage, prose: str, spans: list[Span]) -> Iterator[Span]:
    """The sentences, cut at separators, and at line ends and tabs that are written as in a program."""
    has_escapes = "\\" in passage.text
    for start, end in spans:
        gaps = [match.span() for match in _SEPARATOR.finditer(prose, start, end)]
        escapes = _ESCAPE.finditer(passage.text, start, end) if has_escapes else ()
        gaps += [match.span() for match in escapes if prose[match.start()] == " "]  # and so not part of a path
        for low, high in sorted(gaps):
            yield trimmed(prose, start, low)
            start = high
        yield trimmed(prose, start, end)


def unframed(passage: Passage, prose: str, span: Span, target: Language) -> tuple[Span, list[Edit]]:
    """A sentence without the brackets, quotes or emphasis around all of it, and its quotes in the target's spelling."""
    (start, end), edits = span, []
    for _ in range(MAX_FRAMES):
        if not (found := _frame(prose[start:end])):
            break
        places = {start: quotes_of(target)[0]} if found[0] else {}
        places |= {end - 1: quotes_of(target)[1]} if found[1] else {}
        edits += [Edit(*passage.origin(at, at + 1), q) for at, q in places.items() if prose[at] in _TYPOGRAPHIC_QUOTES]
        start, end = trimmed(prose, start + found[0], end - found[1])
    return (start, end), edits


def _frame(sentence: str) -> tuple[int, int] | None:
    """How many characters at each end. A frame's other half may be in another sentence."""
    if not sentence or (sentence[0].isalnum() and (sentence[-1].isalnum() or sentence[-1] == ".")):
        return None
    for openers, closers in _FRAMES:
        rest = sentence.lstrip(openers)
        inner = rest.rstrip(closers)
        widths = len(sentence) - len(rest), len(rest) - len(inner)
        is_inch_mark = closers == _QUOTES and not widths[0] and inner[-1:].isdigit()
        is_whole = set(inner).isdisjoint(openers + closers) and any(map(str.isalpha, inner))
        if any(widths) and is_whole and not is_inch_mark:
            return widths
    return None
