"""Word files. The paragraphs of the parts that hold text are translated, and every other part is copied.

python-docx reaches neither footnotes nor text boxes.
"""

import shutil
import zlib
from collections.abc import Iterator
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from lxml import etree

from workers.base.errors import BadInput
from workers.base.pair import excerpt
from workers.documents.formats.docx_runs import paragraph_pieces, write_paragraph
from workers.documents.limits import MAX_PARTS, MAX_UNPACKED_BYTES, MAX_XML_BYTES
from workers.documents.passages import Passages
from workers.documents.source_file import SourceFile
from workers.documents.xml_tree import Element, parse

_TYPES = "[Content_Types].xml"
_WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml."
_TEXT_TYPES = [
    f"{_WORD}{part}+xml" for part in ("document.main", "header", "footer", "footnotes", "endnotes", "comments")
]


def translated(file: SourceFile, passages: Passages) -> bytes:
    if file.content.startswith(b"\xd0\xcf\x11\xe0"):
        raise BadInput(f"{file.name} has a password, or is an old Word file. Save it as .docx without a password.")
    try:
        with ZipFile(BytesIO(file.content)) as package:
            parts = dict(_translated_parts(package, file.name, passages))
            return _repacked(package, parts)
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError) as error:
        raise BadInput(f"{file.name} is damaged, or is no Word file ({error}). Save it again as .docx.") from error


def _translated_parts(package: ZipFile, name: str, passages: Passages) -> Iterator[tuple[str, bytes]]:
    for part in _text_parts(package, name):
        root, is_changed = _root(package, part, name), False
        for number, paragraph in enumerate(list(root.iter(f"{{{etree.QName(root).namespace}}}p")), 1):
            pieces = paragraph_pieces(paragraph)
            translation = passages.marked(pieces, f"paragraph {number} of {excerpt(part.filename, 60)}")
            if translation is not pieces:
                write_paragraph(paragraph, translation)
                is_changed = True
        if is_changed:
            yield part.filename, etree.tostring(root.getroottree(), encoding="UTF-8", standalone=True)


def _text_parts(package: ZipFile, name: str) -> list[ZipInfo]:
    """zipfile unpacks no more than the size that a part declares, so the limits hold before anything is read."""
    parts = package.infolist()
    if len(parts) > MAX_PARTS or sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
        raise BadInput(f"{name} is over the limit of {MAX_PARTS:,} parts, or {MAX_UNPACKED_BYTES:,} bytes unpacked.")
    if any(part.flag_bits & 1 or part.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for part in parts):
        raise BadZipFile("a part is encrypted, or packed in a way that Word does not read")
    by_name = {part.filename.lower(): part for part in parts}
    if _TYPES.lower() not in by_name:
        raise BadZipFile(f"it has no {_TYPES}")
    _check_size([by_name[_TYPES.lower()]], name)
    entries = list(_root(package, by_name[_TYPES.lower()], name).iter("{*}Override", "{*}Default"))
    # Some libraries give the main part its type through the suffix.
    types = {
        entry.get("PartName", "/word/document.xml").lower(): entry.get("ContentType")
        for entry in entries
        if entry.get("ContentType") in _TEXT_TYPES
    }
    found = [(kind, by_name[path[1:]]) for path, kind in types.items() if path[1:] in by_name]
    if _TEXT_TYPES[0] not in dict(found):
        raise BadZipFile("it has no main document")
    _check_size(texts := [part for _, part in sorted(found, key=lambda each: _TEXT_TYPES.index(each[0]))], name)
    return texts


def _check_size(parts: list[ZipInfo], name: str) -> None:
    if sum(part.file_size for part in parts) > MAX_XML_BYTES:
        raise BadInput(f"The text of {name} is over the limit of {MAX_XML_BYTES:,} bytes of XML. Split the document.")


def _root(package: ZipFile, part: ZipInfo, name: str) -> Element:
    with package.open(part) as stream:
        return parse(stream.read(part.file_size), f"{name}, {excerpt(part.filename, 60)}")


def _repacked(package: ZipFile, replaced: dict[str, bytes]) -> bytes:
    with ZipFile(packed := BytesIO(), "w") as output:
        for part in package.infolist():
            copy = ZipInfo(part.filename, part.date_time)
            copy.compress_type = part.compress_type
            content = BytesIO(replaced[part.filename]) if part.filename in replaced else package.open(part)
            with content, output.open(copy, "w") as stream:
                shutil.copyfileobj(content, stream)
    return packed.getvalue()
