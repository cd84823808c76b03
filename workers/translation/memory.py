"""A translation memory, whose exact matches take the model's place. It needs no PyTorch."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from workers.base.errors import BadInput, OptionNeeded
from workers.corpora.reader import read_pairs
from workers.text.edits import Edit
from workers.text.numbers.audit import SourceNumbers
from workers.text.passages import OBJECT, Passage
from workers.text.protected import find_protected, is_filled_in_order, is_printf
from workers.text.sentences import trimmed
from workers.text.string_checks import is_blank
from workers.text.words import Span, word_spans
from workers.translation.source.planner import Plan
from workers.translation.source.segments import Segment
from workers.translation.target.line_breaks import Piece, with_line_breaks

MAX_MEMORY_CHARACTERS = 200_000_000

_POSITION = re.compile(r"(?<=%)\d+\$")


class Memory:
    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        """Of several translations of one text, the last holds, since tools add to the end."""
        self._targets = {_key(source): target.strip() for source, target in pairs if not is_blank(target)}

    @staticmethod
    def read(path: Path, source: str, target: str) -> "Memory":
        def pairs() -> Iterable[tuple[str, str]]:
            size = 0
            for pair in read_pairs([path], source, target, allow_keys=True):
                if (size := size + len(pair.source) + len(pair.target)) > MAX_MEMORY_CHARACTERS:
                    raise BadInput(f"{path} is over the limit of {MAX_MEMORY_CHARACTERS:,} characters for a memory.")
                yield pair.source, pair.target

        try:
            return Memory(pairs())
        except OptionNeeded as error:
            raise BadInput(f"{error.args[0]} A memory must be in Unicode, and name {source} and {target}.") from error

    def applied(self, plan: Plan) -> Plan:
        """The plan without the work that the memory saves. A whole passage is looked up first, then each sentence."""
        # A memory has one plural of a message, and Russian needs another for 3 than for 5.
        forms = plan.target.locale.plural_form.tags if plan.target.locale else set()
        if plan.request.count not in ("", "1") and forms & {"two", "few"}:
            return plan
        by_passage: dict[int, list[Segment]] = {}
        for segment in plan.segments:
            by_passage.setdefault(id(segment.passage), []).append(segment)
        left, found = [], []
        for segments in by_passage.values():
            passage = segments[0].passage
            whole = _around(passage, *trimmed(passage.text, 0, len(passage.text)), segments)
            if not segments[0].prefix and (edit := self._edit(whole, segments[0], plan)):
                found.append(edit)
                continue
            for segment in segments:
                if segment.prefix:
                    left.append(segment)
                elif edit := self._edit(segment.origin, segment, plan):
                    found.append(edit)
                else:
                    left.append(self._among_tags(segment))
        found.sort()
        edits = [edit for edit in plan.edits if not _is_within(edit, found)] + found
        return replace(plan, segments=sorted(left, key=lambda segment: segment.origin), edits=edits)

    def _edit(self, origin: Span, segment: Segment, plan: Plan) -> Edit | None:
        passage = segment.passage
        if not _has_markup(passage, origin):
            target, escape = self._match(_shown(passage, origin)), passage.escape
        elif plan.request.format == "text":  # a string's few tags are text to a memory too
            target, escape = self._match(plan.request.text[slice(*origin)]), str
        else:
            return None
        if target is None:
            return None
        cuts = [0, *(edge for span in word_spans(target) for edge in span)]
        pieces = [Piece(escape(target[a:b]), target[a:b]) for a, b in pairwise(cuts) if a < b]
        dealt = with_line_breaks(pieces, replace(segment, origin=origin), plan)
        return Edit(*origin, "".join(piece.written for piece in dealt))

    def _among_tags(self, segment: Segment) -> Segment:
        """A memory's words come without formatting, so the model's attention places the tags among them."""
        target = self._match(_shown(segment.passage, segment.origin))
        if target is None or find_protected(target) or any(p.mark.kind not in ("term", "symbol") for p in segment.pins):
            return segment
        return replace(segment, given=target, pins=[], numbers=SourceNumbers("", []), case=None, ending=None)

    def _match(self, source: str) -> str | None:
        """A translation with other placeholders would break the program that fills them in."""
        target = self._targets.get(_key(source))
        return target if target is not None and _placeholders(source) == _placeholders(target) else None


def _key(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _placeholders(text: str) -> list[str]:
    """Numbered, so that `%s %d` is the same as `%2$d %1$s`, and not as `%d %s`."""
    found = [text[start:end] for start, end, kind in find_protected(text) if kind == "placeholder"]
    # An ICU message has words of its own.
    found = [each.partition(",")[0] if each.count("{") > 1 else each for each in found]
    ordered = [each for each in found if is_printf(each) and is_filled_in_order(each) and not _POSITION.search(each)]
    numbered = [f"%{number}${each[1:]}" for number, each in enumerate(ordered, 1)]
    return sorted(numbered + [each for each in found if each not in ordered])


def _around(passage: Passage, start: int, end: int, segments: list[Segment]) -> Span:
    low, high = passage.origin(start, end)
    return min(low, segments[0].origin[0]), max(high, segments[-1].origin[1])


def _shown(passage: Passage, origin: Span) -> str:
    return passage.text[bisect_left(passage.starts, origin[0]) : bisect_left(passage.starts, origin[1])]


def _has_markup(passage: Passage, origin: Span) -> bool:
    """Which the passage's text does not show."""
    first, last = (bisect_left(passage.marks, at, key=lambda mark: mark.origin[0]) for at in origin)
    return any(passage.text[mark.start : mark.end].strip(" ") in ("", OBJECT) for mark in passage.marks[first:last])


def _is_within(edit: Edit, matches: list[Edit]) -> bool:
    index = bisect_left(matches, edit.start + 1, key=lambda match: match.start) - 1
    return index >= 0 and edit.start < edit.end <= matches[index].end
