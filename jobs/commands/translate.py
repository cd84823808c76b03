"""`transduce translate`"""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from jobs.commands.shared.model_argument import locate, open_translator, search_for
from jobs.commands.shared.options import Alpha, BatchSize, Beam, Device, Engine, Model, Source, Target
from jobs.files.line_input import WINDOW_BATCHES, is_regular, opened, windows
from jobs.terminal.console import say
from workers.base.errors import BadInput
from workers.engines.length_batches import BATCH_SIZE
from workers.translation.results import Translation, by_line

if TYPE_CHECKING:
    from workers.translation.source.hard_wraps import LineGroups

# How long a pipe's line waits for the rest of its sentence.
WRAP_PATIENCE_SECONDS = 0.2
META_CHARSET = re.compile(r"""<meta\s[^>]*charset\s*=\s*["']?([\w-]+)""", re.IGNORECASE)


def translate(
    model: Model,
    file: Annotated[Path | None, typer.Argument(help="The text to read. Default: standard input.")] = None,
    source: Source = None,
    target: Target = None,
    engine: Engine = "auto",
    device: Device = "auto",
    beam: Beam = None,
    alpha: Alpha = None,
    batch_size: BatchSize = BATCH_SIZE,
    n_best: Annotated[int | None, typer.Option(min=1, help="Print a JSON line with this many translations.")] = None,
    format: Annotated[
        Literal["text", "html"], typer.Option(help="The input's format. HTML is read to its end first.")
    ] = "text",
    glossary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Terms and their translations: two columns, or a JSON object.")
    ] = None,
    prefix: Annotated[str, typer.Option(help="How each line's translation begins.")] = "",
    alignments: Annotated[bool, typer.Option("--alignments", help="Print a JSON line with word alignments.")] = False,
    split_sentences: Annotated[
        bool, typer.Option(help="Translate by sentence, or give the model each line whole.")
    ] = True,
    encoding: Annotated[str | None, typer.Option(help="The input's encoding, if it is not Unicode.")] = None,
) -> None:
    """Translate a file: one line out for each line in. Needs no cluster."""
    from workers.base.language import Language
    from workers.textfiles.encodings import opening_text, whole_text
    from workers.textfiles.lines import lines_of
    from workers.translation.glossary_file import read_glossary
    from workers.translation.requests import MAX_TEXT_CHARACTERS, TextRequest
    from workers.translation.source.hard_wraps import LineGroups

    located = locate(model)
    direction = located.direction(source, target)
    terms = read_glossary(glossary, *direction) if glossary else {}
    options = TextRequest("", format, prefix, terms, alignments, split_sentences)
    translator = open_translator(located.folder, device, engine).towards(*direction)
    search = search_for(translator, beam, alpha, n_best)
    with opened(file) as stream:
        if format == "html":
            # A tag or a sentence may run over several lines.
            batches, ending = iter([[[whole_text(stream, encoding, MAX_TEXT_CHARACTERS, "HTML")]]]), ""
        else:
            # A prefix begins each line's translation, so with one the lines stay apart.
            groups = LineGroups(Language.of(translator.source)) if split_sentences and not prefix else None
            batches = grouped(lines_of(stream, encoding), WINDOW_BATCHES * batch_size, groups, is_regular(file))
            ending = "\r\n" if opening_text(stream, encoding).partition("\n")[0].endswith("\r") else "\n"
        read = 0
        for batch in batches:
            plans, numbers = [], []
            for lines in batch:
                numbers.append(read + 1)
                read += len(lines)
                try:
                    plans.append(translator.plan(replace(options, text="\n".join(lines), is_wrapped=len(lines) > 1)))
                except BadInput as error:
                    raise BadInput(f"{stream.name}, line {numbers[-1]}: {error}") from error
            results = translator.translate_plans(plans, search, n_best or 1, batch_size)
            for lines, number, result in zip(batch, numbers, results, strict=True):
                for warning in result.warnings:
                    say(f"{'Warning' if format == 'html' else f'Line {number}'}: {warning}.")
                if n_best or alignments:
                    own = by_line(lines, result) if len(lines) > 1 else [result]
                    sys.stdout.writelines(as_json(*each) + "\n" for each in zip(lines, own, strict=True))
                elif format == "html":
                    sys.stdout.buffer.write(result.text.encode(declared_charset(lines[0]), "xmlcharrefreplace"))
                else:
                    sys.stdout.write(result.text.replace("\n", ending) + ending)
            sys.stdout.flush()


def grouped(lines: Iterable[str], size: int, groups: "LineGroups | None", is_file: bool) -> Iterator[list[list[str]]]:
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


def declared_charset(page: str) -> str:
    """The tag that declares it is copied, so it must stay true. As in a browser, only one that extends ASCII counts."""
    declared = META_CHARSET.search(page[:4096])
    with suppress(LookupError, UnicodeError):
        if declared and "<a".encode(declared[1]) == b"<a":
            return declared[1]
    return "utf-8"
