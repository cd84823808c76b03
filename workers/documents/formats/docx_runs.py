"""A Word paragraph's runs as words and codes, and back.

Word cuts runs anywhere, even within a word. Those that look alike are joined. The look that most of the text has needs
no code, and each other one becomes a pair of codes that follows its words.
"""

import re
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from itertools import groupby
from typing import NamedTuple

from lxml import etree

from workers.documents.pieces import Code, Kind, Piece, Role, merged
from workers.documents.xml_tree import XML, Element, local_name

_CONTAINERS = {"hyperlink", "ins", "moveTo", "smartTag", "customXml", "sdt", "fldSimple", "dir", "bdo"}
_PROPERTIES = {"pPr", "rPr", "smartTagPr", "customXmlPr", "fldData"}
# Word works these out again.
_DROPPED = {"proofErr", "lastRenderedPageBreak", "softHyphen"}
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["br", "cr", "tab", "ptab", "oMathPara"], "break"),
    **dict.fromkeys(["sym", "oMath", "ruby", "pgNum"], "value"),
}
_UNSEEN = {"lang", "noProof"}
_HARD_HYPHEN = "\u2011"
# Any other field's result is computed, as a page number or a date is.
_WORDED_FIELD = re.compile(r"\s*(?:HYPERLINK|TOC)\b", re.IGNORECASE)
_HIDDEN_FIELD = re.compile(r"\s*(?:XE|TC|TA)\b", re.IGNORECASE)
_CODE_STYLE = re.compile("code|verbatim|sourcetext", re.IGNORECASE)


class _Atom(NamedTuple):
    element: Element
    run: Element | None  # that it stands in


class _Scope(NamedTuple):
    """The content of the codes around a container's words, or around words with another look."""

    container: Element | None
    run: Element | None  # whose look the words have


def paragraph_pieces(paragraph: Element) -> list[Piece]:
    """They begin with a break that has the look of the paragraph's own words."""
    run, pieces = _content(paragraph)
    return merged([Code("break", _Scope(None, run)), *pieces])


def write_paragraph(paragraph: Element, pieces: list[Piece]) -> None:
    scopes = [(_emptied(paragraph), None)]
    for piece in pieces:
        parent, run = scopes[-1]
        if isinstance(piece, str):
            _add_text(_new_run(parent, run), piece)
        elif not isinstance(piece.content, _Scope):
            for element, own_run in piece.content:
                (parent if own_run is None else _new_run(parent, own_run)).append(element)
        elif piece.kind == "close":
            scopes.pop()
        else:
            if (container := piece.content.container) is not None:
                parent.append(container)
            scopes.append((parent if container is None else _emptied(_holder(container)), piece.content.run))


def _content(holder: Element) -> tuple[Element | None, list[Piece]]:
    """A run with the usual look, and the pieces."""
    items = _with_fields(list(_atoms(holder)))
    looks = [_look(item.run) if isinstance(item, _Atom) else None for item in items]
    shares, runs = Counter[str | None](), dict[str | None, Element]()
    for look, item in zip(looks, items, strict=True):
        if isinstance(item, _Atom) and _role(item.run) is None:
            shares[look] += len(_text(item))
            runs.setdefault(look, item.run)
    usual = shares.most_common(1)[0][0] if shares else None
    pieces: list[Piece] = []
    for look, group in groupby(zip(looks, items, strict=True), lambda pair: pair[0]):
        own = [item for _, item in group]
        words = [_text(item) if isinstance(item, _Atom) else item for item in own]
        if isinstance(own[0], _Atom) and look != usual:
            scope = _Scope(None, own[0].run)
            words = [Code("open", scope, "look", _role(scope.run)), *words, Code("close", scope, "look")]
        pieces += words
    return runs.get(usual), pieces


