"""Scores a model on sentence pairs. Ranks may each measure a part, to be put together afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass

from model.config import SearchConfig
from workers.base.tasks import TREE, Task, task_of
from workers.dataset.prepared import TextPairs
from workers.engines.defaults import BATCH_SIZE
from workers.metrics.evalb import TreeScores, with_tags_of
from workers.metrics.scores import Measured, Scores, corpus_scores, perplexity
from workers.parsing.parses import Parse
from workers.tasks.predictors import Model
from workers.translation.results import Translation
from workers.trees.brackets import tree_of


@dataclass(frozen=True)
class Evaluation:
    task: Task
    scores: Scores | TreeScores
    perplexity: float  # per subword token, from the unsmoothed likelihood
    sentences: Sequence[Measured]

    def metrics(self, prefix: str) -> dict[str, float]:
        values = {name: getattr(self.scores, name) for name in self.task.measures} | {"perplexity": self.perplexity}
        return {f"{prefix}_{name}": value for name, value in values.items()}


def measure(model: Model, pairs: TextPairs, config: SearchConfig, batch_size: int = BATCH_SIZE) -> list[Measured]:
    sources, references = [source for source, _ in pairs], [reference for _, reference in pairs]
    log_probabilities = model.score(sources, references)
    results: Sequence[Parse | Translation] = model.search(sources, config, batch_size=batch_size)
    measured = []
    for (source, reference), result, value in zip(pairs, results, log_probabilities, strict=True):
        output = output_to_score(model, result.text, reference)
        measured.append(Measured(source, reference, output, result.warnings, value, len(model.target_ids(reference))))
    return measured


def output_to_score(model: Model, output: str, reference: str) -> str:
    """EVALB knows punctuation by its tags, so with the reference's it can score a tree as it is."""
    return str(with_tags_of(tree_of(reference), tree_of(output))) if model.target == TREE else output


def summarize(sentences: Sequence[Measured], target: str) -> Evaluation:
    outputs, references = [s.output for s in sentences], [s.reference for s in sentences]
    log_probability, tokens = sum(s.log_probability for s in sentences), sum(s.tokens for s in sentences)
    scores = corpus_scores(outputs, references, target)
    return Evaluation(task_of(target), scores, perplexity(log_probability, tokens), sentences)
