"""Numbers, times and commands as pages show them."""

import math
import shlex
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from dashboards.reports.tables import plain

if TYPE_CHECKING:
    from orchestrator.tracking.records import Record

NOTHING = "–"


def with_id(record: "Record") -> str:
    """Runs of one preset or job file share a name."""
    return f"{record.name} {record.run_id[:8]}"


def number(value: object, pattern: str = ",.0f") -> str:
    return format(value, pattern).replace("-", "−") if isinstance(value, int | float) else NOTHING


def compact(value: float | str | None) -> str:
    """65,123,456 -> 65.1M"""
    if not value:
        return NOTHING
    amount = float(value)
    power = max(0, min(int(math.log10(float(f"{amount:.3g}")) // 3), 4))
    return f"{amount / 1000**power:.3g}{('', 'k', 'M', 'B', 'T')[power]}"


def duration(seconds: float | None) -> str:
    if seconds is None or not math.isfinite(seconds):
        return NOTHING
    if (seconds := max(0, round(seconds))) < 60:
        return f"{seconds} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    if hours >= 48:
        return f"{hours // 24} d {hours % 24} h"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def ago(moment: float) -> str:
    seconds = time.time() - moment
    for unit, name in ((86_400, "d"), (3600, "h"), (60, "min")):
        if seconds >= unit:
            return f"{seconds // unit:.0f} {name} ago"
    return "just now"


def iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")


def gibibytes(used_and_total: tuple[float, float]) -> str:
    return "{:.1f} of {:.0f} GiB".format(*(amount / 2**30 for amount in used_and_total))


def command(*arguments: str) -> str:
    """Safe to paste: quoted for the shell, and without characters that a terminal would act on."""
    return shlex.join(["transduce", *map(plain, arguments)])
