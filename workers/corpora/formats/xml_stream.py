"""XML read one unit at a time. Expat is given no way to open anything, and entities are refused.

lxml miscounts lines beyond 65,535, and keeps or drops an entity where it should refuse it.
"""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from workers.base.errors import BadInput
from workers.base.pair import excerpt
from workers.corpora.formats.xml_controls import made_legal
from workers.textfiles.encodings import decode
from workers.textfiles.limits import MAX_LINE_CHARACTERS, MAX_NESTING, MAX_RECORD_CHARACTERS
from workers.textfiles.streams import Input

_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([\w.:-]+)""")


class Unit(NamedTuple):
    element: Element
    # The attributes of the enclosing elements, inner ones overriding outer ones.
    inherited: dict[str, str]


def units(file: Input, encoding: str | None, unit_tags: dict[str, set[str]], kinds: str) -> Iterator[tuple[str, Unit]]:
    """Yields the root's name with each unit. `unit_tags` gives the units' names for each acceptable root."""
    declaration = _DECLARED_ENCODING.match(file.head)
    collector = _Collector(file.name, unit_tags, kinds)
    for piece in chain(made_legal(decode(file, encoding, declaration[1].decode() if declaration else None)), [None]):
        yield from ((collector.root, unit) for unit in collector.feed(piece))


def line_of(element: Element) -> int:
    """The line on which an element of a unit starts."""
    return int(element.attrib[" line"])


class _Collector:
    def __init__(self, name: str, unit_tags: dict[str, set[str]], kinds: str) -> None:
        self.root = ""
        self._name = name
        self._unit_tags, self._kinds = unit_tags, kinds
        self._prefix = ""
        self._ancestors: list[dict[str, str]] = [{}]
        self._builder: TreeBuilder | None = None
        self._depth = self._blank_lines = 0
        self._characters_in_unit = self._characters_in_token = 0
        self._has_begun = False
        self._finished: list[Unit] = []
        # Text is decoded before expat sees it, so the declaration has no say here.
        self._parser = expat.ParserCreate("utf-8")
        self._parser.buffer_text = True
        self._parser.specified_attributes = True
        self._parser.SetParamEntityParsing(expat.XML_PARAM_ENTITY_PARSING_NEVER)
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self._data
        self._parser.EntityDeclHandler = self._refuse_entity
        self._parser.SkippedEntityHandler = self._refuse_entity

    def feed(self, piece: str | None) -> list[Unit]:
        """The units that this piece completes. None marks the end of the file."""
        text = piece or ""
        if not self._has_begun:
            # Templates often leave blank lines above the declaration, where XML allows nothing.
            self._blank_lines += text.count("\n", 0, len(text) - len(text.lstrip()))
            text = text.lstrip()
            self._has_begun = bool(text)
        position = self._parser.CurrentByteIndex
        try:
            self._parser.Parse(text.encode(), piece is None)
        except expat.ExpatError as error:
            raise BadInput(
                f"{self._name}, line {error.lineno + self._blank_lines} is not well-formed XML: "
                f"{expat.ErrorString(error.code)}. Mend it, or export the file again."
            ) from error
        is_stalled = self._parser.CurrentByteIndex == position
        self._characters_in_token = self._characters_in_token + len(text) if is_stalled else 0
        self._characters_in_unit += len(text) if self._builder else 0
        if self._characters_in_unit > MAX_RECORD_CHARACTERS:
            self._refuse(f"one unit is over the limit of {MAX_RECORD_CHARACTERS:,} characters. Split it")
        if self._characters_in_token > 4 * MAX_LINE_CHARACTERS:
            self._refuse(f"a tag or comment is over the limit of {4 * MAX_LINE_CHARACTERS:,} characters. Shorten it")
        finished, self._finished = self._finished, []
        return finished

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if not self.root:
            self.root = tag.rpartition(":")[2]
            self._prefix = tag.removesuffix(self.root)
            if self.root not in self._unit_tags:
                self._refuse(f"<{excerpt(tag, 40)}> does not begin a {self._kinds} file. Export it as one")
        self._depth += 1
        if self._depth > MAX_NESTING:
            self._refuse(f"elements are nested beyond the limit of {MAX_NESTING} levels. Flatten them")
        tag = tag.removeprefix(self._prefix)
        if self._builder is None and tag in self._unit_tags[self.root]:
            self._builder, self._characters_in_unit = TreeBuilder(), 0
        if self._builder is None:
            self._ancestors.append(self._ancestors[-1] | attributes if attributes else self._ancestors[-1])
        else:
            # A space keeps this name apart from any real attribute's.
            self._builder.start(tag, attributes | {" line": str(self._line())})

    def _end(self, tag: str) -> None:
        self._depth -= 1
        if self._builder is None:
            self._ancestors.pop()
            return
        element = self._builder.end(tag.removeprefix(self._prefix))
        if self._depth == len(self._ancestors) - 1:
            self._finished.append(Unit(element, self._ancestors[-1]))
            self._builder = None

    def _data(self, text: str) -> None:
        if self._builder is not None:
            self._builder.data(text)

    def _line(self) -> int:
        return self._parser.CurrentLineNumber + self._blank_lines

    def _refuse_entity(self, entity: str, *_: object) -> None:
        self._refuse(
            f"the entity '{excerpt(entity, 40)}' is not one of XML's own, and no other is loaded or expanded. "
            "Replace it with its text"
        )

    def _refuse(self, reason: str) -> NoReturn:
        raise BadInput(f"{self._name}, line {self._line()}: {reason}.")
