"""Bytes to text. A legacy encoding is never guessed: the file or the user has to name it."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from workers.base.errors import BadInput
from workers.corpora.corpus_config import is_text_encoding, option
from workers.textfiles.streams import BYTE_ORDER_MARKS, Input, UnreadableBytes


def decode(file: Input, encoding: str | None, declared: str | None = None) -> Iterator[str]:
    """The text in pieces of any size. `declared` is the encoding that the file claims for itself."""
    encoding = _choose_encoding(file.head, encoding, declared)
    decoder = codecs.getincrementaldecoder(encoding)()
    newlines = returns = 0
    at_start = True
    try:
        for chunk in chain(file.chunks(), [b""]):
            text = decoder.decode(chunk, final=not chunk)
            if at_start and text:
                text, at_start = text.lstrip("\ufeff"), False
            newlines += text.count("\n")
            returns += 0 if newlines else text.count("\r")
            yield text
    except UnreadableBytes as error:
        raise BadInput(f"{file.name}, line {(newlines or returns) + 1}: {error.reason}") from error
    except UnicodeError as error:
        before = error.object[: error.start].decode(encoding, "ignore") if isinstance(error, UnicodeDecodeError) else ""
        line = (newlines + before.count("\n") or returns + before.count("\r")) + 1
        raise BadInput(
            f"{file.name}, line {line}: this is not {encoding.upper()} text. Save it as UTF-8, "
            f"or name its encoding, such as {option('encoding', 'cp1252')}."
        ) from error


def opening_text(file: Input, encoding: str | None) -> str:
    """The start of the file, decoded well enough to recognise its format."""
    return file.head.decode(_choose_encoding(file.head, encoding, None), "replace").lstrip("\ufeff \t\r\n")


def _choose_encoding(head: bytes, given: str | None, declared: str | None) -> str:
    if given is not None and not is_text_encoding(given):
        raise BadInput(f"{given!r} is not a known encoding. Give another, such as {option('encoding', 'cp1252')}.")
    for mark, marked in BYTE_ORDER_MARKS.items():
        # UTF-16 that begins with a NUL seems to have UTF-32's mark.
        if head.startswith(mark) and (marked != "utf-32-le" or _decoded(head[:64], marked) is not None):
            return marked
    if given and codecs.lookup(given).name == "utf-16":
        return _unmarked_utf16(head) or "utf-16-le"
    if given and not _extends_ascii(given):
        return given
    if unmarked := _unmarked_utf16(head):
        return unmarked
    # One option covers all of a job's files, and editors change an encoding without changing its declaration.
    named = given or declared
    return named if named and _extends_ascii(named) and not _is_evidently_utf8(head) else "utf-8"


def _extends_ascii(encoding: str) -> bool:
    return is_text_encoding(encoding) and "<a".encode(encoding) == b"<a"


def _unmarked_utf16(head: bytes) -> str | None:
    """UTF-16 without a mark is often valid UTF-8 too, and would be read as text full of NULs."""
    for encoding, high, low in (("utf-16-le", head[1::2], head[::2]), ("utf-16-be", head[::2], head[1::2])):
        zeros = high.count(0)
        if zeros < 2 or low.count(0) * 4 > zeros:
            continue
        is_latin = zeros > 0.6 * len(high)
        # The high bytes of Greek, Cyrillic, Hebrew and Arabic are control codes.
        if is_latin or len(re.findall(rb"[\x01-\x09\x0b\x0e]", high)) + zeros > 0.8 * len(high):
            return encoding
    return None


def _is_evidently_utf8(head: bytes) -> bool:
    return not (_decoded(head, "utf-8") or "").isascii()


def _decoded(head: bytes, encoding: str) -> str | None:
    """None if these bytes are not the start of a text in this encoding."""
    try:
        return codecs.getincrementaldecoder(encoding)().decode(head)
    except UnicodeDecodeError:
        return None
