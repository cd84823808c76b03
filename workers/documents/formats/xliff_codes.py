"""What each inline element of XLIFF is to a sentence."""

import re
from collections.abc import Mapping

from workers.corpora.formats.codes import read_code
from workers.corpora.mends import Mend
from workers.documents.pieces import Code, Kind, Piece, tag_code
from workers.documents.xml_tree import Element, container, local_name, pieces_of

_HALVES: dict[str, Kind] = {
    **dict.fromkeys(["bpt", "bx", "sc", "sm"], "open"),
    **dict.fromkeys(["ept", "ex", "ec", "em"], "close"),
}
_ANGULAR_HALF = re.compile(r"(START|CLOSE)_([A-Z_\d]+?)(?:_\d+)?")


def segment_pieces(side: Element, data: Mapping[str, str]) -> list[Piece]:
    """`data` has the markup that codes refer to."""
    pieces = pieces_of(side, lambda element: _code(element, data))
    for before, code, after in zip(["", *pieces], pieces, [*pieces[1:], ""], strict=False):
        if isinstance(code, Code) and code.name == Mend.UNKNOWN_CODE:
            code.kind = _kind_between(*(piece if isinstance(piece, str) else "" for piece in (before, after)))
    return pieces


def _code(element: Element, data: Mapping[str, str]) -> Code:
    name, get = local_name(element), element.get
    is_kept = get("mtype") == "protected" or get("translate") == "no"
    if name in ("g", "pc", "mrk"):
        return container(element, is_kept)
    if name in _HALVES:
        pair = get("rid") or get("startRef") or get("id", "")
        return Code(_HALVES[name], element, pair, "var" if is_kept else None)
    if name == "it":
        return Code("open" if get("pos") == "open" else "close", element, get("id", ""))
    if half := _ANGULAR_HALF.fullmatch(get("equiv") or get("id", "")):
        return Code("open" if half[1] == "START" else "close", element, half[2])
    markup = element.text or data.get(get("dataRef")) or get("equiv-text") or get("disp") or get("equiv") or ""
    meaning = read_code(element.attrib, markup, is_half=False)
    if isinstance(meaning, str) or name == "cp":
        return Code("sign", element)
    if meaning.kind == Mend.FORMATTING:
        return tag_code(markup, element)
    if meaning.kind == Mend.BREAK:
        return Code("break", element)
    return Code("value", element, meaning.kind, shown=meaning.placeholder or "")


def _kind_between(before: str, after: str) -> Kind:
    """Of a code that says nothing of itself. One that clings to a word cannot stand for another."""
    clings_left, clings_right = bool(re.search(r"[\w.!?:,]", before[-1:])), after[:1].isalnum()
    return "break" if clings_left and clings_right else "sign" if clings_left or clings_right else "value"
