"""Synthetic pairs: a model, the teacher, writes one side for the side that people wrote.

Its outputs are stored shard by shard, before any is left out. So another dev set or filter translates nothing again,
and a text that has grown at its end only what is new.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from workers.base.directions import Direction
from workers.base.errors import BadInput
from workers.base.files import json_hash
from workers.base.locations import Location
from workers.base.pair import Pair
from workers.bulk.confidence import most_confident
from workers.bulk.pinned import PinnedModel, open_pinned
from workers.bulk.shards import Answer, Backlog, in_shards, read_shard, results_name
from workers.corpora.corpus_config import CleaningRules
from workers.corpora.screen import SUGGESTED_LENGTH_RATIO
from workers.dataset.corpus_files import Source
from workers.dataset.data_config import Corpus
from workers.tasks import task_of
from workers.tasks.task import Written

if TYPE_CHECKING:
    from workers.engines.predictor import Predictor

TRANSLATIONS_FOLDER = "translations"
# Why an output was left out, as a corpus report counts it.
DOUBTFUL, LEAST_CONFIDENT = "doubtful", "least_confident"


def rules_for_synthetic(rules: CleaningRules) -> CleaningRules:
    """What may be worth keeping in a published corpus is a fault in a model's output."""
    ratio = rules.max_length_ratio or SUGGESTED_LENGTH_RATIO
    return rules.model_copy(
        update={"drop_empty": True, "drop_copies": True, "drop_overlap": True, "max_length_ratio": ratio}
    )


@dataclass(frozen=True)
class Teachers:
    storage: Location
    models: Mapping[str, Sequence[PinnedModel]]  # by the MODEL that the job gives

    def results(self, source: Source) -> Location:
        """The folder of all that this teacher has written with these settings."""
        entry = _entry(source)
        settings = {
            "models": [model.digest for model in self._models_of(source)],
            "direction": entry.teachers_direction(source.direction),
            "search": entry.search_keys,
        }
        return self.storage / TRANSLATIONS_FOLDER / results_name(settings)

    def recipe(self, source: Source) -> list[Any]:
        """With the files' content, it decides the pairs."""
        return [_entry(source).method, self.results(source).name, _entry(source).keep]

    def origin(self, source: Source) -> dict[str, Any]:
        entry, models = _entry(source), self._models_of(source)
        return {
            "method": entry.method,
            "side": "source" if entry.back_translate else "target",
            "models": [model.name for model in models],
            "model_digests": [model.digest for model in models],
            "licence_notices": [model.licence_notice for model in models if model.licence_notice],
            **entry.search_keys,
            "keep": entry.keep,
        }

    def backlog(self, source: Source, run_folder: Location) -> Backlog:
        backlog = Backlog(run_folder, self.results(source))
        for shard, lines in _shards(source, Counter()):
            backlog.add(shard, len(lines), sum(map(len, shard["texts"])))
        return backlog

    def answer(self, source: Source, device: str) -> Answer:
        entry = _entry(source)
        direction = entry.teachers_direction(source.direction)
        return _Teacher(self._models_of(source), self.storage, device, direction, entry.search_keys)

    def pairs(self, source: Source, skipped: Counter[str]) -> Iterator[Pair]:
        """Once the backlog is worked off. Each has the line of its human side."""
        entry, results = _entry(source), self.results(source)
        for shard, lines in _shards(source, skipped):
            if not (place := results / json_hash(shard)).exists():
                raise BadInput(
                    f"{source}, line {lines[0]}: the text has changed since {entry.teacher} translated it, or "
                    f"{results} was deleted."
                )
            outputs = [Written(*each) for each in read_shard(place)]
            kept = most_confident(dict(enumerate(each.confidence for each in outputs)), entry.keep)
            for index, ((given, output, confidence), line) in enumerate(zip(outputs, lines, strict=True)):
                if index in kept:
                    yield Pair(output, given, line) if entry.back_translate else Pair(given, output, line)
                else:
                    skipped[DOUBTFUL if confidence is None else LEAST_CONFIDENT] += 1

    def _models_of(self, source: Source) -> Sequence[PinnedModel]:
        return self.models[str(_entry(source).teacher)]


def _entry(source: Source) -> Corpus:
    assert source.taught
    return source.taught


def _shards(source: Source, skipped: Counter[str]) -> Iterator[tuple[dict[str, Any], list[int]]]:
    # Only a treebank's sentences are read otherwise than raw text, so other corpora share the outputs for their side.
    is_tokenized = source.has_pairs and task_of(source.direction.target).pairs_are_tokenized
    for shard in in_shards(source.teachers_texts(skipped), lambda each: len(each[0])):
        yield {"texts": [text for text, _ in shard], "tokenized": is_tokenized}, [line for _, line in shard]


@dataclass(frozen=True)
class _Teacher:
    models: Sequence[PinnedModel]
    storage: Location
    device: str
    direction: Direction
    search_keys: dict[str, Any]

    @cached_property
    def _model(self) -> "Predictor":
        return open_pinned(self.models, self.storage, self.device).towards(*self.direction)

    def __call__(self, shard: dict[str, Any]) -> list[Written]:
        search = replace(self._model.decode, **self.search_keys)
        return task_of(self.direction.target).written(self._model, shard["texts"], search, shard["tokenized"])
