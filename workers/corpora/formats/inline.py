"""One side of a TMX or XLIFF segment, as a row of texts and codes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from workers.corpora.formats.codes import Code, read_code
from workers.corpora.mends import Mend

Piece = str | Code

# These hold the original's markup. Any other element holds text.
_WHOLE_CODES = {"ph", "x", "ut"}
_HALF_CODES = {"bpt", "ept", "it", "bx", "ex", "sc", "ec"}
_ANNOTATIONS = {"mrk", "sm", "em"}
_DELETION = re.compile(r"(?:.*[-:])?del(?:eted?|etion)?", re.IGNORECASE)

# Two tools spell their codes in the text itself.
OMEGAT_CODES = re.compile(r"(?P<break><br\d+/>)|<(?P<id>[a-zA-Z]+\d+)/>|</?[a-zA-Z]+\d+>")
PHRASE_CODES = re.compile(r"(?P<break>\{j\})|\{(?P<id>\d+)\}|\{(?:\d+|[biuB_^]{1,5})>|<(?:\d+|[biuB_^]{1,5})\}")


@dataclass(frozen=True)
class Notation:
    """How a file writes its codes."""

    # The markup of codes that only refer to it.
    markup_by_id: Mapping[str, str] = field(default_factory=dict)
    in_text: re.Pattern[str] | None = None

    def pieces(self, element: Element | None) -> list[Piece]:
        """Tracked changes are taken as accepted."""
        if element is None:
            return []
        return list(self._content(element)) if len(element) or self.in_text else [element.text or ""]

    def _content(self, element: Element) -> Iterator[Piece]:
        yield from self._text(element.text)
        for child in element:
            yield from self._element(child)
            yield from self._text(child.tail)

    def _element(self, element: Element) -> Iterator[Piece]:
        if element.tag == "cp":
            yield _code_point(element.get("hex", ""))
        elif element.tag in _WHOLE_CODES or element.tag in _HALF_CODES:
            yield read_code(element.attrib, self._markup(element), element.tag in _HALF_CODES)
            # A footnote, or an image's description.
            if len(element) and has_words("".join(text for child in element for text in child.itertext())):
                yield Code(Mend.EMBEDDED_TEXT)
        elif _is_deletion(element):
            yield Code(Mend.DELETION)
        elif element.tag in _ANNOTATIONS:
            yield from self._content(element)
        else:
            markup = self.markup_by_id.get(element.get("dataRefStart", "")) or element.get("dispStart")
            edge = read_code(element.attrib, markup or f"<{element.tag}>", is_half=True)
            yield edge
            yield from self._content(element)
            yield edge

    def _markup(self, code: Element) -> str:
        if code.get("x", "").startswith("<"):  # as WorldServer has it
            return code.attrib["x"]
        stored = self.markup_by_id.get(code.get("dataRef") or code.get("id", ""))
        shown = code.get("equiv-text") or code.get("disp") or code.get("equiv")
        return code.text or stored or shown or ""

    def _text(self, text: str | None) -> Iterator[Piece]:
        start = 0
        for code in self.in_text.finditer(text) if text and self.in_text else ():
            yield code.string[start : code.start()]
            start = code.end()
            if code["id"]:
                yield read_code({"id": code["id"]}, self.markup_by_id.get(code["id"], ""), is_half=False)
            else:
                yield Code(Mend.BREAK if code["break"] else Mend.FORMATTING)
        if text:
            yield text[start:]


def text_of(pieces: list[Piece]) -> str:
    return "".join(piece for piece in pieces if isinstance(piece, str))


def has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def _is_deletion(element: Element) -> bool:
    """Trados writes `x-sdl-deleted` or `x-sdl-feedback-deleted`, memoQ an attribute of its own, others `<del>`."""
    names = element.tag, element.get("mtype") or element.get("type", ""), element.get("mq:tctype", "")
    return any(map(_DELETION.fullmatch, names))


def _code_point(digits: str) -> str:
    number = int(digits, 16) if re.fullmatch("[0-9A-Fa-f]{1,6}", digits) else -1
    return chr(number) if 0 <= number <= 0x10FFFF and not 0xD800 <= number <= 0xDFFF else "\ufffd"
