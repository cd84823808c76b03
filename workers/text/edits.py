"""Changes to a text, and where its places end up after them."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Edits:
    """In order, and none overlapping another."""

    def __init__(self, edits: Sequence[Edit]) -> None:
        self._edits = edits
        self._ends = [edit.end for edit in edits]
        self._shifts = [0, *accumulate(len(edit.text) - (edit.end - edit.start) for edit in edits)]

    def applied(self, text: str) -> str:
        return "".join(text[start:end] if new is None else new for start, end, new in self.stretches(len(text)))

    def stretches(self, length: int) -> Iterator[tuple[int, int, str | None]]:
        """The whole of the old text, each stretch with what replaces it, or None if it stays."""
        at = 0
        for edit in self._edits:
            if at < edit.start:
                yield at, edit.start, None
            yield edit
            at = edit.end
        if at < length:
            yield at, length, None

    def moved(self, place: int) -> int:
        """A place inside an edit stays inside its new text."""
        index = bisect_right(self._ends, place)
        if index < len(self._edits) and (edit := self._edits[index]).start < place:
            place = min(place, edit.start + len(edit.text))
        return place + self._shifts[index]


def blanked(text: str, spans: Sequence[tuple[int, int]], filler: str = " ") -> str:
    """As long as the text, so that offsets still hold. The spans do not overlap."""
    if not spans:
        return text
    return Edits([Edit(start, end, filler * (end - start)) for start, end in sorted(spans)]).applied(text)
