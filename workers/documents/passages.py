"""How a format has its text translated."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from workers.base.errors import BadInput
from workers.documents.pieces import AsHtml, Code, Piece, merged, tag_code, words_in
from workers.translation.requests import TextRequest

# Plain text may have a few inline tags. These show that a string is HTML.
_HTML = re.compile(r"&(?:#\d+|#x[\da-fA-F]+|[a-z]{2,8});|</(?:p|li|div|h[1-6]|td|code|kbd|pre)>|<img\s")
_MARKUP = re.compile(
    r"</[\w.:-]++>|<[a-zA-Z][\w.:-]*+(?:\s++[\w:-]++=[^<>]*+|\s*+/)?>|<\d{1,3}/?>|&(?:#x?[\da-fA-F]++|[a-z]{2,8});"
)
_SPACE = re.compile(r"[ \t\r\n]++")


class _Literal(NamedTuple):
    """The content of a code that stands for a part of the text."""

    text: str


@dataclass
class Passages:
    """In each method, `place` says where the text is, and `count` which number its plural form is for."""

    file_name: str
    answer: Callable[[TextRequest, str], str]

    def text(self, text: str, place: str) -> str:
        return self._ask(text, place)

    def html(self, page: str, place: str) -> str:
        return self._ask(page, place, format="html")

    def string(self, text: str, place: str, count: str = "") -> str:
        """An interface string, which may be HTML."""
        return self._ask(text, place, format="html" if _HTML.search(text) else "text", count=count)

    def message(self, pieces: list[Piece], place: str, count: str = "") -> list[Piece]:
        """An interface string that may have codes. Like `marked`, it returns `pieces` itself if nothing changes."""
        if all(isinstance(piece, str) for piece in pieces):
            translation = self.string(text := words_in(pieces), place, count)
            return pieces if translation == text else [translation]
        coded = _split(_split(pieces, _MARKUP, _markup_code), _SPACE, _line_end_code)
        result = self.marked(coded, place, count)
        return pieces if result is coded else result

    def marked(self, pieces: list[Piece], place: str, count: str = "") -> list[Piece]:
        """A line end in the words is a wrap: the sentence goes on, and its translation is dealt back to the lines."""
        if not _has_words(words_in(pieces)):
            return pieces
        page = AsHtml(_split(merged(pieces), _SPACE, _gap_code))
        translation = self._ask(page.text, place, format="html", is_wrapped="\n" in page.text, count=count)
        return pieces if translation == page.text else merged(map(_without_literal, page.read(translation)))

    def _ask(self, text: str, place: str, **options: Any) -> str:
        if not _has_words(text):
            return text
        try:
            return self.answer(TextRequest(text, **options), place)
        except BadInput as error:
            raise BadInput(f"{self.file_name}, {place}: {error}") from error


def _has_words(text: str) -> bool:
    return any(map(str.isalpha, text))


def _split(
    pieces: list[Piece], pattern: re.Pattern[str], code_for: Callable[[re.Match[str]], Code | None]
) -> list[Piece]:
    def parts(text: str) -> Iterator[Piece]:
        at = 0
        for match in pattern.finditer(text):
            if code := code_for(match):
                yield from (text[at : match.start()], code)
                at = match.end()
        yield text[at:]

    return merged(part for piece in pieces for part in (parts(piece) if isinstance(piece, str) else [piece]))


def _markup_code(markup: re.Match[str]) -> Code:
    return tag_code(markup[0], _Literal(markup[0]))


def _line_end_code(space: re.Match[str]) -> Code | None:
    """In a message, a line ends on purpose, unless the next begins in lower case."""
    goes_on = space.string[space.end() : space.end() + 1].islower()
    return Code("break", _Literal(space[0])) if "\n" in space[0] and not goes_on else None


def _gap_code(space: re.Match[str]) -> Code | None:
    """White space that lays text out, which HTML would reduce to one space."""
    line_ends = space[0].count("\n")
    is_layout = line_ends > 1 or (not line_ends and ("\t" in space[0] or len(space[0]) > 2))
    return Code("break", _Literal(space[0])) if is_layout else None


def _without_literal(piece: Piece) -> Piece:
    return piece.content.text if isinstance(piece, Code) and isinstance(piece.content, _Literal) else piece
