"""Scores a model on sentence pairs. Ranks may each measure a part, to be put together afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass

from model.config import SearchConfig
from workers.base.pair import TextPairs
from workers.engines.length_batches import BATCH_SIZE
from workers.engines.predictor import Predictor
from workers.metrics.evalb import TreeScores
from workers.metrics.scores import Measured, Scores, perplexity
from workers.tasks import Task, task_of


@dataclass(frozen=True)
class Evaluation:
    task: Task
    scores: Scores | TreeScores
    perplexity: float  # per subword token, from the unsmoothed likelihood
    sentences: Sequence[Measured]

    def metrics(self, prefix: str) -> dict[str, float]:
        values = {name: getattr(self.scores, name) for name in self.task.measures} | {"perplexity": self.perplexity}
        return {f"{prefix}_{name}": value for name, value in values.items()}


def measure(model: Predictor, pairs: TextPairs, config: SearchConfig, batch_size: int = BATCH_SIZE) -> list[Measured]:
    sources, references = [source for source, _ in pairs], [reference for _, reference in pairs]
    log_probabilities = model.score(sources, references)
    results = model.search(sources, config, batch_size=batch_size)
    measured = []
    for (source, reference), result, value in zip(pairs, results, log_probabilities, strict=True):
        output = task_of(model.target).as_scored(result.text, reference)
        measured.append(Measured(source, reference, output, result.warnings, value, len(model.target_ids(reference))))
    return measured


def summarize(sentences: Sequence[Measured], target: str) -> Evaluation:
    outputs, references = [s.output for s in sentences], [s.reference for s in sentences]
    log_probability, tokens = sum(s.log_probability for s in sentences), sum(s.tokens for s in sentences)
    scores = task_of(target).scorer(references, target).scores(outputs)
    return Evaluation(task_of(target), scores, perplexity(log_probability, tokens), sentences)
