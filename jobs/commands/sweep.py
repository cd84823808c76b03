"""`transduce sweep` and `report`"""

from typing import Annotated

import typer

from jobs.commands.shared.options import Address, Detach, Format, Overrides, Plot
from jobs.terminal.console import JsonOption, print_json, results, say


def sweep(
    sweep: Annotated[str, typer.Argument(help="A YAML file, or a preset: table3, table3-cpu, attention-cpu.")],
    overrides: Overrides = None,
    detach: Detach = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check and list the trials; start nothing.")] = False,
    address: Address = None,
    as_json: JsonOption = False,
) -> None:
    """Submit an ablation or a search, and follow it. Overrides reach every trial."""
    from jobs.files.sweep_files import load_sweep

    loaded, jobs = load_sweep(sweep, overrides or [])
    if not dry_run:
        from jobs.commands.shared.connection import connect
        from jobs.terminal.job_progress import see_through
        from orchestrator.client.submission import submit
        from orchestrator.kinds.sweep.sweep_kind import sweep_request

        see_through(submit(sweep_request(loaded, jobs), address, connect), detach, as_json)
        return
    from dashboards.reports.tables import plan_table
    from orchestrator.spec.variants import planned_rows

    rows = planned_rows(loaded, jobs)
    if as_json:
        print_json({"rows": rows})
    else:
        results.print(plan_table(rows))
    drawn = (
        f", with {loaded.points_to_draw} points that Optuna draws as results come in" if loaded.points_to_draw else ""
    )
    say(f"{loaded.trial_count} trials{drawn}.")


def report(
    sweep_id: Annotated[str, typer.Argument(help="A sweep's id, or its first six or more characters.")],
    table: Format = "terminal",
    plot: Plot = None,
    as_json: JsonOption = False,
) -> None:
    """Print a sweep's table: each variant's difference from the baseline, and whether it is more than noise."""
    from jobs.terminal.comparison_output import print_sweep

    print_sweep(sweep_id, "json" if as_json else table, plot=plot)
