"""XML as a tree, whose mixed content is read into pieces and written from them. No entity is loaded or expanded."""

import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any, NamedTuple

from lxml import etree

from workers.base.errors import BadInput
from workers.documents.pieces import Code, Piece, merged
from workers.documents.source_file import SourceFile
from workers.textfiles.limits import MAX_NESTING

Element = Any  # lxml has no types of its own
XML = "{http://www.w3.org/XML/1998/namespace}"

_DECLARATION = re.compile(r"<\?xml\s[^>]*>")
_ENCODING = re.compile(r"""(encoding\s*=\s*["'])(?!(?i:utf-8))[^"']*""")
_TOO_DEEP = etree.XPath("/*" * (MAX_NESTING + 1))


class Container(NamedTuple):
    """The content of the two codes around an element's words."""

    element: Element


def parse(content: bytes, name: str, encoding: str | None = None, blank_lines: int = 0) -> Element:
    parser = etree.XMLParser(encoding=encoding, resolve_entities=False, no_network=True, strip_cdata=False)
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        reason = re.sub(r",? (?:use|try) XML_PARSE_HUGE.*|, line \d+, column \d+$", "", error.msg, flags=re.DOTALL)
        raise BadInput(
            f"{name}, line {error.lineno + blank_lines} is not well-formed XML: {reason}. Mend it, or export it again."
        ) from error
    if deep := _TOO_DEEP(root):
        raise BadInput(
            f"{name}, line {deep[0].sourceline}: elements are nested beyond the limit of {MAX_NESTING} levels."
        )
    return root


def root_of(file: SourceFile) -> Element:
    # Templates often leave blank lines above the declaration, where XML allows nothing.
    text = file.text.lstrip()
    return parse(text.encode(), file.name, "utf-8", file.text.count("\n", 0, len(file.text) - len(text)))


def serialized(root: Element, file: SourceFile) -> bytes:
    tree, declaration = root.getroottree(), _DECLARATION.match(file.text.lstrip())
    # lxml would put the comments around the root on one line with it.
    nodes = (
        [tree] if tree.docinfo.doctype else [*[*root.itersiblings(preceding=True)][::-1], root, *root.itersiblings()]
    )
    lines = [_ENCODING.sub(r"\1UTF-8", declaration[0])] if declaration else []
    lines += [etree.tostring(node, encoding="unicode") for node in nodes]
    return file.encoded("\n".join(lines) + file.text[len(file.text.rstrip()) :])


def local_name(element: Element) -> str:
    """Empty for a comment or an entity."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def container(element: Element, is_kept: bool = False) -> Code:
    return Code("open", Container(element), element.tag, "var" if is_kept else None)


def pieces_of(element: Element, code_for: Callable[[Element], Code]) -> list[Piece]:
    """`code_for` gives a `container`, or a code whose content is the element."""

    def content(parent: Element) -> Iterator[Piece]:
        yield parent.text or ""
        for child in parent:
            code = (
                code_for(child) if local_name(child) else Code("value" if child.tag is etree.Entity else "sign", child)
            )
            yield code
            if isinstance(code.content, Container):
                yield from content(child)
                yield Code("close", code.content, code.name)
            yield child.tail or ""

    return merged(content(element))


def fill(element: Element, pieces: list[Piece]) -> None:
    """In place of what it holds."""
    element.text, element[:] = None, []
    parent, last = element, None
    for piece in merged(pieces):
        if isinstance(piece, str):
            if last is None:
                parent.text = piece
            else:
                last.tail = piece
        elif not isinstance(piece.content, Container):
            parent.append(last := deepcopy(piece.content))
            last.tail = None
        elif piece.kind == "open":
            model = piece.content.element
            parent, last = etree.SubElement(parent, model.tag, model.attrib, model.nsmap), None
        else:
            parent, last = parent.getparent(), parent
