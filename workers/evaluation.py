"""Scores a model on sentence pairs. Ranks may each measure a part, to be put together afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass

from model.config import SearchConfig
from workers.data.prepared import TextPairs
from workers.scoring import Measured, Scores, perplexity, score_corpus, tokenizer_for
from workers.translation.defaults import BATCH_SIZE
from workers.translation.translator import Translator


@dataclass(frozen=True)
class Evaluation:
    scores: Scores
    perplexity: float  # per subword token, from the unsmoothed likelihood
    sentences: Sequence[Measured]

    def metrics(self, prefix: str) -> dict[str, float]:
        values = {"bleu": self.scores.bleu, "chrf": self.scores.chrf, "perplexity": self.perplexity}
        return {f"{prefix}_{name}": value for name, value in values.items()}


def measure(
    translator: Translator, pairs: TextPairs, config: SearchConfig, batch_size: int = BATCH_SIZE
) -> list[Measured]:
    sources, references = [source for source, _ in pairs], [reference for _, reference in pairs]
    log_probabilities = translator.score(sources, references)
    results = translator.search(sources, config, batch_size=batch_size)
    return [
        Measured(source, reference, result.text, result.warnings, value, len(translator.sentence_ids(reference)))
        for (source, reference), result, value in zip(pairs, results, log_probabilities, strict=True)
    ]


def summarize(sentences: Sequence[Measured], target_language: str) -> Evaluation:
    outputs, references = [s.output for s in sentences], [s.reference for s in sentences]
    scores = score_corpus(outputs, [references], tokenizer_for(target_language))
    log_probability, tokens = sum(s.log_probability for s in sentences), sum(s.tokens for s in sentences)
    return Evaluation(scores, perplexity(log_probability, tokens), sentences)
