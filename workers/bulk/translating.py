"""How `translate` and `batch` answer: line for line as the input arrives, or a whole document."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import accumulate
from typing import IO, TYPE_CHECKING

from model.config import SearchConfig
from workers.base.errors import BadInput
from workers.base.language import Language
from workers.documents.document import Document
from workers.documents.formats.html import encoded_page
from workers.textfiles.encodings import opening_text, whole_text
from workers.textfiles.lines import lines_of
from workers.textfiles.streams import Input
from workers.textfiles.windows import WINDOW_BATCHES, growing_windows, windows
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

    def lines(
        self,
        source: Input,
        encoding: str | None,
        is_file: bool,
        output: IO[bytes],
        progress: Callable[[int], object] | None = None,
    ) -> None:
        joiner, ending = joiner_for(self.translator.source, self.options), line_ending(source, encoding)
        unanswered: deque[tuple[list[list[str]], int]] = deque()

        def planned() -> Iterator[list[Plan]]:
            read = 0
            for groups in grouped(lines_of(source, encoding), WINDOW_BATCHES * self.batch_size, joiner, is_file):
                unanswered.append((groups, read))
                yield self._plans(groups, source.name, read)
                read += sum(map(len, groups))

        # A pipe's next line may come only once the last has been answered.
        for results in self._overlapped(planned()) if is_file else map(self._results, planned()):
            groups, read = unanswered.popleft()
            self._write(groups, read, results, ending, output)
            if progress:
                progress(sum(map(len, groups)))

    def window(self, groups: Sequence[list[str]], name: str, read: int, ending: str, output: IO[bytes]) -> None:
        """Each group's lines are translated together. `read` lines of the file come before them."""
        self._write(groups, read, self._results(self._plans(groups, name, read)), ending, output)

    def _plans(self, groups: Sequence[list[str]], name: str, read: int) -> list[Plan]:
        plans = []
        for lines, number in zip(groups, _first_lines(groups, read), strict=True):
            with _naming(f"{name}, line {number}"):
                plans.append(self._plan(replace(self.options, text="\n".join(lines), is_wrapped=len(lines) > 1)))
        return plans

    def _write(
        self, groups: Sequence[list[str]], read: int, results: list[Translation], ending: str, output: IO[bytes]
    ) -> None:
        for lines, number, result in zip(groups, _first_lines(groups, read), results, strict=True):
            for warning in result.warnings:
                self.warn(f"Line {number}: {warning}.")
            if self._wants_json:
                own = by_line(lines, result) if len(lines) > 1 else [result]
                output.writelines(f"{as_json(*each)}\n".encode() for each in zip(lines, own, strict=True))
            else:
                output.write((result.text.replace("\n", ending) + ending).encode())
        output.flush()

    def page(self, page: str, name: str, output: IO[bytes]) -> None:
        """A tag or a sentence may run over several lines, so all of it is one request."""
        with _naming(f"{name}, line 1"):
            [result] = self._results([self._plan(replace(self.options, text=page, format="html"))])
        for warning in result.warnings:
            self.warn(f"Warning: {warning}.")
        output.write(f"{as_json(page, result)}\n".encode() if self._wants_json else encoded_page(result.text, page))

    def document(
        self, document: Document, name: str, output: IO[bytes], progress: Callable[[int], object] = lambda texts: None
    ) -> None:
        write_document(document, self.texts(document.requests, document.places, name, progress), output, self.warn)

    def texts(
        self,
        requests: Sequence[TextRequest],
        places: Sequence[str],
        name: str,
        progress: Callable[[int], object] = lambda texts: None,
    ) -> list[Translation]:
        def plan(request: TextRequest, place: str) -> Plan:
            with _naming(f"{name}, {place}"):
                return self._plan(request)

        plans, results = map(plan, requests, places), list[Translation]()
        for window in self._overlapped(growing_windows(plans, WINDOW_BATCHES * self.batch_size, self.batch_size)):
            results += window
            progress(len(window))
        return results

    @property
    def _wants_json(self) -> bool:
        return bool(self.n_best or self.options.alignments)

    def _plan(self, request: TextRequest) -> Plan:
        plan = self.translator.plan(request)
        return self.memory.applied(plan) if self.memory else plan

    def _results(self, plans: Sequence[Plan]) -> list[Translation]:
        return self.translator.translate_plans(plans, self.search, self.n_best or 1, self.batch_size)

    def _overlapped(self, windows: Iterable[list[Plan]]) -> Iterator[list[Translation]]:
        return self.translator.translate_windows(windows, self.search, self.n_best or 1, self.batch_size)


def page_of(source: Input, encoding: str | None) -> str:
    return whole_text(source, encoding, MAX_TEXT_CHARACTERS, "HTML")


def write_document(
    document: Document, results: Sequence[Translation], output: IO[bytes], warn: Callable[[str], None]
) -> None:
    content, warnings = document.write(results)
    for warning in warnings:
        warn(f"{warning[0].upper()}{warning[1:]}.")
    output.write(content)


def _first_lines(groups: Sequence[list[str]], read: int) -> list[int]:
    return list(accumulate(map(len, groups), initial=read + 1))[:-1]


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

    def patience() -> float | None:
        return WRAP_PATIENCE_SECONDS if groups and groups.is_waiting else None

    arriving = growing_windows(lines, size) if is_file else windows(lines, size, patience)
    if groups is None:
        yield from ([[line] for line in window] for window in arriving)
        return
    try:
        for window in arriving:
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
