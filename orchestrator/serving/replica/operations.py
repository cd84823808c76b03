"""What a model can be asked to do to a batch. `run` is called on the model's thread."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, cast

from model.config import SearchConfig
from orchestrator.serving.replica.served import ServedModel
from workers.base.errors import WorkFailed
from workers.translation.requests import TextRequest

if TYPE_CHECKING:
    from workers.parsing.parser import Parser
    from workers.tasks.predictors import Model
    from workers.translation.translator import Translator

SAMPLE = "A small dog runs."
SAMPLE_EXTRA_LENGTH = 8


@dataclass(frozen=True)
class ModelTask:
    model: ServedModel
    opened: "Model" = field(compare=False)

    @property
    def weight(self) -> int:
        return 1


@dataclass(frozen=True)
class Search(ModelTask):
    search: SearchConfig
    n_best: int

    @property
    def weight(self) -> int:
        return self.search.beam

    def run(self, items: list[Any]) -> list[Any]:
        """Takes a translator's segments, each with its plan, or a parser's parts."""
        results = self._search(items, self.search, self.n_best, len(items))
        _check_finite([candidate.score for result in results for candidate in result.candidates])
        return results

    @property
    def _search(self) -> Callable[..., list[Any]]:
        if self.model.parses:
            return cast("Parser", self.opened).parse_parts
        return cast("Translator", self.opened).translate_segments


class Score(ModelTask):
    def run(self, items: list[tuple[str, str]]) -> list[float]:
        scores = self.opened.score([source for source, _ in items], [target for _, target in items])
        _check_finite(scores)
        return scores


class Prove(ModelTask):
    """Shows that a model can answer. It says nothing of how well."""

    def run(self, items: list[str]) -> list[Any]:
        search = Search(self.model, self.opened, replace(self.opened.decode, extra_length=SAMPLE_EXTRA_LENGTH), 1)
        if self.model.parses:
            return search.run([cast("Parser", self.opened).plan(text, False).parts[0] for text in items])
        plans = [cast("Translator", self.opened).plan(TextRequest(text)) for text in items]
        results = search.run([(plan, plan.segments[0]) for plan in plans])
        # In 8 bits, weights that are not numbers can pass for some that are. Scoring uses them as they were trained.
        Score(self.model, self.opened).run([(SAMPLE, SAMPLE)])
        return results


def _check_finite(scores: list[float]) -> None:
    if not all(map(math.isfinite, scores)):
        raise WorkFailed("The model's scores are not finite numbers.")
