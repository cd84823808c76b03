"""`transduce promote`"""

from typing import Annotated

import typer

from jobs.console import JsonOption, print_json, results


def promote(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The id of a finished job.")],
    name: Annotated[str, typer.Option(help="The model's name in the registry, such as en-de.")],
    as_json: JsonOption = False,
) -> None:
    """Register a run's model and make it NAME@champion."""
    from orchestrator.tracking.records import Records
    from orchestrator.tracking.registry import Registry

    version = Registry(Records()).promote(run, name)
    if as_json:
        print_json({"name": name, "version": version})
    else:
        results.print(f"{name}@champion is now {name}/{version}")
