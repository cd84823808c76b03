"""`transduce promote` and `rollback`"""

from typing import Annotated

import typer

from jobs.console import JsonOption, print_json, results, say


def promote(
    job_id: Annotated[str, typer.Argument(metavar="RUN_OR_SWEEP", help="A finished job; a sweep means its winner.")],
    name: Annotated[str, typer.Option(help="The model's name in the registry, such as en-de.")],
    force: Annotated[bool, typer.Option("--force", help="Replace even a significantly better champion.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Register a model and make it NAME@champion."""
    from orchestrator import promotion
    from orchestrator.tracking.records import Records

    done = promotion.promote(Records(), job_id, name, force)
    if done.note:
        say(done.note)
    _print_champion(name, done.version, as_json)


def rollback(name: Annotated[str, typer.Argument(help="A name in the registry.")], as_json: JsonOption = False) -> None:
    """Make the previous champion NAME@champion again."""
    from orchestrator.tracking.records import Records
    from orchestrator.tracking.registry import Registry

    _print_champion(name, Registry(Records()).roll_back(name), as_json)


def _print_champion(name: str, version: str, as_json: bool) -> None:
    if as_json:
        print_json({"name": name, "version": version})
    else:
        results.print(f"{name}@champion is now {name}/{version}")
