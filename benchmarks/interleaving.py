"""Runs contenders in turns. A shared machine's speed drifts, so only ratios within one round can be trusted."""

import os
import platform
import re
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median

from tabulate import tabulate

# Does one round's work and returns its figure, such as sentences a second.
Contender = Callable[[], float]


def per_second(work: Callable[[], object], amount: float) -> Contender:
    """A contender whose figure is `amount` over the time that `work` takes."""

    def contender() -> float:
        start = time.perf_counter()
        work()
        return amount / (time.perf_counter() - start)

    return contender


def take_turns(contenders: Mapping[str, Contender], rounds: int, warm_up: bool = True) -> dict[str, list[float]]:
    """Each contender's figure in each round. Every other round runs backward, so that a steady drift cancels."""
    if warm_up:
        for contender in contenders.values():
            contender()
    figures: dict[str, list[float]] = {name: [] for name in contenders}
    for number in range(rounds):
        for name in list(contenders)[:: -1 if number % 2 else 1]:
            figures[name].append(contenders[name]())
    return figures


def ratios(figures: Sequence[float], baseline: Sequence[float]) -> list[float]:
    return [figure / base for figure, base in zip(figures, baseline, strict=True)]


def spread(values: Sequence[float], decimals: int = 2) -> str:
    """The median, then the lowest and the highest."""
    return f"{median(values):,.{decimals}f} ({min(values):,.{decimals}f} to {max(values):,.{decimals}f})"


def table(figures: Mapping[str, Sequence[float]], unit: str, baselines: Sequence[str]) -> str:
    """In Markdown: each contender's figure, and its round-by-round ratio to each baseline."""
    rows = [
        [name, spread(own, 1), *("1" if name == base else spread(ratios(own, figures[base])) for base in baselines)]
        for name, own in figures.items()
    ]
    return tabulate(rows, ["", unit, *(f"× {base}" for base in baselines)], "github", disable_numparse=True)


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.is_file() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return f"{cores} cores of {named[1] if named else platform.machine()}, Python {platform.python_version()}"
