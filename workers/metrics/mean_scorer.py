"""Scores sentences of several directions. Each direction is scored as its language needs, and counts equally."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from workers.metrics.scorer import Texts
from workers.metrics.scores import Scores
from workers.metrics.significance import Run, bootstrap_p_value
from workers.metrics.text_scorer import TextScorer


class MeanScorer(TextScorer):
    def __init__(self, references: Texts, languages: Mapping[tuple[int, ...], str]) -> None:
        """`languages` has each direction's target, by the positions of its sentences."""
        super().__init__(references, "")
        self._parts = {rows: TextScorer(_picked(references, rows), language) for rows, language in languages.items()}

    def scores(self, outputs: Texts) -> Scores:
        parts = [scorer.scores(_picked(outputs, rows)) for rows, scorer in self._parts.items()]
        return replace(
            parts[0],
            bleu=fmean(part.bleu for part in parts),
            chrf=fmean(part.chrf for part in parts),
            signature=f"mean of {len(parts)} directions, {' and '.join(dict.fromkeys(p.signature for p in parts))}",
            sentences=len(outputs),
            reference_tokens=sum(part.reference_tokens for part in parts),
        )

    def run(self, measure: str, outputs: Texts) -> Run:
        return Run.mean([scorer.run(measure, _picked(outputs, rows)) for rows, scorer in self._parts.items()])

    def p_value(self, measure: str, outputs: tuple[Texts, Texts], runs: tuple[Run, Run]) -> float:
        return bootstrap_p_value(*runs)


def _picked(texts: Texts, rows: Sequence[int]) -> list[str]:
    return [texts[row] for row in rows]
