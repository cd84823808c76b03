"""Noticing where a corpus slips out of alignment.

A sentence and its translation have similar lengths (Gale and Church 1993). So within a window of pairs the two
sides' lengths correlate; where lines are missing from one side, they correlate only after shifting it.
Questions are compared likewise, because lengths say nothing in a corpus that is sorted by length.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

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
# Fewer questions than this can line up by chance.
_MIN_QUESTIONS = 4
_QUESTION_MARKS = {"?", "？", "؟"}
# A pair's row holds its line number, then these measures of its source and target.
_LENGTHS, _QUESTIONS = slice(1, 3), slice(3, 5)


@dataclass
class Stretch:
    first_line: int
    last_line: int
    # How many pairs later a source's translation stands; None if no small shift explains the stretch.
    shift: int | None
    windows: int = 1


@dataclass(frozen=True)
class _Windows:
    """Windows of one size."""

    rows: np.ndarray  # [windows, pairs, 5]
    scores: np.ndarray  # [windows, shifts], with no shift in the middle
    is_shifted: np.ndarray
    is_unrelated: np.ndarray


@dataclass(frozen=True)
class Evidence:
    judged: list[_Windows]
    # Where the pairs end, if the last few are too few to judge.
    unjudged_line: int | None


def gather_evidence(sides: Sequence[str], lines: np.ndarray) -> Evidence:
    """Sources and targets alternate. Every batch of a corpus but the last must be a whole number of windows."""
    lengths = np.log(np.array(list(map(len, sides)), float) + 5)
    questions = np.array([side[-1:] in _QUESTION_MARKS for side in sides])
    rows = np.column_stack([lines, lengths.reshape(-1, 2), questions.reshape(-1, 2)])
    rest = len(rows) % WINDOW
    whole = len(rows) - rest
    judged = [_judge(rows[:whole].reshape(-1, WINDOW, 5))] if whole else []
    if rest >= MIN_WINDOW:
        judged.append(_judge(rows[None, whole:]))
    return Evidence(judged, int(lines[-1]) if 0 < rest < MIN_WINDOW else None)


class AlignmentCheck:
    def __init__(self) -> None:
        self._stretches: list[Stretch] = []
        self._open: Stretch | None = None
        self._previous = np.empty((0, 5))

    def add(self, evidence: Evidence) -> None:
        """In the corpus's order."""
        for windows in evidence.judged:
            self._follow(windows)
        if self._open and evidence.unjudged_line is not None:
            self._open.last_line = evidence.unjudged_line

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

    def _follow(self, windows: _Windows) -> None:
        reach = windows.scores.shape[1] // 2
        for index, (window, scores) in enumerate(zip(windows.rows, windows.scores, strict=True)):
            shift = int(scores.argmax()) - reach if windows.is_shifted[index] else None
            ongoing = self._open.shift if self._open else None
            # An established slip lasts until the evidence is against it.
            if ongoing and abs(ongoing) <= reach and scores.max() < scores[reach + ongoing] + _ADVANTAGE:
                shift = ongoing
            self._advance(window, shift, shift is not None or bool(windows.is_unrelated[index]))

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


def _judge(windows: np.ndarray) -> _Windows:
    size = windows.shape[1]
    lengths, questions = windows[..., _LENGTHS], windows[..., _QUESTIONS]
    reach = min(MAX_SHIFT, size // 5)
    shifts = np.arange(-reach, reach + 1)
    by_length, by_question = (
        np.stack([_correlation(measure, shift) for shift in shifts], axis=1) for measure in (lengths, questions)
    )
    asked = questions.sum(axis=1)
    by_question *= np.minimum(asked, size - asked).min(axis=1, keepdims=True) >= _MIN_QUESTIONS
    evidence = np.arctanh(by_length.clip(-0.999, 0.999)) + np.arctanh(by_question.clip(-0.95, 0.95))
    scores = evidence * np.sqrt(size - np.abs(shifts) - 3)
    best, unshifted = scores.max(axis=1), scores[:, reach]
    is_shifted = (best > _SIGNIFICANCE) & (best > unshifted + _ADVANTAGE)
    is_varied = lengths.std(axis=1).min(axis=1) > _MIN_SPREAD
    return _Windows(windows, scores, is_shifted, is_varied & (by_length[:, reach] < _UNRELATED_CORRELATION))


def _correlation(windows: np.ndarray, shift: int) -> np.ndarray:
    """[windows, pairs, side] -> [windows]: each source against the target `shift` pairs later."""
    size = windows.shape[1]
    first = windows[:, max(0, -shift) : size - max(0, shift), 0]
    second = windows[:, max(0, shift) : size - max(0, -shift), 1]
    first, second = first - first.mean(axis=1, keepdims=True), second - second.mean(axis=1, keepdims=True)
    return (first * second).sum(axis=1) / np.sqrt((first**2).sum(axis=1) * (second**2).sum(axis=1) + 1e-9)


def _change_point(rows: np.ndarray, before: int, after: int) -> int:
    """The line from which the shift `after` fits better than the shift `before`."""
    sources, targets = (rows[:, side::2] - rows[:, side::2].mean(axis=0) for side in (1, 2))
    misfit_before, misfit_after = (
        np.abs(sources - np.roll(targets, -shift, axis=0)).sum(axis=1) for shift in (before, after)
    )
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
