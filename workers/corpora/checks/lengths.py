"""The distribution of sentence lengths."""

from bisect import bisect_left
from collections import Counter
from itertools import accumulate, pairwise
from typing import Any

_BIN_EDGES = (0, 1, 6, 11, 21, 41, 81, 161)


def describe_lengths(counts: Counter[int]) -> dict[str, Any]:
    """Summarises how many sentences there are of each length in words."""
    lengths = sorted(counts) or [0]
    cumulative = list(accumulate(counts[length] for length in lengths))
    words = sum(length * count for length, count in counts.items())

    def percentile(share: float) -> int:
        return lengths[bisect_left(cumulative, share * cumulative[-1])]

    bins = [(low, high - 1) for low, high in pairwise(_BIN_EDGES)]
    histogram: list[dict[str, int | None]] = [
        {"from": low, "to": high, "count": sum(counts[length] for length in range(low, high + 1))} for low, high in bins
    ]
    longer = sum(count for length, count in counts.items() if length >= _BIN_EDGES[-1])
    return {
        "words": words,
        "mean": round(words / max(cumulative[-1], 1), 2),
        "min": lengths[0],
        "median": percentile(0.5),
        "p95": percentile(0.95),
        "p99": percentile(0.99),
        "max": lengths[-1],
        "histogram": [*histogram, {"from": _BIN_EDGES[-1], "to": None, "count": longer}],
    }
