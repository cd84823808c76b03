"""`transduce promote` and `rollback`"""

from typing import Annotated

import typer

from jobs.commands import data as reading
from jobs.commands.evaluate import read_test_set
from jobs.commands.shared.model_argument import locate
from jobs.commands.shared.options import Model, Source, Target
from jobs.terminal.console import JsonOption, print_json, results, say
from orchestrator.base.model_names import check_model_name
from workers.base.directions import Example
from workers.base.errors import BadInput
from workers.engines import EngineName


def promote(
    context: typer.Context,
    model: Model,
    name: Annotated[str, typer.Option(help="The model's name in the registry, such as en-de.")],
    data: Annotated[
        list[str] | None,
        typer.Argument(metavar="[DATA]...", help="A test set to compare on, in place of the model's dev set."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the champion without comparing the two.")] = False,
    source: Source = None,
    target: Target = None,
    engine: Annotated[
        EngineName | None, typer.Option(help="What the two are compared with. Default: the endpoint's.")
    ] = None,
    format: reading.FormatOption = None,
    encoding: reading.EncodingOption = None,
    columns: reading.ColumnsOption = None,
    header: reading.HeaderOption = None,
    delimiter: reading.DelimiterOption = None,
    quoting: reading.QuotingOption = None,
    sheet: reading.SheetOption = None,
    reference: reading.ReferenceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Register a model and make it NAME@champion, if it is at least as good as the champion."""
    from orchestrator.promotion import champions
    from orchestrator.tracking.records import Records

    check_model_name(name)
    located = locate(model)
    examples = []
    if data:
        direction = located.direction(source, target)
        examples = [Example(*pair, direction) for pair in read_test_set(data, direction, reading.read_options(context))]
    elif source or target:
        raise BadInput(
            "--source and --target say which direction DATA is in. A model is registered with all of its own."
        )
    done = champions.promote(Records(), located, name, force, examples, engine, say)
    for line in done.verdict.lines():
        say(line)
    if as_json:
        print_json(done.as_json())
    if done.verdict.refusal:
        raise BadInput(f"{done.verdict.refusal} --force replaces {name}/{done.champion} anyway.")
    if not as_json:
        results.print(f"{name}@champion is now {name}/{done.version}")


def rollback(name: Annotated[str, typer.Argument(help="A name in the registry.")], as_json: JsonOption = False) -> None:
    """Make the previous champion NAME@champion again."""
    from orchestrator.tracking.records import Records
    from orchestrator.tracking.registry import Registry

    version = Registry(Records()).roll_back(name)
    if as_json:
        print_json({"name": name, "version": version})
    else:
        results.print(f"{name}@champion is now {name}/{version}")
