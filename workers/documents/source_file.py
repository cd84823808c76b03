"""What a format is given: a file's bytes or text, and the direction."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO

from workers.base.errors import BadInput
from workers.base.language import Language
from workers.base.pair import excerpt
from workers.documents.kinds import refuse_binary
from workers.documents.limits import MAX_CHARACTERS
from workers.textfiles.encodings import whole_text
from workers.textfiles.limits import MAX_NESTING
from workers.textfiles.streams import Input

_LINE_END = re.compile(r"\r{1,2}\n|\r|\n")
# An XML declaration, or a PO header.
_DECLARED = re.compile(
    rb"""\A\s*<\?xml[^>]*?encoding\s*=\s*["']([\w.:-]+)|msgid ""\s++msgstr (?:".*+\s++){0,50}?".*?charset=([\w.:-]+)"""
)


@dataclass(frozen=True)
class SourceFile:
    name: str
    content: bytes
    source: Language
    target: Language
    encoding: str | None

    @cached_property
    def exact_text(self) -> str:
        file = Input(BytesIO(self.content), self.name, is_regular_file=True)
        refuse_binary(self.name, file.head, self.encoding)
        found = _DECLARED.search(file.head)
        declared = (found[1] or found[2]).decode() if found else None
        return whole_text(file, self.encoding, MAX_CHARACTERS, "a document", declared)

    @cached_property
    def text(self) -> str:
        """With \\n for each line end."""
        return _LINE_END.sub("\n", self.exact_text)

    def encoded(self, text: str) -> bytes:
        """In UTF-8, with the file's own line ends."""
        first = _LINE_END.search(self.exact_text)
        return text.replace("\n", first[0][-2:] if first else "\n").encode()

    def line_at(self, offset: int) -> str:
        return f"line {bisect_left(self._line_ends, offset) + 1}"

    def fault(self, place: str, reason: str) -> BadInput:
        return BadInput(f"{self.name}, {place}: {reason}")

    def too_deep(self, place: str) -> BadInput:
        return self.fault(place, f"this is nested beyond the limit of {MAX_NESTING} levels. Flatten it.")

    def check_language(self, place: str, tag: str | None, wanted: Language) -> None:
        """Of a file that names its languages."""
        if tag and not is_language(tag, wanted):
            direction = f"{self.source.tag} to {self.target.tag}"
            raise self.fault(
                place, f"it is '{excerpt(tag, 40)}', and the model translates {direction}. Change one of them."
            )

    @cached_property
    def _line_ends(self) -> list[int]:
        return [match.start() for match in re.finditer("\n", self.text)]


def is_language(tag: str, language: Language) -> bool:
    """Or a variety of it in the same script."""
    named = Language.of(tag)
    return (named.code, named.script) == (language.code, language.script)
