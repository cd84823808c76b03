"""A request's text as runs of prose, and the marks in them that the model may not change."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from workers.text.edits import Edit, Edits
from workers.text.words import Span

# Stands in a passage for something that is kept whole.
OBJECT = "\ufffc"


@dataclass(eq=False)
class Mark:
    """A sign or a tag stands between words. Each other kind takes a word's place."""

    kind: Literal["placeholder", "address", "symbol", "term", "figure", "sign", "open", "close"]
    start: int  # in the passage, where a tag has no width
    end: int
    origin: Span  # in the request
    translation: str = ""  # of a term
    partner: "Mark | None" = field(default=None, repr=False)  # a tag's other half, if the two nest properly
    is_number: bool = False  # a placeholder that is known to be one

    @property
    def is_word(self) -> bool:
        return self.kind not in ("sign", "open", "close")

    @property
    def is_copied(self) -> bool:
        """From the request, exactly as it stands there."""
        return self.kind not in ("term", "figure")


@dataclass
class Passage:
    """No sentence runs from one passage into the next."""

    text: str  # as a reader sees it
    starts: Sequence[int]  # where each character begins and ends in the request
    ends: Sequence[int]
    marks: list[Mark] = field(default_factory=list)  # in order; only a term overlaps others
    escape: Callable[[str], str] = str  # makes the model's words text in what surrounds them
    breaks: Sequence[Span] = ()  # the line ends that it runs across, with their margins, in the request
    has_printf: bool = False  # it is a format string for printf
    count: str = ""  # the number that its plural form is for

    def origin(self, start: int, end: int) -> Span:
        return self.starts[start], self.ends[end - 1]

    def edited(self, edits: Sequence[Edit], are_marks: bool = False) -> "Passage":
        """What is removed becomes part of the word beside it, and so goes when that is translated. A mark does not."""
        if not edits:
            return self
        changes, removed = Edits(edits), None
        text, starts, ends = changes.applied(self.text), list[int](), list[int]()
        for start, end, new in changes.stretches(len(self.text)):
            (low, high), first = self.origin(start, end), len(starts)
            if new == "" and are_marks:
                continue
            if new == "" and ends and ends[-1] == low and not text[first - 1].isspace():
                ends[-1] = high
            elif new == "":
                removed = (removed[0] if removed and removed[1] == low else low), high
            else:
                starts += self.starts[start:end] if new is None else [low] * len(new)
                ends += self.ends[start:end] if new is None else [high] * len(new)
                starts[first], removed = (removed[0] if removed and removed[1] == low else low), None
        return replace(self, text=text, starts=starts, ends=ends, marks=_moved(self.marks, changes.moved))

    def part(self, start: int, end: int) -> "Passage":
        """What lies between two of its characters, tags at the edges included."""
        low, high = (bisect_left(self.marks, at, key=_origin_start) for at in (self.ends[start - 1], self.starts[end]))
        marks = _moved(self.marks[low:high], lambda at: at - start)
        return replace(
            self, text=self.text[start:end], starts=self.starts[start:end], ends=self.ends[start:end], marks=marks
        )

    def covered_by(self, covers: list[Mark]) -> "Passage":
        """With these marks, which are in order, in place of all that lie within them."""

        def is_covered(mark: Mark) -> bool:
            index = bisect_left(covers, mark.origin[0] + 1, key=_origin_start) - 1
            return index >= 0 and mark.origin[1] <= covers[index].origin[1]

        return replace(self, marks=sorted(covers + [m for m in self.marks if not is_covered(m)], key=_origin_start))


def pair_tags(tags: Sequence[tuple[str, Mark]]) -> None:
    """Makes partners of the named tags that nest properly."""
    opened: list[tuple[str, Mark]] = []
    for name, mark in tags:
        if mark.kind == "open":
            opened.append((name, mark))
        elif opened and opened[-1][0] == name:
            _, opening = opened.pop()
            opening.partner, mark.partner = mark, opening
        else:
            opened.clear()


def _origin_start(mark: Mark) -> int:
    return mark.origin[0]


def _moved(marks: list[Mark], move: Callable[[int], int]) -> list[Mark]:
    copies = {mark: replace(mark, start=move(mark.start), end=move(mark.end)) for mark in marks}
    for copy in copies.values():
        copy.partner = copy.partner and copies.get(copy.partner)
    return list(copies.values())
