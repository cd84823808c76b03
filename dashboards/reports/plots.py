"""Each variant's difference from the baseline, with its interval."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from dashboards.reports.tables import plain
from workers.metrics.measures import METRIC_NAMES

SOLID, FAINT, PAPER = "#2456c9", "#8a94a3", "#c2410c"


def plot_differences(report: dict[str, Any], path: Path) -> None:
    metric = report["metric"]
    rows = [row for row in report["rows"] if row["name"] != report["baseline"]]
    papers = {row["name"]: (row.get("paper") or {}).get(metric) for row in report["rows"]}
    figure = Figure(figsize=(8, 1.8 + 0.28 * len(rows)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(0, color="black", linewidth=0.8)
    handles = {}
    for place, row in enumerate(rows):
        if row["difference"] is None:
            axes.annotate(f" {row.get('status', '')}", (0, place), va="center", color=FAINT)
            continue
        seeded = row["interval"] is not None
        colour = SOLID if seeded else FAINT
        axes.plot(row["interval"] or row["test_set_interval"], [place, place], "-" if seeded else ":", color=colour)
        label = "95% interval over seeds and sentences" if seeded else "sentences only; seed noise unmeasured"
        [handles[label]] = axes.plot(row["difference"], place, "o", color=colour, mfc=colour if seeded else "white")
        published, published_baseline = papers[row["name"]], papers[report["baseline"]]
        if published is not None and published_baseline is not None:
            [handles["the paper"]] = axes.plot(published - published_baseline, place, "x", color=PAPER)
    axes.set_yticks(range(len(rows)), [plain(row["name"])[-60:] for row in rows], parse_math=False)
    axes.set_ylim(max(len(rows), 1) - 0.4, -0.6)
    axes.set_xlabel(f"{METRIC_NAMES[metric]}, less that of {plain(report['baseline'])[-60:]}", parse_math=False)
    axes.grid(color="#e8ebf0")
    axes.spines[["top", "right"]].set_visible(False)
    if handles:
        figure.legend(handles.values(), handles, loc="outside upper center", ncols=3, frameon=False, fontsize="small")
    figure.savefig(path, dpi=130)
