"""Android's string resources."""

import re
from collections.abc import Iterator

from lxml import etree

from workers.base.errors import OptionNeeded
from workers.base.pair import excerpt
from workers.documents.escapes import joined_surrogates
from workers.documents.passages import Passages
from workers.documents.pieces import Code, Piece, merged, words_in
from workers.documents.source_file import SourceFile
from workers.documents.xml_tree import Element, container, fill, local_name, pieces_of, root_of, serialized

_STRINGS = etree.XPath(
    "(string | item[@type='string'] | string-array/item | plurals/item)"
    "[not(ancestor-or-self::*[@translatable='false' or @translate='false'])]"
)
_COUNTS = {"one": "1", "two": "2"}
_SYNTAX = re.compile(r'\\u(?P<code>[0-9a-fA-F]{4})|\\(?P<escaped>.)|(?P<space>[ \t\n]++)|"', re.DOTALL)
_TAG = r"<[a-zA-Z][^<>]*+>"
# Android would trim or merge these spaces.
_SPECIAL = re.compile(rf"""{_TAG}|[\\'"\x00-\x1f\ufffe\uffff]|(?<= ) """)
_ESCAPED = {"\\": "\\\\", "'": "\\'", '"': '\\"', "\n": "\\n", "\t": "\\t"}


def translated(file: SourceFile, passages: Passages) -> bytes:
    root = root_of(file)
    if root.tag != "resources":
        raise OptionNeeded(
            f"{file.name} is XML that begins with <{excerpt(local_name(root), 40)}>, not Android's <resources>.",
            "If it is XLIFF, rename it to .xlf or pass --format xliff.",
        )
    for element in _STRINGS(root):
        raw = _trimmed(pieces_of(element, _code))
        if not raw or (isinstance(raw[0], str) and re.fullmatch(r"[@?][\w.:/+*-]+", raw[0])):  # another resource
            continue
        place = f"string '{excerpt(element.get('name') or element.getparent().get('name', ''), 80)}'"
        pieces = merged(_unescaped(raw))
        translation = passages.message(pieces, place, _COUNTS.get(element.get("quantity"), ""))
        if translation is not pieces:
            _write(element, _escaped(translation, raw))
    return serialized(root, file)


def _code(element: Element) -> Code:
    if local_name(element) == "br":
        return Code("break", element)
    if not element.text and not len(element):
        return Code("sign", element)
    return container(element, is_kept=local_name(element) == "g")


def _trimmed(pieces: list[Piece]) -> list[Piece]:
    if pieces and isinstance(pieces[0], str):
        pieces[0] = pieces[0].lstrip(" \t\n")
    if pieces and isinstance(pieces[-1], str) and not pieces[-1].endswith("\\ "):
        pieces[-1] = pieces[-1].rstrip(" \t\n")
    return merged(pieces)


def _unescaped(pieces: list[Piece]) -> Iterator[Piece]:
    """As an app shows them: quotes are dropped, and only between them is white space kept."""
    is_quoted = False

    def read(token: re.Match[str]) -> str:
        nonlocal is_quoted
        if token["code"]:
            return chr(int(token["code"], 16))
        if token["escaped"]:
            return {"n": "\n", "t": "\t"}.get(token["escaped"], token["escaped"])
        if token["space"]:
            return token[0] if is_quoted else " "
        is_quoted = not is_quoted
        return ""

    return (joined_surrogates(_SYNTAX.sub(read, piece)) if isinstance(piece, str) else piece for piece in pieces)


def _escaped(pieces: list[Piece], raw: list[Piece]) -> list[Piece]:
    tags = {words_in(_unescaped([tag])): tag for tag in re.findall(_TAG, words_in(raw))}

    def write(special: re.Match[str]) -> str:
        if len(special[0]) > 1:
            return tags.get(special[0]) or "<" + _SPECIAL.sub(write, special[0][1:])
        return _ESCAPED.get(special[0], f"\\u{ord(special[0]):04x}")

    written = [_SPECIAL.sub(write, piece) if isinstance(piece, str) else piece for piece in pieces]
    if isinstance(written[0], str):
        written[0] = re.sub("^ ", r"\\u0020", re.sub("^[@?]", r"\\\g<0>", written[0]))
    if isinstance(written[-1], str):
        written[-1] = re.sub(" $", r"\\u0020", written[-1])
    return written


def _write(element: Element, pieces: list[Piece]) -> None:
    is_cdata = not len(element) and b"<![CDATA[" in etree.tostring(element, with_tail=False)
    fill(element, pieces)
    if is_cdata and "]]>" not in element.text:
        element.text = etree.CDATA(element.text)
