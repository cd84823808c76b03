"""Writes translated words so that Markdown reads them as words, with no more backslashes than that takes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from workers.documents.formats.markdown_tree import Reading, reading
from workers.documents.pieces import Code, Piece, words_in
from workers.text.protected import find_protected

_SPECIAL = re.compile(r"[\\`*_\[\]<&~|$#{]|!\Z")
_LINE_ENDS = re.compile(r"\n[ \n]*+")
_BLOCK_MARK = re.compile(r"\A(?:\d++(?=[.)])|(?=[-+>=:]))")


class Delimiter(NamedTuple):
    """One end of a link or an emphasis."""

    typed: str
    element: str | None  # HTML's name for an emphasis


class _Care(IntEnum):
    AS_TYPED = 0  # a character is spelled as the source spelled it
    ESCAPED = 1  # and the lines are joined, since any may begin like a list
    HTML = 2  # for an emphasis that its new neighbours would undo, as in **dog.**s


@dataclass
class Spelling:
    """Of one run of inline text."""

    block: str
    margin: str = ""  # of its later lines
    has_changed_picture: bool = False
    _spelled: dict[str, str] = field(default_factory=dict)

    def note(self, text: str, typed: str) -> str:
        """Learns the source's entities and escapes."""
        if typed != text and typed.startswith("&") and len(text) == 1:
            self._spelled[text] = typed
        elif typed.startswith("\\") and typed[1:2] == text[:1] and len(typed) > len(text):
            self._spelled[text[0]] = typed[:2]
        return text

    def written(self, pieces: list[Piece], source: list[Piece]) -> str:
        """In the plainest way that gives the source's elements and no others."""
        known = words_in(source)
        escaped = self._reading(self._text(pieces, known, _Care.ESCAPED))
        if sorted(escaped.elements) != sorted(self._reading(self._text(source, known, _Care.ESCAPED)).elements):
            return self._text(pieces, known, _Care.HTML)
        is_plain = self._reading(self._text(pieces, known, _Care.AS_TYPED)) == escaped
        return self._text(pieces, known, _Care.AS_TYPED if is_plain else _Care.ESCAPED, self.margin)

    def _reading(self, text: str) -> Reading:
        is_a_line = self.block in ("Heading", "TableCell", "Image")  # in which nothing begins a block
        return reading("# " + text.replace("\n", " ") if is_a_line else text)

    def _text(self, pieces: list[Piece], known: str, care: _Care, margin: str = "") -> str:
        parts, begins_line = [], True
        for piece in pieces:
            if isinstance(piece, str):
                words = "".join(self._escaped(piece, known, care))
                if care > _Care.AS_TYPED and begins_line:
                    words = _BLOCK_MARK.sub(r"\g<0>\\", words.lstrip(" "))
                # A line that was dealt no words would end the paragraph.
                parts.append(_LINE_ENDS.sub(f"\n{margin}" if care == _Care.AS_TYPED else " ", words))
            elif not isinstance(piece.content, Delimiter):
                parts.append(piece.content)
            elif care == _Care.HTML and piece.content.element:
                parts.append(f"<{'/' * (piece.kind == 'close')}{piece.content.element}>")
            else:
                parts.append(piece.content.typed)
            begins_line = isinstance(piece, Code) and piece.kind == "break"
        return "".join(parts).removesuffix(f"\n{margin}")

    def _escaped(self, text: str, known: str, care: _Care) -> Iterator[str]:
        """An address or a template's variable is copied, since what reads it may know no escapes."""
        found = find_protected(text) if care < _Care.HTML else []
        copied = {at for start, end, _ in found if text[start:end] in known for at in range(start, end)}
        special = {match.start() for match in _SPECIAL.finditer(text) if care > _Care.AS_TYPED}
        # Whether brackets make a link depends on the rest of the page.
        barred = {*(bracket for bracket in "[]" if bracket not in known), *"|" * (self.block == "TableCell")}
        for at, character in enumerate(text):
            if at in copied and character not in barred and not self._stays_spelled(character):
                yield character
            elif character == "\\" and self.block == "TableCell":  # even escaped, it would hide the cell's end
                yield "&#92;"
            elif character in self._spelled:
                yield self._spelled[character]
            else:
                yield "\\" * (at in special or character in barred) + character

    def _stays_spelled(self, character: str) -> bool:
        """The source had to escape it, and an address or a variable does not need it bare."""
        return character in self._spelled and (character in "[]<*`\\" or not character.isascii())
