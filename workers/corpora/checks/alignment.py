"""Noticing where a corpus slips out of alignment.

A sentence and its translation have similar lengths (Gale and Church 1993). So within a window of pairs the two
sides' lengths correlate; where lines are missing from one side, they correlate only after shifting it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workers.corpora.pair import Pair

WINDOW = 64
MIN_WINDOW = 20
MAX_SHIFT = 10
MAX_REPORTED = 5
# In standard errors of Fisher's z: how far from chance a shifted correlation must be, and how far above the unshifted.
_SIGNIFICANCE = 6.0
_ADVANTAGE = 4.0
# Sides are called unrelated after this many windows in a row of varied lengths that do not correlate.
_UNRELATED_WINDOWS = 4
_UNRELATED_CORRELATION = 0.3
_MIN_SPREAD = 0.2


@dataclass
class Stretch:
    first_line: int
    last_line: int
    # How many pairs later a source's translation stands; None if no small shift explains the stretch.
    shift: int | None
    windows: int = 1


class AlignmentCheck:
    def __init__(self) -> None:
        self._stretches: list[Stretch] = []
        self._open: Stretch | None = None
        # Rows of line number, log source length and log target length.
        self._previous = np.empty((0, 3))

    def add(self, pairs: Sequence[Pair]) -> None:
        """Every batch but the last must be a whole number of windows."""
        rows = np.array([(pair[2], len(pair[0]), len(pair[1])) for pair in pairs], float)
        rows[:, 1:] = np.log(rows[:, 1:] + 5)
        whole = len(rows) - len(rows) % WINDOW
        if whole:
            self._judge(rows[:whole].reshape(-1, WINDOW, 3))
        if len(rows) - whole >= MIN_WINDOW:
            self._judge(rows[None, whole:])
        elif self._open and whole < len(rows):
            self._open.last_line = int(rows[-1, 0])

    def findings(self) -> list[dict[str, Any]]:
        return [{"first_line": s.first_line, "last_line": s.last_line, "shift": s.shift} for s in self._confirmed()]

    def warnings(self) -> list[str]:
        stretches = self._confirmed()
        warnings = [_describe(stretch) for stretch in stretches[:MAX_REPORTED]]
        if len(stretches) > MAX_REPORTED:
            warnings.append(f"{len(stretches) - MAX_REPORTED} more stretches look out of alignment.")
        return warnings

    def _confirmed(self) -> list[Stretch]:
        return [s for s in self._stretches if s.shift is not None or s.windows >= _UNRELATED_WINDOWS]

    def _judge(self, windows: np.ndarray) -> None:
        size = windows.shape[1]
        sources, targets = windows[..., 1], windows[..., 2]
        reach = min(MAX_SHIFT, size // 5)
        shifts = np.arange(-reach, reach + 1)
        correlations = np.stack([_correlation(*_shifted(sources, targets, shift)) for shift in shifts], axis=1)
        scores = np.arctanh(correlations.clip(-0.999, 0.999)) * np.sqrt(size - np.abs(shifts) - 3)
        best = scores.max(axis=1)
        is_shifted = (best > _SIGNIFICANCE) & (best > scores[:, reach] + _ADVANTAGE)
        is_varied = np.minimum(sources.std(axis=1), targets.std(axis=1)) > _MIN_SPREAD
        is_unrelated = is_varied & (correlations[:, reach] < _UNRELATED_CORRELATION)
        for index, window in enumerate(windows):
            current = self._open
            shift = int(shifts[scores[index].argmax()]) if is_shifted[index] else None
            # Once a slip is established, weaker evidence keeps it going.
            persists = current and current.shift and abs(current.shift) <= reach and shift is None
            if current and current.shift and persists and scores[index, reach + current.shift] > scores[index, reach]:
                shift = current.shift
            self._advance(window, shift, shift is not None or bool(is_unrelated[index]))

    def _advance(self, window: np.ndarray, shift: int | None, is_misaligned: bool) -> None:
        current = self._open
        if current and is_misaligned and current.shift == shift:
            current.last_line = int(window[-1, 0])
            current.windows += 1
        elif current or is_misaligned:
            before = current.shift if current else 0
            after = shift if is_misaligned else 0
            line = int(window[0, 0])
            if before is not None and after is not None:
                line = _change_point(np.concatenate([self._previous, window]), before, after)
            if current:
                current.last_line = max(current.first_line, line - 1)
                if current.shift is None and current.windows < _UNRELATED_WINDOWS:
                    self._stretches.pop()
            self._open = Stretch(line, int(window[-1, 0]), shift) if is_misaligned else None
            self._stretches.extend([self._open] if self._open else [])
        self._previous = window


def _shifted(sources: np.ndarray, targets: np.ndarray, shift: int) -> tuple[np.ndarray, np.ndarray]:
    size = sources.shape[-1]
    return sources[..., max(0, -shift) : size - max(0, shift)], targets[..., max(0, shift) : size - max(0, -shift)]


def _correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = first - first.mean(axis=1, keepdims=True), second - second.mean(axis=1, keepdims=True)
    return (first * second).sum(axis=1) / np.sqrt((first**2).sum(axis=1) * (second**2).sum(axis=1) + 1e-9)


def _change_point(rows: np.ndarray, before: int, after: int) -> int:
    """The line from which the shift `after` fits the lengths better than the shift `before`."""
    sources, targets = rows[:, 1], rows[:, 2] - (rows[:, 2] - rows[:, 1]).mean()
    misfit_before, misfit_after = (np.abs(sources - np.roll(targets, -shift)) for shift in (before, after))
    cost = np.concatenate([[0], np.cumsum(misfit_before - misfit_after)[:-1]])
    return int(rows[cost.argmin(), 0])


def _describe(stretch: Stretch) -> str:
    where = f"from about line {stretch.first_line} to about line {stretch.last_line}"
    if stretch.shift is None:
        return f"The sides look misaligned {where}: their lengths are unrelated. Check that they are translations."
    count = f"{abs(stretch.shift)} line{'s' if abs(stretch.shift) > 1 else ''}"
    return (
        f"The sides look misaligned {where}: each translation stands {count} "
        f"{'below' if stretch.shift > 0 else 'above'} its source. Look for missing or extra lines at both ends."
    )
