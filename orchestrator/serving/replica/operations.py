"""What a model can be asked to do to a batch. `run` is called on the model's thread."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from model.config import SearchConfig
from orchestrator.serving.replica.served_models import ServedModel
from workers.base.errors import WorkFailed

if TYPE_CHECKING:
    from workers.engines.predictor import Predictor

SAMPLE = "A small dog runs."
SAMPLE_EXTRA_LENGTH = 8


@dataclass(frozen=True)
class ModelOperation:
    model: ServedModel
    opened: "Predictor"  # for one direction

    @property
    def weight(self) -> int:
        return 1


@dataclass(frozen=True)
class Search(ModelOperation):
    search: SearchConfig
    n_best: int

    @property
    def weight(self) -> int:
        return self.search.beam

    def run(self, items: list[Any]) -> list[Any]:
        results = self.opened.search_parts(items, self.search, self.n_best, len(items))
        _check_finite([candidate.score for result in results for candidate in result.candidates])
        return results


class DocumentSearch(Search):
    """Equal to no `Search`, so a text never shares a document's batch, and waits only for the one under way."""


class Score(ModelOperation):
    def run(self, items: list[tuple[str, str]]) -> list[float]:
        scores = self.opened.score([source for source, _ in items], [target for _, target in items])
        _check_finite(scores)
        return scores


class Prove(ModelOperation):
    """Shows that a model can answer. It says nothing of how well."""

    def run(self, items: list[str]) -> list[Any]:
        opened = self.opened.towards(*self.opened.directions.first)
        search = Search(self.model, opened, replace(opened.decode, extra_length=SAMPLE_EXTRA_LENGTH), 1)
        return search.run([opened.parts_of(text)[0] for text in items])


def _check_finite(scores: list[float]) -> None:
    if not all(map(math.isfinite, scores)):
        raise WorkFailed("The model's scores are not finite numbers.")
