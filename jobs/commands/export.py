"""`transduce export`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from jobs.commands.shared.model_argument import open_translator
from jobs.commands.shared.options import Model
from jobs.terminal.console import results
from workers.base.errors import BadInput


def export(
    model: Model,
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    runtime: Annotated[Literal["ctranslate2"], typer.Option("--format", help="The runtime.")] = "ctranslate2",
) -> None:
    """Write a model and its tokenizer for another runtime."""
    from orchestrator.tracking.model_folders import locate_model

    located = locate_model(model)
    destination = folder.resolve()
    if destination.is_relative_to(located.folder.resolve()):
        raise BadInput(f"{folder} is in the model's own folder. Choose one outside it.")
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise BadInput(f"{folder} already exists and is not an empty folder. Choose a new one.")
    if destination == Path.cwd():
        raise BadInput("The export would replace the current folder. Name a new folder in it.")

    from workers.base.files import atomic_folder
    from workers.engines.ctranslate_format import NotConvertible, convert
    from workers.tokenizers.subwords import TOKENIZER_FILE

    translator = open_translator(located.folder, "cpu")
    try:
        with atomic_folder(destination) as draft:
            convert(translator.network, translator.tokenizer, draft)
            (draft / TOKENIZER_FILE).write_bytes(translator.tokenizer.serialized)
    except NotConvertible as error:
        raise BadInput(f"{model} cannot be exported to {runtime}: {error}.") from error
    results.print(str(destination))
