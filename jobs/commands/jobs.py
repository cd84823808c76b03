"""`transduce jobs ...`"""

import sys
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from jobs.commands.shared.options import Address, Detach, JobId, Overrides
from jobs.terminal.console import JsonOption, print_json, results, say
from workers.metrics.measures import described

if TYPE_CHECKING:
    from orchestrator.client.submission import Submitted

app = typer.Typer(help="Manage submitted jobs.", no_args_is_help=True)


def _job(job_id: str) -> "Submitted":
    from orchestrator.client.submission import Submitted
    from orchestrator.tracking.records import Records

    return Submitted(Records(), job_id)


@app.command("list")
def list_jobs(
    limit: Annotated[int, typer.Option(min=1, max=50_000, help="How many jobs, newest first.")] = 50,
    as_json: JsonOption = False,
) -> None:
    """List jobs."""
    from orchestrator.cluster.job_status import recent_jobs

    jobs = recent_jobs(limit)
    if as_json:
        print_json(jobs)
        return
    if not jobs:
        say("No jobs yet. Try `transduce quickstart`.")
        return
    results.print(f"{'ID':<32}  {'STATUS':<11}  {'STEP':>7}  {'DEV':>11}  {'STARTED':<16}  NAME")
    for job in jobs:
        score = described(job["metrics"], "dev_").partition(",")[0]
        started = f"{datetime.fromtimestamp(job['started']):%Y-%m-%d %H:%M}"
        results.print(f"{job['job_id']}  {job['status']:<11}  {job['step']:>7}  {score:>11}  {started}  {job['name']}")


@app.command()
def status(
    job_id: JobId,
    follow: Annotated[bool, typer.Option("--follow", help="Show progress until the job ends.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show how a job stands."""
    from jobs.terminal.job_progress import follow_to_result, print_record

    if follow:
        follow_to_result(_job(job_id), as_json)
    else:
        print_record(_job(job_id).record(), as_json)


@app.command()
def logs(job_id: JobId) -> None:
    """Print Ray's log of each attempt at a job."""
    sys.stdout.write(_job(job_id).logs() + "\n")


@app.command()
def stop(
    job_id: JobId,
    force: Annotated[bool, typer.Option("--force", help="Record it as stopped even if its cluster is gone.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Stop a job, keeping its checkpoints."""
    from jobs.terminal.job_progress import print_record

    job = _job(job_id)
    job.stop(force)
    print_record(job.record(), as_json)


@app.command()
def resume(
    job_id: JobId,
    overrides: Overrides = None,
    detach: Detach = False,
    address: Address = None,
    as_json: JsonOption = False,
) -> None:
    """Continue a job from its last checkpoint, or from the start if it has none."""
    from jobs.commands.shared.connection import connect
    from jobs.files.job_files import parse_overrides
    from jobs.terminal.job_progress import see_through
    from orchestrator.client import resumption

    changes = parse_overrides(overrides or [])
    see_through(resumption.resume(job_id, changes.values, changes.origins, address, connect), detach, as_json)
