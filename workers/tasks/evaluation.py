"""Scores a model on sentence pairs. Ranks may each measure a part, to be put together afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import TYPE_CHECKING

from model.config import SearchConfig
from workers.base.directions import Direction, Example
from workers.base.pair import TextPairs
from workers.engines.length_batches import BATCH_SIZE
from workers.metrics.evalb import TreeScores
from workers.metrics.mean_scorer import MeanScorer
from workers.metrics.scorer import Scorer
from workers.metrics.scores import Measured, Scores, perplexity
from workers.tasks import Task, task_of

if TYPE_CHECKING:
    from workers.engines.predictor import Predictor


@dataclass(frozen=True)
class Evaluation:
    task: Task
    scores: Scores | TreeScores
    perplexity: float  # per subword token, from the unsmoothed likelihood
    sentences: Sequence[Measured]
    by_direction: dict[str, "Evaluation"] = field(default_factory=dict)  # if there are several

    def metrics(self, prefix: str) -> dict[str, float]:
        values = {name: getattr(self.scores, name) for name in self.task.measures} | {"perplexity": self.perplexity}
        metrics = {f"{prefix}_{name}": value for name, value in values.items()}
        for direction, own in self.by_direction.items():
            metrics |= {f"{key}_{direction}": value for key, value in own.metrics(prefix).items()}
        return metrics


def measure(model: "Predictor", pairs: TextPairs, config: SearchConfig, batch_size: int = BATCH_SIZE) -> list[Measured]:
    sources, references = [source for source, _ in pairs], [reference for _, reference in pairs]
    log_probabilities = model.score(sources, references)
    results = model.search(sources, config, batch_size=batch_size)
    measured = []
    for (source, reference), result, value in zip(pairs, results, log_probabilities, strict=True):
        output = task_of(model.target).as_scored(result.text, reference)
        tokens = len(model.target_ids(reference))
        measured.append(Measured(source, reference, output, result.warnings, value, tokens, str(model.direction)))
    return measured


def measure_examples(model: "Predictor", examples: Sequence[Example], config: SearchConfig) -> list[Measured]:
    measured = []
    for direction, run in groupby(examples, lambda example: example.direction):
        own = measure(model.towards(*direction), [example[:2] for example in run], config)
        measured += [replace(each, direction=str(direction)) for each in own]  # in the examples' spelling
    return measured


def scorer_for(sentences: Sequence[Measured], target: str) -> Scorer:
    """`target` is for sentences that name no direction."""
    rows: dict[str, list[int]] = {}
    for row, sentence in enumerate(sentences):
        rows.setdefault(sentence.direction, []).append(row)
    languages = {tuple(own): Direction.parse(name).target if name else target for name, own in rows.items()}
    references = [sentence.reference for sentence in sentences]
    if len(languages) > 1:
        return MeanScorer(references, languages)
    return task_of(target).scorer(references, next(iter(languages.values()), target))


def summarize(sentences: Sequence[Measured], target: str) -> Evaluation:
    scores = scorer_for(sentences, target).scores([sentence.output for sentence in sentences])
    surprise = perplexity(sum(s.log_probability for s in sentences), sum(s.tokens for s in sentences))
    names = dict.fromkeys(sentence.direction for sentence in sentences)
    parts = {name: summarize([s for s in sentences if s.direction == name], target) for name in names if len(names) > 1}
    return Evaluation(task_of(target), scores, surprise, sentences, parts)
