"""`transduce clean`"""

from dataclasses import asdict
from typing import Annotated

import typer
from rich.filesize import decimal

from jobs.terminal.console import JsonOption, print_json, results, say


def clean(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would go, and remove nothing.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Free the disk space in TRANSDUCE_HOME that no job, version or resume needs."""
    from orchestrator.client import cleanup

    done = cleanup.clean(dry_run)
    total = sum(waste.bytes for waste in done.removed)
    if as_json:
        print_json({"bytes": total} | asdict(done))
        return
    for line in done.kept:
        say(f"Kept {line}")
    for waste in done.removed:
        results.print(f"{decimal(waste.bytes):>9}  {waste.path}  ({waste.reason})")
    results.print(f"{'Would free' if dry_run else 'Freed'} {decimal(total)}.")
