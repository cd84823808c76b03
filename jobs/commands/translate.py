"""`transduce translate`"""

import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from jobs.commands.shared.model_argument import locate_ensemble, open_translator, search_for
from jobs.commands.shared.options import (
    GLOSSARY_HELP,
    MEMORY_HELP,
    Alignments,
    Alpha,
    BatchSize,
    Beam,
    Device,
    Encoding,
    Engine,
    Ensemble,
    InputFormat,
    NBest,
    Prefix,
    Seed,
    Source,
    SplitSentences,
    Target,
    Temperature,
)
from jobs.files.line_input import is_regular, opened
from jobs.files.output_file import check_output, writing
from workers.base.errors import BadInput
from workers.documents.kinds import SUFFIXES, Format, format_of, refuse_binary
from workers.engines.length_batches import BATCH_SIZE


def translate(
    model: Ensemble,
    file: Annotated[Path | None, typer.Argument(help="The text or document. Default: standard input.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Where to write. Default: standard output.")
    ] = None,
    source: Source = None,
    target: Target = None,
    engine: Engine = "auto",
    device: Device = "auto",
    beam: Beam = None,
    alpha: Alpha = None,
    temperature: Temperature = None,
    seed: Seed = None,
    batch_size: BatchSize = BATCH_SIZE,
    n_best: NBest = None,
    format: InputFormat = None,
    glossary: Annotated[Path | None, typer.Option(metavar="FILE", help=GLOSSARY_HELP)] = None,
    memory: Annotated[Path | None, typer.Option(metavar="FILE", help=MEMORY_HELP)] = None,
    prefix: Prefix = "",
    alignments: Alignments = False,
    split_sentences: SplitSentences = True,
    encoding: Encoding = None,
) -> None:
    """Translate text line for line, or a whole document. Needs no cluster."""
    from jobs.terminal.file_progress import FileProgress, lines_in
    from orchestrator.base.processes import importing
    from workers.bulk.translating import Translating, page_of
    from workers.documents.document import Document, content_of
    from workers.translation.glossary_file import read_glossary
    from workers.translation.memory import Memory
    from workers.translation.requests import TextRequest

    file, output = (None if str(path) == "-" else path for path in (file, output))
    kind = format or (format_of(str(file)) if file else None) or "text"
    is_document = kind not in ("text", "html")
    if is_document and (n_best or alignments or prefix):
        raise BadInput("--n-best, --alignments and --prefix are not for documents. Drop them, or pass --format text.")
    if output:
        check_output(output, [file, *filter(None, (glossary, memory))])
    _check_destination(kind, output)
    located = locate_ensemble(model)
    direction = located.direction(source, target)
    terms = read_glossary(glossary, *direction) if glossary else {}
    matches = Memory.read(memory, *direction) if memory else None
    options = TextRequest("", "html" if kind == "html" else "text", prefix, terms, alignments, split_sentences)
    with importing():
        translator = open_translator(located.folders, device, engine).towards(*direction)
    search = search_for(translator.decode, beam, alpha, n_best, temperature, seed)
    progress = FileProgress(is_shown=bool(output) or not sys.stdout.isatty())
    translating = Translating(translator, options, matches, search, n_best, batch_size, progress.say)
    with opened(file) as stream, writing(output) as sink, closing(progress):
        if is_document:
            document = Document(
                content_of(stream),
                stream.name,
                translator.source,
                translator.target,
                format=kind,
                encoding=encoding,
                glossary=terms,
                split_sentences=split_sentences,
            )
            translating.document(document, stream.name, sink, progress.start(lambda: len(document.requests), "texts"))
            return
        refuse_binary(stream.name, stream.head, encoding)
        if kind == "html":
            translating.page(page_of(stream, encoding), stream.name, sink)
        else:
            advance = progress.start(partial(lines_in, file), "lines") if file and file.is_file() else None
            translating.lines(stream, encoding, is_regular(file), sink, advance)


def _check_destination(kind: Format, output: Path | None) -> None:
    if kind == "docx" and output is None and sys.stdout.isatty():
        raise BadInput("A Word file cannot be shown on a terminal. Name a file with --output.")
    named = SUFFIXES.get(output.suffix.lower(), kind) if output else kind
    # Text may be written as anything, such as JSON, and .txt and .xml also name other formats.
    if kind not in ("text", "html") and named not in (kind, "text", "android"):
        raise BadInput(f"The result is {kind}, as the input is, and cannot become {named}. Give another --output.")
