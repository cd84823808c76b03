"""`transduce doctor`"""

from pathlib import Path
from typing import Annotated

import typer

from jobs.commands.shared.options import Address
from jobs.terminal.console import JsonOption, print_json, results
from workers.base.errors import BadInput, WorkFailed


def doctor(
    address: Address = None,
    storage: Annotated[
        str | None, typer.Option(help="The folder or s3://bucket/path that jobs will use. Default: TRANSDUCE_HOME.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Say what this machine or a cluster can run, and how to mend what it cannot."""
    from orchestrator.cluster.checks import problems
    from orchestrator.cluster.checkup import examine
    from orchestrator.cluster.ray_api import running_cluster
    from orchestrator.spec.job_paths import absolute
    from workers.base.locations import S3_URI, Location, is_uri

    if storage and is_uri(storage) and not S3_URI.fullmatch(storage):
        raise BadInput(f"--storage {storage} is neither a folder nor of the form s3://bucket/path.")
    location = Location(storage if is_uri(storage) else absolute(storage, Path.cwd())) if storage else None
    machines = examine(running_cluster(address), location)
    count = sum(len(problems(findings)) for findings in machines.values())
    if as_json:
        checks = [{"machine": name, **finding._asdict()} for name, findings in machines.items() for finding in findings]
        print_json({"ok": not count, "checks": checks})
    else:
        for name, findings in machines.items():
            results.print(name)
            for finding in findings:
                results.print(f"  {finding.level:<8} {finding.subject:<10} {finding.detail}.")
                if finding.remedy:
                    results.print(f"{'':<22}{finding.remedy}")
    if count:
        raise WorkFailed(f"{count} problem(s) would stop jobs.")
