"""`transduce compare`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from jobs.commands import data as reading
from jobs.commands.evaluate import read_test_set
from jobs.commands.shared.model_argument import locate_ensemble, open_model
from jobs.commands.shared.options import Alpha, BatchSize, Beam, Device, Engine, Format, Plot
from jobs.terminal.console import JsonOption, say
from workers.base.directions import Direction, stated
from workers.base.errors import BadInput
from workers.base.language import Language
from workers.engines.length_batches import BATCH_SIZE
from workers.tasks import task_of

if TYPE_CHECKING:
    from orchestrator.tracking.ensembles import LocatedEnsemble


def compare(
    context: typer.Context,
    a: Annotated[str, typer.Argument(help="The baseline: a model, or a file of its translations.")],
    b: Annotated[str, typer.Argument(help="The system to set against it, likewise.")],
    data: Annotated[
        list[str],
        typer.Argument(metavar="DATA...", help="The test set; if A and B are files, its references alone will do."),
    ],
    metric: Annotated[
        Literal["bleu", "chrf", "f1", "perplexity"] | None,
        typer.Option(help="What is tested. Default: bleu, or f1 for parsers."),
    ] = None,
    table: Format = "terminal",
    plot: Plot = None,
    source: Annotated[
        str | None, typer.Option(metavar="LANGUAGE", help="By default, the one that the models share.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="LANGUAGE", help="By default, the one that the models share.")
    ] = None,
    engine: Engine = "pytorch",
    device: Device = "auto",
    beam: Beam = None,
    alpha: Alpha = None,
    batch_size: BatchSize = BATCH_SIZE,
    format: Annotated[str | None, typer.Option("--data-format", help="The test set's format.")] = None,
    encoding: reading.EncodingOption = None,
    columns: reading.ColumnsOption = None,
    header: reading.HeaderOption = None,
    delimiter: reading.DelimiterOption = None,
    quoting: reading.QuotingOption = None,
    sheet: reading.SheetOption = None,
    reference: reading.ReferenceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say which of two models, or two files of their output, is better on a test set. Needs no cluster."""
    from jobs.terminal.comparison_output import print_report
    from workers.metrics.comparison import UNCLEAR, Outputs, compare_systems
    from workers.metrics.measures import is_better
    from workers.tasks import task_measuring

    models = {name: locate_ensemble(name) for name in (a, b) if Path(name).is_dir() or not Path(name).exists()}
    abouts = [model.members[0].description for model in models.values()]
    if metric == "perplexity" and len({about.tokenizer_sha256 for about in abouts}) > 1:
        raise BadInput(f"{a} and {b} have different vocabularies, so their perplexities cannot be compared.")
    if abouts:
        direction = _shared_direction(models, source, target)
        source, target = source or direction.source, target or direction.target
    elif implied := task_measuring(metric or "").target:
        source, target = source or "source", implied
    task = task_of(target or "")
    tested = metric or task.headline
    if tested not in task.metrics:
        raise BadInput(f"--metric {tested} does not apply to {task.name}. Use {task.headline}.")
    options = reading.read_options(context)
    if not (source and target) and not Path(data[0]).exists():
        raise BadInput(f"{data[0]} is not a file. For a catalogue name, give --source and --target.")
    pairs = [] if models else [("", line) for line in task.bare_references(data, options, say)]
    pairs = pairs or read_test_set(data, (source or "source", target or "target"), options)
    scorer = task.scorer([wanted for _, wanted in pairs], target or "")

    def outputs(name: str) -> Outputs:
        if name in models:
            from workers.tasks.evaluation import measure

            opened = open_model(models[name].folders, device, engine).towards(*direction)
            return Outputs.of(measure(opened, pairs, opened.search_config(beam, alpha), batch_size))
        return Outputs(scorer.read_outputs(Path(name), encoding))

    other = b if b != a else f"{b} (again)"
    systems = {a: [outputs(a)], other: [outputs(b)]}
    compared = compare_systems(systems, a, scorer, tested)
    parameters = {
        name: sum(each.description.model.parameter_count for each in model.members) for name, model in models.items()
    }
    rows: list[dict[str, Any]] = [
        {"name": name, "parameters": parameters.get(name), **row} for name, row in compared.items()
    ]
    report = {
        "metric": tested,
        "baseline": a,
        "winner": None if UNCLEAR in rows[1]["finding"] else other if is_better(tested, rows[1]["difference"]) else a,
        **{key: rows[1][key] for key in ("difference", "p_value", "test_set_p_value", "finding", "signature")},
        "rows": rows,
    }
    print_report(report, "json" if as_json else table, plot)


def _shared_direction(models: dict[str, "LocatedEnsemble"], source: str | None, target: str | None) -> Direction:
    """The model that leaves the least choice settles it for both."""

    def within(model: "LocatedEnsemble") -> list[Direction]:
        directions = model.directions
        # The options may only name the test set's languages: en-GB for a model of en-US, or en for one of "src".
        sides = zip(map(Language.of, directions.first), (source, target), strict=True)
        is_near = all(not (tag and own.name) or own.code == Language.of(tag).code for own, tag in sides)
        return directions.fitting(source, target) or [directions.first] * is_near

    narrowest = min(models.values(), key=lambda model: len(within(model)))
    fitting = within(narrowest)
    own = stated(fitting[0], source, target) if len(fitting) == 1 else narrowest.direction(source, target)
    if not all(model.directions.fitting(*own) for model in models.values()):
        raise BadInput(f"{' and '.join(models)} are for different tasks or language pairs.")
    return own
