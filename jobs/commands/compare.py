"""`transduce compare`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from jobs.commands import data as reading
from jobs.commands.evaluate import read_test_set
from jobs.commands.shared.model_argument import open_model
from jobs.commands.shared.options import Alpha, BatchSize, Beam, Device, Engine, Format, Plot
from jobs.terminal.console import JsonOption, say
from workers.base.errors import BadInput
from workers.base.tasks import TREE, task_of
from workers.engines.defaults import BATCH_SIZE

if TYPE_CHECKING:
    from workers.corpora.corpus_config import ReadOptions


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
    source: Annotated[str | None, typer.Option(metavar="LANGUAGE", help="Default: the models'.")] = None,
    target: Annotated[str | None, typer.Option(metavar="LANGUAGE", help="Default: the models'.")] = None,
    engine: Engine = "pytorch",
    device: Device = "auto",
    beam: Beam = None,
    alpha: Alpha = None,
    batch_size: BatchSize = BATCH_SIZE,
    format: Annotated[str | None, typer.Option("--data-format", help="Other commands' --format: DATA's.")] = None,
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
    from jobs.terminal.tree_scores import read_predictions
    from orchestrator.tracking.model_folders import locate_model
    from workers.base.language import Language
    from workers.metrics.comparison import UNCLEAR, Outputs, compare_systems
    from workers.metrics.scores import is_better
    from workers.textfiles.lines import read_lines

    models = {name: locate_model(name) for name in (a, b) if Path(name).is_dir() or not Path(name).exists()}
    abouts = [model.description for model in models.values()]
    if len({(Language.of(about.source), Language.of(about.target)) for about in abouts}) > 1:
        raise BadInput(f"{a} and {b} are for different tasks or language pairs.")
    if metric == "perplexity" and len({about.tokenizer_sha256 for about in abouts}) > 1:
        raise BadInput(f"{a} and {b} have different vocabularies, so their perplexities cannot be compared.")
    if abouts:
        source, target = source or abouts[0].source, target or abouts[0].target
    elif metric == "f1":
        source, target = source or "source", TREE
    task = task_of(target or "")
    tested = metric or task.headline
    if tested not in task.metrics:
        raise BadInput(f"--metric {tested} does not apply to {task.name}. Use {task.headline}.")
    pairs = _test_set(data, source, target, reading.read_options(context), only_files=not models)

    def outputs(name: str) -> Outputs:
        if name in models:
            from workers.tasks.evaluation import measure

            opened = open_model(models[name].folder, device, engine)
            return Outputs.of(measure(opened, pairs, opened.search_config(beam, alpha), batch_size))
        if target == TREE:
            return Outputs(read_predictions(Path(name), len(pairs), encoding))
        lines = list(read_lines(Path(name), encoding))
        if len(lines) != len(pairs):
            raise BadInput(f"{name} has {len(lines)} lines, but the test set has {len(pairs)}. They must be aligned.")
        return Outputs(lines)

    other = b if b != a else f"{b} (again)"
    systems = {a: [outputs(a)], other: [outputs(b)]}
    compared = compare_systems(systems, a, [wanted for _, wanted in pairs], target or "", tested)
    parameters = {name: model.description.model.parameter_count for name, model in models.items()}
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


def _test_set(
    data: list[str], source: str | None, target: str | None, options: "ReadOptions", only_files: bool
) -> list[tuple[str, str]]:
    from workers.corpora.catalogue import resolve_data
    from workers.corpora.reader import holds_both_sides
    from workers.textfiles.lines import read_lines

    if source and target == TREE:
        return read_test_set(resolve_data(data, source, target), source, target, options)
    if len(data) == 1 and Path(data[0]).exists() and only_files and not holds_both_sides(Path(data[0]), options):
        if references := [("", line) for line in read_lines(Path(data[0]), options.encoding)]:
            return references
        raise BadInput(f"{data[0]} is empty.")
    if not (source and target) and not Path(data[0]).exists():
        raise BadInput(f"{data[0]} is not a file. For a catalogue name, give --source and --target.")
    if len(data) == 2 and only_files:
        say(f"{data[0]} is taken as the source, and {data[1]} as the references.")
    source, target = source or "source", target or "target"
    return read_test_set(resolve_data(data, source, target), source, target, options)
