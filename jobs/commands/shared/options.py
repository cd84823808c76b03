"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from workers.documents import kinds
from workers.engines import EngineName


def _drawable(path: Path | None) -> Path | None:
    if path and (path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.absolute().parent.is_dir()):
        raise typer.BadParameter("it must end in .png, .svg or .pdf, in a folder that exists.")
    return path


Address = Annotated[
    str | None, typer.Option(help="Your Ray cluster's dashboard URL. Default: RAY_ADDRESS, then the embedded stack.")
]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Keys to set, such as train.steps=1000.")
]
Detach = Annotated[bool, typer.Option("--detach", help="Return once submitted.")]
JobId = Annotated[str, typer.Argument(metavar="ID", help="A job's id, or its first six or more characters.")]
Model = Annotated[
    str, typer.Argument(help="A folder, a run id, a registry name such as en-de or en-de/3, or hf:ORG/NAME.")
]
Ensemble = Annotated[
    str,
    typer.Argument(
        help="A folder, a run id, a registry name such as en-de or en-de/3, or hf:ORG/NAME. A+B is an ensemble."
    ),
]
Source = Annotated[str | None, typer.Option(metavar="LANGUAGE", help="The language to read, if the model has several.")]
Target = Annotated[
    str | None, typer.Option(metavar="LANGUAGE", help="The language to write, if the model has several.")
]
Engine = Annotated[EngineName, typer.Option(help="What runs the search. auto is the fastest for the device.")]
Device = Annotated[str, typer.Option(help="Where the model runs: auto, cpu, cuda or cuda:N.")]
Beam = Annotated[int | None, typer.Option(help="Hypotheses kept; 1 is greedy. Default: the model's.")]
Alpha = Annotated[float | None, typer.Option(help="Exponent of the length penalty. Default: the model's.")]
Temperature = Annotated[
    float | None, typer.Option(help="Draw each word at random, in place of searching. 1 is the model's own chances.")
]
Seed = Annotated[int | None, typer.Option(help="With --temperature: the same seed draws the same. Default: 0.")]
BatchSize = Annotated[int, typer.Option(min=1, help="Sentences searched together.")]
NBest = Annotated[int | None, typer.Option(min=1, help="Write a JSON line with this many translations.")]
InputFormat = Annotated[
    kinds.Format | None, typer.Option(help="The input's format. Default: what its suffix says, or else text.")
]
GLOSSARY_HELP = "Terms and their translations: two columns, TBX or JSON."
MEMORY_HELP = "A TMX file or other corpus, whose exact matches are used first."
Prefix = Annotated[str, typer.Option(help="How each line's translation begins.")]
Alignments = Annotated[bool, typer.Option("--alignments", help="Write a JSON line with word alignments.")]
SplitSentences = Annotated[bool, typer.Option(help="Translate by sentence, or give the model each line whole.")]
Encoding = Annotated[str | None, typer.Option(help="The input's encoding, if it is not Unicode.")]
Format = Annotated[
    Literal["terminal", "json", "csv", "markdown", "latex"], typer.Option("--format", help="The table's format.")
]
Plot = Annotated[
    Path | None, typer.Option(metavar="FILE", callback=_drawable, help="Also draw the differences: .png, .svg or .pdf.")
]
