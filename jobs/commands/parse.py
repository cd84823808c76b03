"""`transduce parse`"""

import json
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import typer

from jobs.commands.shared.model_argument import locate_ensemble, open_model, search_for
from jobs.commands.shared.options import Alpha, BatchSize, Beam, Device, Engine, Ensemble
from jobs.files.line_input import opened
from jobs.terminal.console import say
from workers.base.errors import BadInput
from workers.bulk.confidence import most_confident
from workers.engines.length_batches import BATCH_SIZE
from workers.parsing.parses import Parse
from workers.textfiles.windows import WINDOW_BATCHES, windows

# --keep ranks this many lines at a time, so that memory stays flat.
RANKED_LINES = 1000


def parse(
    model: Ensemble,
    file: Annotated[Path | None, typer.Argument(help="The text to read. Default: standard input.")] = None,
    tokenized: Annotated[
        bool, typer.Option("--tokenized", help="Each line is one sentence, with spaces between its words.")
    ] = False,
    format: Annotated[Literal["brackets", "json"], typer.Option(help="How a tree is printed.")] = "brackets",
    keep: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="Print only this most confident share of the trees, and blank lines for the rest."
        ),
    ] = None,
    engine: Engine = "auto",
    device: Device = "auto",
    beam: Beam = None,
    alpha: Alpha = None,
    batch_size: BatchSize = BATCH_SIZE,
    n_best: Annotated[int | None, typer.Option(min=1, help="Print a JSON line with this many trees.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The input's encoding, if it is not Unicode.")] = None,
) -> None:
    """Parse a file: one tree out for each line in. Needs no cluster."""
    as_json = format == "json" or n_best is not None
    if keep is not None and (as_json or not 0 < keep <= 1):
        raise BadInput("--keep takes a share above 0 and at most 1, and prints brackets. JSON has each `confidence`.")
    from workers.tasks import PARSING
    from workers.textfiles.lines import lines_of

    located = locate_ensemble(model)
    located.members[0].task.require(PARSING, model)
    from workers.parsing.parser import Parser

    parser = open_model(located.folders, device, engine)
    assert isinstance(parser, Parser)
    search = search_for(parser.decode, beam, alpha, n_best)
    with opened(file) as source:
        lines, number = lines_of(source, encoding), 0
        for texts in _groups(lines) if keep else windows(lines, WINDOW_BATCHES * batch_size):
            results = parser.search(texts, search, n_best or 1, batch_size, tokenized)
            kept = most_confident(confidences(results), keep) if keep else range(len(results))
            for index, (text, result) in enumerate(zip(texts, results, strict=True)):
                number += 1
                for warning in result.warnings:
                    say(f"Line {number}: {warning}.")
                sys.stdout.write((_as_json(text, result) if as_json else result.text if index in kept else "") + "\n")
            sys.stdout.flush()


def _groups(lines: Iterator[str]) -> Iterator[list[str]]:
    return iter(lambda: list(islice(lines, RANKED_LINES)), [])


def confidences(results: list[Parse]) -> dict[int, float | None]:
    """A blank line has no tree to rank."""
    return {index: result.confidence for index, result in enumerate(results) if result.tokens}


def _as_json(source: str, result: Parse) -> str:
    trees = [candidate.as_json() for candidate in result.candidates]
    return json.dumps({"source": source, "trees": trees, "warnings": result.warnings}, ensure_ascii=False)
