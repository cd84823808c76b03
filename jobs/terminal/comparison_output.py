"""Prints a comparison, of a sweep's variants or of two systems."""

import sys
from pathlib import Path
from typing import Any

from dashboards.reports.tables import render
from dashboards.reports.verdicts import verdict_on
from jobs.terminal.console import print_json, say


def print_report(report: dict[str, Any], form: str, plot: Path | None) -> None:
    if plot:
        from dashboards.reports.plots import plot_differences

        plot_differences(report, plot)
        say(f"Wrote {plot}.")
    if form == "json":
        print_json(report | {"verdict": verdict_on(report)})
    else:
        sys.stdout.write(render(report, form) + "\n")


def print_sweep(sweep_id: str, form: str, more: dict[str, Any] | None = None, plot: Path | None = None) -> None:
    from orchestrator.kinds.sweep.sweep_results import sweep_report
    from orchestrator.tracking.records import Records

    print_report((more or {}) | sweep_report(Records(), sweep_id), form, plot)
