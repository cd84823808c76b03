"""Cuts a file into shards, answers each as `translate` would, and joins the answers.

One reader decides for the whole file which lines belong together, so no paragraph is cut at a shard's edge.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from io import BytesIO
from itertools import chain
from typing import IO, Any

from workers.base.locations import Location
from workers.bulk.file_options import FileOptions
from workers.bulk.pinned import PinnedModel, open_pinned
from workers.bulk.shards import Backlog, in_shards
from workers.bulk.translating import Translating, grouped, joiner_for, line_ending, page_of, write_document
from workers.documents.document import Document, content_of
from workers.documents.kinds import refuse_binary
from workers.textfiles.lines import lines_of
from workers.textfiles.streams import Input
from workers.translation.glossary_file import read_glossary
from workers.translation.memory import Memory
from workers.translation.requests import TextRequest
from workers.translation.results import Candidate, Translation

# An output may be in a page's own encoding, and JSON holds only text.
_ANY_BYTES = ("utf-8", "surrogateescape")
_REQUEST_FIELDS = [field.name for field in fields(TextRequest) if field.name != "glossary"]
_WINDOW_LINES = 1000


@dataclass(frozen=True)
class CutFile:
    name: str
    options: FileOptions
    shards: list[str]
    # A document is written from its source, which the user may have changed by then.
    copy: Location | None = None

    def join(self, backlog: Backlog, output: IO[bytes], warn: Callable[[str], None]) -> None:
        texts, notices = [], set()
        for result in map(backlog.result, self.shards):
            if result["notice"] and result["notice"] not in notices:  # nodes may differ
                notices.add(result["notice"])
                warn(result["notice"])
            texts += result["texts"]
            output.write(result["output"].encode(*_ANY_BYTES))
            for warning in result["warnings"]:
                warn(warning)
        if self.copy:
            found = [Translation([Candidate(text, 0.0, 0.0)], warnings) for text, warnings in texts]
            write_document(_document(self.copy.read_bytes(), self.name, self.options), found, output, warn)


def cut(file: Input, options: FileOptions, backlog: Backlog, copies: Location) -> CutFile:
    if (kind := options.format_of(file.name)) not in ("text", "html"):
        content = content_of(file)
        shards = list(_cut_document(_document(content, file.name, options), file.name, backlog))
        (copy := copies / hashlib.sha256(content).hexdigest()).write_bytes(content)
        return CutFile(file.name, options, shards, copy)
    refuse_binary(file.name, file.head, options.encoding)
    if kind == "html":
        page = page_of(file, options.encoding)
        return CutFile(file.name, options, [backlog.add({"name": file.name, "page": page}, 1, len(page))])
    return CutFile(file.name, options, list(_cut_lines(file, options, backlog)))


def _cut_lines(file: Input, options: FileOptions, backlog: Backlog) -> Iterator[str]:
    joiner, ending = joiner_for(options.direction.source, options.request), line_ending(file, options.encoding)
    windows, read = grouped(lines_of(file, options.encoding), _WINDOW_LINES, joiner, is_file=True), 0
    for groups in in_shards(chain.from_iterable(windows), _characters):
        shard, lines = {"name": file.name, "read": read, "ending": ending, "groups": groups}, sum(map(len, groups))
        yield backlog.add(shard, lines, sum(map(_characters, groups)))
        read += lines


def _characters(lines: list[str]) -> int:
    return sum(map(len, lines)) + len(lines)


def _cut_document(document: Document, name: str, backlog: Backlog) -> Iterator[str]:
    for texts in in_shards(zip(document.requests, document.places, strict=True), lambda each: len(each[0].text)):
        requests = [{field: getattr(request, field) for field in _REQUEST_FIELDS} for request, _ in texts]
        shard = {"name": name, "requests": requests, "places": [place for _, place in texts]}
        yield backlog.add(shard, len(texts), sum(len(request.text) for request, _ in texts))


def _document(content: bytes, name: str, options: FileOptions) -> Document:
    """Without the glossary, which each engine has for itself."""
    kind, encoding, split = options.format_of(name), options.encoding, options.split_sentences
    return Document(content, name, *options.direction, format=kind, encoding=encoding, split_sentences=split)


@dataclass(frozen=True)
class FileAnswer:
    """Runs in an engine, and loads the model with its first shard."""

    models: Sequence[PinnedModel]
    storage: Location
    device: str
    options: FileOptions
    glossary: Location | None
    memory: Location | None

    @cached_property
    def _translating(self) -> Translating:
        from workers.translation.translator import Translator

        options = self.options
        terms = read_glossary(self.glossary.cached(), *options.languages) if self.glossary else {}
        matches = Memory.read(self.memory.cached(), *options.languages) if self.memory else None
        translator = open_pinned(self.models, self.storage, self.device, options.engine).towards(*options.languages)
        assert isinstance(translator, Translator)
        request = replace(options.request, glossary=terms)
        return Translating(translator, request, matches, options.search, options.n_best, options.batch_size, print)

    def __call__(self, shard: dict[str, Any]) -> Any:
        output, warnings, texts = BytesIO(), list[str](), []
        translating = replace(self._translating, warn=warnings.append)
        if "requests" in shard:
            requests = [TextRequest(**each, glossary=translating.options.glossary) for each in shard["requests"]]
            texts = [[each.text, each.warnings] for each in translating.texts(requests, shard["places"], shard["name"])]
        elif "page" in shard:
            translating.page(shard["page"], shard["name"], output)
        else:
            translating.window(shard["groups"], shard["name"], shard["read"], shard["ending"], output)
        written = output.getvalue().decode(*_ANY_BYTES)
        return {"output": written, "texts": texts, "warnings": warnings, "notice": translating.translator.notice}
