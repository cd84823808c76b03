"""The unit of a corpus."""

from collections.abc import Sequence
from typing import NamedTuple

_INVISIBLE = " \t\x00\xa0\xad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"

TextPairs = Sequence[tuple[str, str]]


class Pair(NamedTuple):
    source: str
    target: str
    # Where the pair starts in its file, counted from 1; the row in a workbook or a Parquet file.
    line: int


def is_blank(text: str) -> bool:
    return not "".join(text.split()).strip(_INVISIBLE)


def is_empty(side: str) -> bool:
    return not side.strip(_INVISIBLE)


def has_empty_side(pair: Pair) -> bool:
    return is_empty(pair.source) or is_empty(pair.target)


def excerpt(text: str, limit: int = 120) -> str:
    """Users' text, shortened and with control characters spelled out, so that it is safe to print."""
    shown = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text[:limit])
    return shown + "..." if len(text) > limit else shown


def listed(names: list[str], limit: int = 12) -> str:
    """Names taken from a file, for a message."""
    return ", ".join(f"'{excerpt(name, 40)}'" for name in names[:limit]) + (", ..." if len(names) > limit else "")
