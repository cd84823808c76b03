"""`transduce export`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from jobs.commands.shared.model_argument import locate, open_translator
from jobs.commands.shared.options import Model
from jobs.terminal.console import results
from workers.base.errors import BadInput
from workers.tasks import TRANSLATION


def export(
    model: Model,
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    runtime: Annotated[
        Literal["ctranslate2", "transformers"], typer.Option("--format", help="The runtime.")
    ] = "ctranslate2",
) -> None:
    """Write a model, its tokenizer and a model card for another runtime."""
    located = locate(model)
    located.task.require(TRANSLATION, model)
    destination = folder.resolve()
    if destination.is_relative_to(located.folder.resolve()):
        raise BadInput(f"{folder} is in the model's own folder. Choose one outside it.")
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise BadInput(f"{folder} already exists and is not an empty folder. Choose a new one.")
    if destination == Path.cwd():
        raise BadInput("The export would replace the current folder. Name a new folder in it.")

    from workers.base.files import atomic_folder
    from workers.engines.conversion import NotConvertible
    from workers.pretrained.exporting import export_model
    from workers.pretrained.layout import Unfit
    from workers.pretrained.model_card import model_card
    from workers.pretrained.repository import CARD_FILE
    from workers.tokenizers.stored import read_tokenizer
    from workers.tokenizers.subwords import TOKENIZER_FILE

    card = model_card(located.description, read_tokenizer(located.folder / TOKENIZER_FILE), runtime)
    try:
        with atomic_folder(destination) as draft:
            if runtime == "transformers":
                export_model(located.folder, located.description, draft)
            else:
                _to_ctranslate2(located.folder, draft)
            (draft / CARD_FILE).write_text(card, encoding="utf-8")
    except (NotConvertible, Unfit) as error:
        raise BadInput(f"{model} cannot be exported to {runtime}: {error}.") from error
    results.print(str(destination))


def _to_ctranslate2(model: Path, destination: Path) -> None:
    from workers.engines.ctranslate_format import convert
    from workers.tokenizers.subwords import TOKENIZER_FILE

    translator = open_translator(model, "cpu")
    tokenizer = translator.tokenizer
    convert(translator.network, tokenizer, destination)
    for name, content in zip([TOKENIZER_FILE, "target.spm"], tokenizer.splitters, strict=False):
        (destination / name).write_bytes(content)
