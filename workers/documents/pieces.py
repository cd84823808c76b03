"""A passage as a row of words and codes, and its spelling as HTML, in which the translator keeps every code."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal
from xml.sax.saxutils import escape, unescape

_SPELLED_CODE = re.compile(r"(<var value=\d+>[^<]*+</var>|<[^<>]*+>)")
_HTML_TAG = re.compile(r"<(?P<slash>/?)(?P<name>[a-zA-Z][\w.:-]*+|\d{1,3})(?:\s[^<>]*+|/)?>")
_NOT_TO_TRANSLATE = re.compile(r"""^<(?:code|kbd|samp|var|tt|script|style)\b|\stranslate=["']?no\b|\bnotranslate\b""")
_BREAKING_TAGS = re.compile("br|hr|p|div|li|[ou]l|h[1-6]|t[dhr]|table")

Kind = Literal["open", "close", "value", "sign", "break"]
Role = Literal["var", "sup", "sub"]


@dataclass(eq=False)
class Code:
    """Whatever is not words. A value takes a word's place, a sign stands between words, and a break ends a sentence."""

    kind: Kind
    content: Any  # what the format needs to write it again
    name: str = ""  # a close belongs to the last open of its name
    # Of an open. What a `var` encloses is not translated, and the other two may make a number, as in 10⁶.
    role: Role | None = None
    shown: str = ""  # a value's placeholder, which tells whether it is a number and may be moved


Piece = str | Code


def merged(pieces: Iterable[Piece]) -> list[Piece]:
    """With no text empty, or beside another."""
    result: list[Piece] = []
    for is_text, group in groupby(filter(None, pieces), lambda piece: isinstance(piece, str)):
        run = list(group)
        result += [words_in(run)] if is_text else run
    return result


def words_in(pieces: Iterable[Piece]) -> str:
    return "".join(piece for piece in pieces if isinstance(piece, str))


def tag_code(tag: str, content: Any) -> Code:
    """For HTML within another format."""
    if not (match := _HTML_TAG.fullmatch(tag)):
        return Code("sign", content)
    name = match["name"].lower()
    if _BREAKING_TAGS.fullmatch(name):
        return Code("break", content)
    if name in ("img", "wbr") or tag.endswith("/>"):
        return Code("sign", content)
    code = Code("close" if match["slash"] else "open", content, name)
    code.role = "var" if _NOT_TO_TRANSLATE.search(tag) else "sup" if name == "sup" else "sub" if name == "sub" else None
    return code


def partners(pieces: Iterable[Piece]) -> dict[Code, Code]:
    """The other half of each open and close that has one."""
    opened: dict[str, list[Code]] = defaultdict(list)
    found = {}
    for code in (piece for piece in pieces if isinstance(piece, Code)):
        if code.kind == "open":
            opened[code.name].append(code)
        elif code.kind == "close" and opened[code.name]:
            opening = opened[code.name].pop()
            found[code], found[opening] = opening, code
    return found


class AsHtml:
    def __init__(self, pieces: list[Piece]) -> None:
        self._spelled = list(zip(_spellings(pieces), pieces, strict=True))
        self.text = "".join(spelling for spelling, _ in self._spelled)

    def read(self, translation: str) -> list[Piece]:
        codes: dict[str, deque[Piece]] = defaultdict(deque)
        for spelling, piece in self._spelled:
            codes[spelling].append(piece)
        parts = enumerate(_SPELLED_CODE.split(translation))
        return [codes[part].popleft() if index % 2 else unescape(part) for index, part in parts if part]


def _spellings(pieces: list[Piece]) -> Iterator[str]:
    paired = partners(pieces)
    elements: dict[Code, str] = {}
    for number, piece in enumerate(pieces):
        if isinstance(piece, str):
            yield escape(piece)
        elif piece.kind == "value":
            yield f"<var value={number}>{escape(piece.shown)}</var>"
        elif piece.kind in ("sign", "break"):
            yield f"<x{number}/>" if piece.kind == "sign" else f"<br n={number}>"
        else:
            if piece.kind == "open":
                element = elements[piece] = (piece in paired and piece.role) or f"g{number}"
            else:
                element = elements[paired[piece]] if piece in paired else f"g{number}"
            # A superscript is recognised only bare, so those are told apart by their order.
            yield f"<{'/' * (piece.kind == 'close')}{element}{f' n={number}' * (element == 'var')}>"
