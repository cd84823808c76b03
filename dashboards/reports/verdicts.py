"""What a comparison comes to, in words. Pages and printed tables say it before they give any other figure."""

from collections.abc import Sequence
from typing import Any

from workers.metrics.comparison import UNCLEAR, UNMEASURED
from workers.metrics.measures import METRIC_NAMES, is_better

Row = dict[str, Any]


def finding_of(report: dict[str, Any], row: Row) -> str:
    """The row's finding, led by its direction. One run shows that a model is better, but not that its settings are."""
    if row["finding"] != UNMEASURED:
        return row["finding"] or ""
    gains, loses = ("ahead", "behind") if "sweep_id" in report else ("better", "worse")
    return f"{gains if is_better(report['metric'], row['difference']) else loses}; {UNMEASURED}"


def verdict_on(report: dict[str, Any]) -> str:
    """Empty for a sweep in which no trial has finished."""
    if "sweep_id" in report:
        return _of_sweep(report) if report["winner"] else ""
    metric, rows = report["metric"], report["rows"]
    return of_two([row["name"] for row in rows], metric, [row[metric] for row in rows], rows[1]["test_set_interval"])


def of_two(names: Sequence[str], metric: str, scores: Sequence[float], interval: Sequence[float]) -> str:
    """`interval` is over sentences, and of the second's score less the first's."""
    low, high = interval
    is_clear = not low <= 0 <= high
    one, other = 1, 0
    if is_clear and not is_better(metric, scores[1] - scores[0]):
        one, other, low, high = 0, 1, -high, -low
    claim = "{} is better than {}" if is_clear else "No clear difference between {} and {}"
    figures = f"{METRIC_NAMES[metric]} {scores[one]:.2f} against {scores[other]:.2f}"
    margin = f"{scores[one] - scores[other]:+.2f}; 95% interval over sentences {low:+.2f} to {high:+.2f}"
    return f"{claim.format(names[one], names[other])}: {figures} ({margin})."


def _of_sweep(report: dict[str, Any]) -> str:
    metric, name = report["metric"], report["winner"]
    winner = next(row for row in report["rows"] if row["name"] == name)
    others = [row for row in report["rows"] if row is not winner and row[metric] is not None]
    is_clear, standing = _standing(winner, others, name == report["baseline"])
    seeds = winner["finished_seeds"]
    score = f"dev {METRIC_NAMES[metric]} {winner[metric]:.2f}" + (f" as the mean of {seeds} seeds" if seeds > 1 else "")
    if report["status"] != "succeeded":
        return f"Ahead so far: {name}, with {score}. {standing}"
    return f"{'Winner' if is_clear else 'No clear winner. Chosen'}: {name}, with {score}. {standing}"


def _standing(winner: Row, others: list[Row], is_baseline: bool) -> tuple[bool, str]:
    """Whether it clearly won, and why. Variants are tested against the baseline only, and not against each other."""
    findings = [row["finding"] for row in others]
    if not others:
        return False, "No other variant has finished."
    if is_baseline:
        if set(findings) == {"worse"}:
            return True, "Every other variant that finished is worse."
        return False, "No variant was shown to be better than this, the baseline."
    if winner["finding"] == "better":
        if rivals := findings.count("better"):
            return False, f"It is one of {rivals + 1} variants that are better than the baseline."
        return True, "It is better than the baseline."
    if winner["finding"] == UNMEASURED:
        return False, "One seed cannot show whether it really differs from the baseline."
    if UNCLEAR in (winner["finding"] or ""):
        return False, "It shows no clear difference from the baseline."
    return False, "It could not be tested against the baseline."
