"""`transduce attention`"""

from pathlib import Path
from typing import Annotated

import typer

from jobs.commands.shared.model_argument import locate, open_translator
from jobs.commands.shared.options import Alpha, Beam, Device, Model, Source, Target
from jobs.terminal.console import JsonOption, print_json, results, say
from workers.base.errors import BadInput


def attention(
    model: Model,
    text: Annotated[str, typer.Argument(help="A sentence, or a few, in the model's source language.")],
    output: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path("attention.html"),
    source: Source = None,
    target: Target = None,
    device: Device = "auto",
    beam: Beam = None,
    alpha: Alpha = None,
    as_json: JsonOption = False,
) -> None:
    """Translate TEXT, and write its attention as a page to explore. Needs no cluster."""
    if output.suffix.lower() not in (".html", ".htm") or output.is_dir() or not output.absolute().parent.is_dir():
        raise BadInput(f"--output {output} must be an .html file in a folder that exists. The page exports SVG.")
    from dashboards.reports.attention_explorer import (
        attention_file,
        attention_view,
        plan_of,
        sentences_as_read,
        sentences_of,
    )
    from workers.engines.length_batches import BATCH_SIZE
    from workers.translation.requests import TextRequest
    from workers.translation.target.assembly import assemble

    located = locate(model)
    direction = located.direction(source, target)
    translator = open_translator(located.folder, device).towards(*direction)
    plan = plan_of(translator, text)
    segments = [(plan, segment) for segment in plan.segments]
    search = translator.search_config(beam, alpha)
    found = translator.search_parts(segments, search, 1, BATCH_SIZE)
    sentences, translations = sentences_of(plan), [result.text for result in found]
    read = sentences_as_read(plan)
    written = translator.translate_requests([TextRequest(each, split_sentences=False) for each in read], search)
    page = attention_file(attention_view(translator, read, [result.text for result in written]), located.pinned)
    output.write_text(page, encoding="utf-8")
    for number, result in enumerate(found, 1):
        for warning in result.warnings:
            say(f"Sentence {number}: {warning}.")
    if as_json:
        print_json({"file": str(output.absolute()), "sentences": sentences, "translations": translations})
    else:
        results.print(assemble(plan, found).text)
        say(f"Wrote {output}.")
