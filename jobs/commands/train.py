"""`transduce train`"""

from typing import TYPE_CHECKING, Annotated

import typer

from jobs.console import JsonOption, print_json, results
from jobs.options import Address, Detach, Overrides

if TYPE_CHECKING:
    from orchestrator.job import Job


def train(
    job: Annotated[str, typer.Argument(help="A YAML file, or a preset: base, big, small, cpu-quick, ...")],
    overrides: Overrides = None,
    detach: Detach = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the job and print it; start nothing.")] = False,
    register: Annotated[str | None, typer.Option(metavar="NAME", help="Make the model NAME@champion.")] = None,
    address: Address = None,
    as_json: JsonOption = False,
) -> None:
    """Submit a training job and follow it."""
    from jobs.loading import load_job

    loaded = load_job(job, overrides or [])
    if dry_run:
        _print_dry_run(loaded, as_json)
        return
    from jobs.connection import connect
    from jobs.following import see_through
    from orchestrator.submission import submit_job

    see_through(submit_job(loaded, address, register, connect), detach, as_json)


def _print_dry_run(job: "Job", as_json: bool) -> None:
    import json

    from orchestrator.preflight import check_inputs
    from orchestrator.validation import flattened

    parameters = job.network_config(check_inputs(job, download=False)).parameter_count
    if as_json:
        print_json({"config": job.as_json(), "parameters": parameters})
        return
    for key, value in flattened(job.as_json()).items():
        results.print(f"{key}: {json.dumps(value, ensure_ascii=False)}")
    results.print(f"# {parameters:,} parameters")
