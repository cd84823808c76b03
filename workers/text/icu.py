"""ICU messages: `{n, plural, one {# dog} other {# dogs}}`. Each branch is translated, and the frame is copied."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from workers.base.errors import BadInput
from workers.text.edits import Edit
from workers.text.passages import OBJECT, Mark, Passage

MAX_DEPTH = 100

_HEAD = re.compile(r"\{\s*+[^\s{},]++\s*+,\s*+(plural|selectordinal|select)\s*+,(?:\s*+offset\s*+:\s*+\d++)?")
_SELECTOR = re.compile(r"\s*+([^\s{}]++)\s*+(?=\{)")
_END = re.compile(r"\s*+\}")
# After a letter, an apostrophe is far more often a slip, as in "l'{name}", than the start of a quotation.
_QUOTED = r"(?<!\w)'[{}#][^']*+(?:''[^']*+)*+'|'[{}#]++'"
_SYNTAX = re.compile(rf"''|{_QUOTED}|[{{}}#]")
# What the model reads for the count, so that the branch's words agree with it.
_COUNTS = {"one": "1", "=1": "1", "two": "2", "=2": "2"}


class _Argument(NamedTuple):
    end: int
    counts: bool
    branches: list[tuple[str, int, int]]  # each selector, and the span between its braces


def opens_a_message(line: str) -> bool:
    """One that the line does not finish."""
    return "{" in line and line.count("{") > line.count("}") and _HEAD.search(line) is not None


def message_passages(passage: Passage, depth: int = 0, in_plural: bool = False) -> Iterator[Passage]:
    """The passage, in which each choice has become one placeholder, and then the passages of the choices' branches."""
    text = passage.text
    arguments = _arguments(text) if "{" in text and _HEAD.search(text) else {}
    if not (depth or arguments):
        yield passage
        return
    if depth > MAX_DEPTH:
        raise BadInput(f"An ICU message is nested deeper than the limit of {MAX_DEPTH}.")
    kept: list[tuple[Edit, bool]] = []
    apostrophes, chosen, at = [], [], 0
    for match in _SYNTAX.finditer(text):
        start, end = match.span()
        if start < at:
            continue
        if start in arguments:
            chosen.append(arguments[start])
            end = at = arguments[start].end
        elif match[0] == "''":
            apostrophes.append(Edit(start, end, "'"))
            continue
        elif match[0] in "{}" or (match[0] == "#" and not in_plural):
            # A plain argument is found later like any placeholder. A # inside it belongs to a number's pattern.
            at = max(at, text.find("}", start, start + 200)) if match[0] == "{" else at
            continue
        kept.append((Edit(start, end, OBJECT), match[0] == "#"))
    yield _frame(passage, kept, apostrophes, in_plural)
    for argument in chosen:
        for selector, start, end in argument.branches:
            count = _COUNTS.get(selector, "") if argument.counts else passage.count
            yield from message_passages(
                replace(passage.part(start, end), count=count), depth + 1, in_plural or argument.counts
            )


def _frame(passage: Passage, kept: list[tuple[Edit, bool]], apostrophes: list[Edit], in_plural: bool) -> Passage:
    def escape(text: str) -> str:
        """The typographic apostrophe is plain text to every reader of ICU. The straight one may begin a quotation."""
        text = text.replace("'", "’")
        return passage.escape(text.replace("#", "＃") if in_plural else text)

    marks = [Mark("placeholder", e.start, e.end, passage.origin(e.start, e.end), is_number=n) for e, n in kept]
    return replace(passage.covered_by(marks).edited(sorted([edit for edit, _ in kept] + apostrophes)), escape=escape)


def _arguments(text: str) -> dict[int, _Argument]:
    """The well-formed choices, by where they start."""
    closers, opened = {}, []
    for match in _SYNTAX.finditer(text):
        if match[0] == "{":
            opened.append(match.start())
        elif match[0] == "}" and opened:
            closers[opened.pop()] = match.start()
    arguments = {}
    for head in _HEAD.finditer(text):
        branches, at = [], head.end()
        while (selector := _SELECTOR.match(text, at)) and selector.end() in closers:
            branches.append((selector[1], selector.end() + 1, closers[selector.end()]))
            at = closers[selector.end()] + 1
        if branches and (end := _END.match(text, at)):
            arguments[head.start()] = _Argument(end.end(), head[1] != "select", branches)
    return arguments
