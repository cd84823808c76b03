"""How `translate` and `batch` answer: line for line as the input arrives, or a whole document."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import IO, TYPE_CHECKING

from model.config import SearchConfig
from workers.base.errors import BadInput
from workers.base.language import Language
from workers.documents.document import Document
from workers.documents.formats.html import encoded_page
from workers.textfiles.encodings import opening_text, whole_text
from workers.textfiles.lines import lines_of
from workers.textfiles.streams import Input
from workers.textfiles.windows import WINDOW_BATCHES, windows
from workers.translation.memory import Memory
from workers.translation.requests import MAX_TEXT_CHARACTERS, TextRequest
from workers.translation.results import Translation, by_line
from workers.translation.source.hard_wraps import LineGroups
from workers.translation.source.planner import Plan

if TYPE_CHECKING:
    from workers.translation.translator import Translator

# How long a pipe's line waits for the rest of its sentence.
WRAP_PATIENCE_SECONDS = 0.2


@dataclass
class Translating:
    translator: "Translator"
    options: TextRequest
    memory: Memory | None
    search: SearchConfig
    n_best: int | None
    batch_size: int
    warn: Callable[[str], None]

    def lines(self, source: Input, encoding: str | None, is_file: bool, output: IO[bytes]) -> None:
        joiner, ending = joiner_for(self.translator.source, self.options), line_ending(source, encoding)
        read = 0
        for window in grouped(lines_of(source, encoding), WINDOW_BATCHES * self.batch_size, joiner, is_file):
            self.window(window, source.name, read, ending, output)
            read += sum(map(len, window))

    def window(self, groups: Sequence[list[str]], name: str, read: int, ending: str, output: IO[bytes]) -> None:
        """Each group's lines are translated together. `read` lines of the file come before them."""
        plans, numbers = [], []
        for lines in groups:
            numbers.append(read + 1)
            read += len(lines)
            with _naming(f"{name}, line {numbers[-1]}"):
                plans.append(self._plan(replace(self.options, text="\n".join(lines), is_wrapped=len(lines) > 1)))
        for lines, number, result in zip(groups, numbers, self._results(plans), strict=True):
            for warning in result.warnings:
                self.warn(f"Line {number}: {warning}.")
            if self._wants_json:
                own = by_line(lines, result) if len(lines) > 1 else [result]
                output.writelines(f"{as_json(*each)}\n".encode() for each in zip(lines, own, strict=True))
            else:
                output.write((result.text.replace("\n", ending) + ending).encode())
        output.flush()

    def page(self, source: Input, encoding: str | None, output: IO[bytes]) -> None:
        """A tag or a sentence may run over several lines, so all of it is one request."""
        page = whole_text(source, encoding, MAX_TEXT_CHARACTERS, "HTML")
        with _naming(f"{source.name}, line 1"):
            [result] = self._results([self._plan(replace(self.options, text=page, format="html"))])
        for warning in result.warnings:
            self.warn(f"Warning: {warning}.")
        output.write(f"{as_json(page, result)}\n".encode() if self._wants_json else encoded_page(result.text, page))

    def document(self, document: Document, name: str, output: IO[bytes]) -> None:
        pending, results = zip(document.requests, document.places, strict=True), list[Translation]()
        while window := list(islice(pending, WINDOW_BATCHES * self.batch_size)):
            plans = []
            for request, place in window:
                with _naming(f"{name}, {place}"):
                    plans.append(self._plan(request))
            results += self._results(plans)
        content, warnings = document.write(results)
        for warning in warnings:
            self.warn(f"{warning[0].upper()}{warning[1:]}.")
        output.write(content)

    @property
    def _wants_json(self) -> bool:
        return bool(self.n_best or self.options.alignments)

    def _plan(self, request: TextRequest) -> Plan:
        plan = self.translator.plan(request)
        return self.memory.applied(plan) if self.memory else plan

    def _results(self, plans: Sequence[Plan]) -> list[Translation]:
        return self.translator.translate_plans(plans, self.search, self.n_best or 1, self.batch_size)


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{place}: {error}") from error


def joiner_for(language: str, options: TextRequest) -> LineGroups | None:
    # A prefix begins each line's translation, so with one the lines stay apart.
    return LineGroups(Language.of(language)) if options.split_sentences and not options.prefix else None


def line_ending(source: Input, encoding: str | None) -> str:
    return "\r\n" if opening_text(source, encoding).partition("\n")[0].endswith("\r") else "\n"


def grouped(lines: Iterable[str], size: int, groups: LineGroups | None, is_file: bool) -> Iterator[list[list[str]]]:
    """Windows of the lines that are translated together. Only a line that may go on waits for the next."""
    if groups is None:
        yield from ([[line] for line in window] for window in windows(lines, size))
        return
    try:
        for window in windows(
            lines, size, lambda: WRAP_PATIENCE_SECONDS if groups.is_waiting and not is_file else None
        ):
            yield [group for line in window for group in groups.add(line)] if window else groups.flush()
    except BadInput:
        yield groups.flush()
        raise
    yield groups.flush()


def as_json(source: str, result: Translation) -> str:
    reply = {"source": source, "translations": list(map(asdict, result.candidates)), "warnings": result.warnings}
    if result.alignments is not None:
        reply["alignments"] = list(map(asdict, result.alignments))
    return json.dumps(reply, ensure_ascii=False)
