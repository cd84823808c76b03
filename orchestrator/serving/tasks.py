"""What a model can be asked to do to a batch. `run` is called on the model's thread."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from model.config import SearchConfig
from orchestrator.serving.served import ServedModel
from workers.errors import WorkFailed
from workers.translation.requests import TextRequest
from workers.translation.results import Translation

if TYPE_CHECKING:
    from workers.translation.planning import Plan
    from workers.translation.segments import Segment
    from workers.translation.translator import Translator

SAMPLE = "A small dog runs."
SAMPLE_EXTRA_LENGTH = 8


@dataclass(frozen=True)
class ModelTask:
    model: ServedModel
    translator: "Translator" = field(compare=False)

    @property
    def weight(self) -> int:
        return 1


@dataclass(frozen=True)
class Translate(ModelTask):
    search: SearchConfig
    n_best: int

    @property
    def weight(self) -> int:
        return self.search.beam

    def run(self, items: list[tuple["Plan", "Segment"]]) -> list[Translation]:
        results = self.translator.translate_segments(items, self.search, self.n_best, len(items))
        _check_finite([candidate.score for result in results for candidate in result.candidates])
        return results


class Score(ModelTask):
    def run(self, items: list[tuple[str, str]]) -> list[float]:
        scores = self.translator.score([source for source, _ in items], [target for _, target in items])
        _check_finite(scores)
        return scores


class Prove(ModelTask):
    """Shows that a model can answer. It says nothing of how well."""

    def run(self, items: list[str]) -> list[Translation]:
        search = replace(self.translator.decode, extra_length=SAMPLE_EXTRA_LENGTH)
        plans = [self.translator.plan(TextRequest(text)) for text in items]
        results = Translate(self.model, self.translator, search, 1).run([(plan, plan.segments[0]) for plan in plans])
        # In 8 bits, weights that are not numbers can pass for some that are. Scoring uses them as they were trained.
        Score(self.model, self.translator).run([(SAMPLE, SAMPLE)])
        return results


def _check_finite(scores: list[float]) -> None:
    if not all(map(math.isfinite, scores)):
        raise WorkFailed("The model's scores are not finite numbers.")
