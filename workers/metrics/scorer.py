"""All that is asked of a metric. A task supplies one for each test set."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from workers.metrics.evalb import TreeScores
from workers.metrics.scores import Scores
from workers.metrics.significance import Run

Texts = Sequence[str]


@dataclass(frozen=True)
class Report:
    """Scores in full, as JSON and as lines for a reader."""

    figures: dict[str, Any]
    lines: list[str]


class Scorer(ABC):
    """Outputs are given in the order of the references."""

    measures: ClassVar[tuple[str, ...]]
    deciding: ClassVar[tuple[str, ...]]  # the measures that a promotion goes by, each breaking the ties of the last

    def __init__(self, references: Texts, language: str) -> None:
        self.references, self.language = references, language

    @abstractmethod
    def read_outputs(self, path: Path, encoding: str | None) -> list[str]: ...

    @abstractmethod
    def scores(self, outputs: Texts) -> Scores | TreeScores:
        """They have a field for each of `measures`."""

    @abstractmethod
    def report(self, outputs: Texts, tokenize: str | None, lowercase: bool) -> Report:
        """The options are BLEU's."""

    @abstractmethod
    def run(self, measure: str, outputs: Texts) -> Run: ...

    @abstractmethod
    def p_value(self, measure: str, outputs: tuple[Texts, Texts], runs: tuple[Run, Run]) -> float:
        """Of a paired bootstrap of one model against a baseline, in that order."""

    @abstractmethod
    def sentence_score(self, output: str, reference: str) -> tuple[float, Sequence[int]]:
        """In the first measure, with the counts that add up to a corpus's."""

    @abstractmethod
    def score_of_counts(self, sums: Sequence[float]) -> float: ...
