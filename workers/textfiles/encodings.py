"""Bytes to text. chardet recognises Unicode. A legacy encoding is never guessed: the file or the user has to name it.

charset-normalizer takes some legacy text for UTF-16, and webencodings knows neither UTF-32 nor unmarked UTF-16.
"""

import codecs
from collections.abc import Iterator
from itertools import chain

from workers.base.errors import BadInput, OptionNeeded
from workers.textfiles.streams import Input, UnreadableBytes

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# chardet is at least this sure of what a mark or the structure of the bytes shows. Anything less is statistics.
_CERTAIN = 0.8
_SWAPPED_NEWLINE = "\u0a00"  # no character has this code
_EXAMPLE = "--encoding cp1252 (data.encoding in a job)"


def decode(file: Input, encoding: str | None, declared: str | None = None) -> Iterator[str]:
    """The text in pieces of any size. `declared` is the encoding that the file claims for itself."""
    encoding = _encoding_of(file, encoding or (declared if declared and is_text_encoding(declared) else None))
    decoder = codecs.getincrementaldecoder(encoding)()
    newlines = returns = 0
    at_start = True
    try:
        for chunk in chain(file.chunks(), [b""]):
            text = decoder.decode(chunk, final=not chunk)
            if at_start and text:
                text, at_start = text.lstrip("\ufeff"), False
                # What is left of a short UTF-16 text that was taken for UTF-8, or for the other byte order.
                if 3 * text.count("\0") > len(text) or (encoding.startswith("utf-16-") and _SWAPPED_NEWLINE in text):
                    raise UnicodeError
            newlines += text.count("\n")
            returns += 0 if newlines else text.count("\r")
            yield text
    except UnreadableBytes as error:
        raise BadInput(f"{file.name}, line {(newlines or returns) + 1}: {error.reason}") from error
    except UnicodeError as error:
        before = (
            error.object[: error.start].decode(error.encoding, "ignore")
            if isinstance(error, UnicodeDecodeError)
            else ""
        )
        line = (newlines + before.count("\n") or returns + before.count("\r")) + 1
        raise OptionNeeded(
            f"{file.name}, line {line}: this is not {encoding.upper()} text.",
            f"Save it as UTF-8, or name its encoding, such as {_EXAMPLE}.",
        ) from error


def whole_text(file: Input, encoding: str | None, limit: int, kind: str, declared: str | None = None) -> str:
    """For markup that cannot be streamed."""
    text = ""
    for piece in decode(file, encoding, declared):
        text += piece
        if len(text) > limit:
            raise BadInput(f"{file.name} is over the limit of {limit:,} characters for {kind}. Split it.")
    return text


def opening_text(file: Input, encoding: str | None) -> str:
    """The start of the file, decoded well enough to recognise its format."""
    return file.head.decode(_encoding_of(file, encoding), "replace").lstrip("\ufeff \t\r\n")


def is_text_encoding(name: str) -> bool:
    try:
        "a".encode(name).decode(name, "replace")
    except (LookupError, ValueError):
        return False
    return True


def _encoding_of(file: Input, named: str | None) -> str:
    """Unicode goes before `named`: one option covers all of a job's files, and editors leave declarations stale."""
    import chardet

    if named is not None and not is_text_encoding(named):
        raise BadInput(f"{named!r} is not a known encoding. Give another, such as {_EXAMPLE}.")
    found = chardet.detect(
        file.head, include_encodings=("ascii", *_UNICODE), no_match_encoding=None, compat_names=False
    )
    if found["encoding"] in _UNICODE and found["confidence"] >= _CERTAIN:
        return str(found["encoding"])
    # Damaged Unicode must be refused, and a legacy encoding would accept it.
    return named if named and not file.head.startswith((codecs.BOM_UTF8, codecs.BOM_LE, codecs.BOM_BE)) else "utf-8"
