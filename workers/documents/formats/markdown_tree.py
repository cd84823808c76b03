"""Markdown as a tree in which each node knows its place in the text."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyromark
from pyromark import Options

from workers.documents.source_file import SourceFile
from workers.textfiles.limits import MAX_NESTING

_PARSER = pyromark.Markdown(
    options=Options.ENABLE_TABLES
    | Options.ENABLE_FOOTNOTES
    | Options.ENABLE_STRIKETHROUGH
    | Options.ENABLE_TASKLISTS
    | Options.ENABLE_HEADING_ATTRIBUTES
    | Options.ENABLE_MATH
    | Options.ENABLE_GFM
    | Options.ENABLE_DEFINITION_LIST
    | Options.ENABLE_WIKILINKS
)
# The parser would also find it in the middle of a page, between two rules. After an empty line, it takes a key.
_FRONT_MATTER = re.compile(
    r"\s*+(---|\+\+\+)[ \t]*+\n(?!\n++(?![\w-]++ *+[:=]))(?:.*+\n)*?(?:\1|\.\.\.)[ \t]*+(?:\n|\Z)"
)


@dataclass(slots=True)
class Node:
    kind: str
    detail: Any
    start: int
    end: int
    children: list["Node"] = field(default_factory=list)

    @property
    def is_an_address(self) -> bool:
        """A link whose text is its target."""
        return self.kind == "Link" and _named(self.detail["link_type"])[0] in ("Autolink", "Email", "WikiLink")


class Reading(NamedTuple):
    """What a text means, however it is spelled."""

    elements: list[str]
    words: list[list[str]]  # between them


def tree(file: SourceFile) -> Node:
    front = _FRONT_MATTER.match(file.text)
    offset = front.end() if front else 0
    body = file.text[offset:]
    # The parser counts bytes. This gives the place of the character that begins at each.
    places = np.cumsum(np.frombuffer(body.encode() + b" ", np.uint8) & 0xC0 != 0x80, dtype=np.int32) + (offset - 1)
    parents, read = [Node("Page", None, offset, len(file.text))], offset
    for event, span in _PARSER.events_with_range(body):
        (kind, detail), start, end = _named(event), int(places[span["start"]]), int(places[span["end"]])
        if kind == "End":
            _add_margins(parents.pop())
        elif kind == "Start":
            parents[-1].children.append(node := Node(*_named(detail), start, end))
            parents.append(node)
            if len(parents) > MAX_NESTING + 1:
                raise file.too_deep(file.line_at(start))
        else:
            parents[-1].children.append(Node(kind, detail, start, end))
            # An escaped character's place leaves its backslash out.
            if kind == "Text" and start > read and file.text[start - 1] == "\\":
                parents[-1].children[-1].start -= 1
            read = end
    return parents[0]


def reading(text: str) -> Reading:
    elements, texts = [], [list[str]()]
    for kind, detail in map(_named, _PARSER.events(text)):
        if kind in ("Text", "SoftBreak"):
            texts[-1].append(detail or " ")
        else:
            elements.append(_named(detail)[0] if kind == "Start" else kind)
            texts.append([])
    return Reading(elements, ["".join(parts).split() for parts in texts])


def _named(event: Any) -> tuple[str, Any]:
    return (event, None) if isinstance(event, str) else next(iter(event.items()))


def _add_margins(parent: Node) -> None:
    """A line end takes in the indent and quotation marks of the next line."""
    for node, following in pairwise(parent.children):
        if node.kind in ("SoftBreak", "HardBreak"):
            node.end = following.start
