"""A document's way through a translator: its requests first, and its bytes once they are answered."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import NamedTuple

from workers.base.errors import BadInput
from workers.base.language import Language
from workers.documents.kinds import Format, format_of, unknown_kind
from workers.documents.limits import MAX_FILE_BYTES
from workers.documents.passages import Passages
from workers.documents.source_file import SourceFile
from workers.text.glossary import Glossary
from workers.text.string_checks import is_blank
from workers.textfiles.streams import Input
from workers.translation.requests import TextRequest
from workers.translation.results import Translation

EMPTY_WARNING = "the model wrote nothing, so the source was kept"

_MODULES = {"json": "json_locale", "yaml": "yaml_locale", "srt": "subtitles", "vtt": "subtitles"}
# XML cannot hold these, and no other format has a use for them.
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Output(NamedTuple):
    content: bytes
    warnings: list[str]  # each begins with its place, such as "line 12: "


class Document:
    """Raises `BadInput` for a file that cannot be translated. `write` changes nothing, so any thread may call it."""

    def __init__(
        self,
        content: bytes,
        name: str,
        source: str,
        target: str,
        *,
        format: Format | None = None,
        encoding: str | None = None,
        glossary: Mapping[str, str] | None = None,
        split_sentences: bool = True,
        check_length: Callable[[int], None] = lambda _: None,
    ) -> None:
        """`check_length` is given the characters to translate so far, and may stop the reading with `BadInput`."""
        if not (format := format or format_of(name)):
            raise unknown_kind(name)
        _check_size(len(content), name)
        self.format: Format = format
        self._file = SourceFile(name, content, Language.of(source), Language.of(target), encoding)
        self._places: dict[TextRequest, str] = {}
        length = 0

        def note(request: TextRequest, place: str) -> str:
            nonlocal length
            if request not in self._places:
                self._places[request] = place
                check_length(length := length + len(request.text))
            return request.text

        self._rewritten(note)
        terms = Glossary.of(glossary or {})
        # A text that the document repeats is asked for once.
        self.requests = [replace(each, glossary=terms, split_sentences=split_sentences) for each in self._places]

    @property
    def places(self) -> list[str]:
        """Where each request's text first stands, such as "line 12"."""
        return list(self._places.values())

    def write(self, results: Sequence[Translation]) -> Output:
        """From the result of each request, in their order."""
        answers, warnings = {}, list[str]()
        for (request, place), result in zip(self._places.items(), results, strict=True):
            text = _without_new_controls(result.text, request.text)
            answers[request] = request.text if is_blank(text) else text
            warnings += [f"{place}: {each}" for each in ([EMPTY_WARNING] if is_blank(text) else result.warnings)]
        return Output(self._rewritten(lambda request, _: answers[request]), warnings)

    def _rewritten(self, answer: Callable[[TextRequest, str], str]) -> bytes:
        module = import_module(f"workers.documents.formats.{_MODULES.get(self.format, self.format)}")
        content: bytes = module.translated(self._file, Passages(self._file.name, answer))
        return content


def content_of(file: Input) -> bytes:
    """Reads no further than the limit."""
    content = bytearray()
    for chunk in file.chunks():
        content += chunk
        _check_size(len(content), file.name)
    return bytes(content)


def _check_size(size: int, name: str) -> None:
    if size > MAX_FILE_BYTES:
        raise BadInput(f"{name} is over the limit of {MAX_FILE_BYTES:,} bytes for a document. Split it.")


def _without_new_controls(translation: str, source: str) -> str:
    known = set(_CONTROL.findall(source))
    return _CONTROL.sub(lambda control: control[0] if control[0] in known else "", translation)