def _atoms(holder: Element) -> Iterator[_Atom]:
    for child in holder:
        is_run = local_name(child) == "r" and child.prefix == holder.prefix
        atoms = [_Atom(each, child) for each in child] if is_run else [_Atom(child, None)]
        yield from (atom for atom in atoms if local_name(atom.element) not in _PROPERTIES | _DROPPED)


def _with_fields(atoms: list[_Atom]) -> list[_Atom | Piece]:
    """Only text stays an atom. A field's start and instruction become one code, so that no word can come between."""
    items: list[_Atom | Piece] = []
    instruction: Code | None = None
    depth = 0
    for atom in atoms:
        name = local_name(atom.element)
        step = _attribute(atom.element, "fldCharType") if name == "fldChar" else ""
        if instruction is None and step == "begin":
            items.append(instruction := Code("open", [], "field"))
            depth = 0
        if instruction is not None:
            instruction.content.append(atom)
            depth += (step == "begin") - (step == "end")
            if not depth or (depth == 1 and step == "separate"):
                text = "".join(each.element.text or "" for each in instruction.content)
                instruction.role = None if _WORDED_FIELD.match(text) else "var"
                instruction.kind = "open" if depth else "sign" if _HIDDEN_FIELD.match(text) else "value"
                instruction = None
        elif atom.run is not None and name in ("t", "noBreakHyphen"):
            items.append(atom)
        elif atom.run is None and name in _CONTAINERS and _holder(atom.element) is not None:
            items += _container_pieces(atom.element)
        else:
            items.append(Code("close", [atom], "field") if step == "end" else Code(_KINDS.get(name, "sign"), [atom]))
    return items


def _container_pieces(element: Element) -> list[Piece]:
    run, pieces = _content(_holder(element))
    is_computed = local_name(element) == "fldSimple" and not _WORDED_FIELD.match(_attribute(element, "instr"))
    scope, name = _Scope(element, run), element.tag
    return [Code("open", scope, name, "var" if is_computed else None), *pieces, Code("close", scope, name)]


def _holder(container: Element) -> Element:
    return container.find("{*}sdtContent") if local_name(container) == "sdt" else container


def _text(atom: _Atom) -> str:
    return atom.element.text or "" if local_name(atom.element) == "t" else _HARD_HYPHEN


def _look(run: Element) -> str:
    settings = (each for own in run.iterfind("{*}rPr") for each in own.iterdescendants())
    seen = ((local_name(each), sorted(i for i in each.items() if not i[0].endswith("}hint"))) for each in settings)
    return str([(name, values) for name, values in seen if name not in _UNSEEN and (values or name != "rFonts")])


def _role(run: Element) -> Role | None:
    raised, style = (_attribute(run.find(f"{{*}}rPr/{{*}}{name}"), "val") for name in ("vertAlign", "rStyle"))
    if _CODE_STYLE.search(style):
        return "var"
    return "sup" if raised == "superscript" else "sub" if raised == "subscript" else None


def _attribute(element: Element | None, name: str) -> str:
    return "" if element is None else element.get(_sibling_name(element, name), "")


def _sibling_name(element: Element, name: str) -> str:
    """In the element's namespace, of which Word has two."""
    return f"{element.tag.rpartition('}')[0]}}}{name}"


def _emptied(holder: Element) -> Element:
    for child in [child for child in holder if local_name(child) not in _PROPERTIES]:
        holder.remove(child)
    return holder


def _new_run(parent: Element, model: Element | None) -> Element:
    run = etree.SubElement(parent, _sibling_name(parent, "r"))
    if model is not None:
        run.extend(map(deepcopy, model.findall("{*}rPr")))
    return run


def _add_text(run: Element, text: str) -> None:
    for part in filter(None, re.split(f"({_HARD_HYPHEN})", text)):
        if part == _HARD_HYPHEN:
            etree.SubElement(run, _sibling_name(run, "noBreakHyphen"))
        else:
            etree.SubElement(run, _sibling_name(run, "t"), {f"{XML}space": "preserve"}).text = part
