"""What a sweep's own run says of its winner."""

from typing import Any

from orchestrator.tracking.run_state import RunState
from workers.metrics.measures import METRIC_NAMES

REPORT_FILE = "report.json"


def winner_state(report: dict[str, Any]) -> RunState:
    """Its dev scores are the report's means. The best seed's would flatter it, having been picked on the same data."""
    row = next(row for row in report["rows"] if row["name"] == report["winner"])
    result = {f"dev_{key}": row[key] for key in METRIC_NAMES if row.get(key) is not None}
    result |= {f"test_{key}": value for key, value in (report["test"] or {}).items()}
    return RunState(winner=row["name"], winner_seeds=row["finished_seeds"], result=result)
