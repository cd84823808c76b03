"""Lines as `wc -l` counts them. Python's own idea of a line also ends at a stray \\r, which shifts a corpus."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from workers.base.errors import BadInput
from workers.textfiles.encodings import decode
from workers.textfiles.limits import MAX_LINE_CHARACTERS
from workers.textfiles.streams import Input, open_input


def read_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    """Every line, blank ones too, without its terminator or byte-order mark. The file may be compressed."""
    with open_input(path) as file:
        yield from lines_of(file, encoding)


def lines_of(file: Input, encoding: str | None, declared: str | None = None) -> Iterator[str]:
    for number, line in enumerate(_split(decode(file, encoding, declared), file.name), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise BadInput(
                f"{file.name}, line {number} is over the limit of {MAX_LINE_CHARACTERS:,} characters. "
                "Put one sentence on each line."
            )
        # Files joined with `cat` keep their marks, each at the start of a line.
        yield line.lstrip("\ufeff").rstrip("\r")


def _split(pieces: Iterable[str], name: str) -> Iterator[str]:
    """Splits at \\n, or at \\r in a file with no \\n. An over-long line is yielded unfinished."""
    terminator = None
    pending = ""
    count = 0
    for piece in pieces:
        if terminator == "\r" and "\n" in piece:
            line = count + piece.count("\r", 0, piece.index("\n")) + 1
            raise BadInput(
                f"{name}, line {line} ends with \\n, and those before it with \\r. Use one kind of line end."
            )
        pending += piece
        if terminator is None and "\n" in piece:
            terminator = "\n"
        elif terminator is None and len(pending) > MAX_LINE_CHARACTERS:
            terminator = "\r"
        if terminator is not None:
            *lines, pending = pending.split(terminator)
            count += len(lines)
            yield from lines
        if len(pending) > MAX_LINE_CHARACTERS:
            yield pending
    *lines, last = pending.split(terminator or "\r")
    yield from lines
    if last.lstrip("\ufeff"):
        yield last
