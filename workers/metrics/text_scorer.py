"""Translations are scored by sacreBLEU."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from workers.base.errors import BadInput
from workers.metrics.measures import TEXT_MEASURES
from workers.metrics.scorer import Report, Scorer, Texts
from workers.metrics.scores import Scores, paper_bleu, score_corpus, tokenizer_for
from workers.metrics.significance import Run
from workers.textfiles.lines import read_lines


class TextScorer(Scorer):
    # BLEU alone is 0 for any model where no sentence has four words.
    measures = deciding = TEXT_MEASURES

    def read_outputs(self, path: Path, encoding: str | None) -> list[str]:
        lines, count = list(read_lines(path, encoding)), len(self.references)
        if len(lines) != count:
            raise BadInput(f"{path} has {len(lines)} lines, but the test set has {count}. They must be aligned.")
        return lines

    def scores(self, outputs: Texts) -> Scores:
        return score_corpus(outputs, [self.references], language=self.language)

    def report(self, outputs: Texts, tokenize: str | None, lowercase: bool) -> Report:
        return text_report(outputs, [self.references], self.language, tokenize, lowercase)

    def run(self, measure: str, outputs: Texts) -> Run:
        metric = self._metric(measure)
        # The two methods that sacreBLEU's own significance tests are built on. It has no public form of them.
        statistics = metric._extract_corpus_statistics(outputs, [self.references])
        return Run.of(statistics, lambda sums: float(metric._compute_score_from_stats(sums).score))

    def p_value(self, measure: str, outputs: tuple[Texts, Texts], runs: tuple[Run, Run]) -> float:
        """That of `sacrebleu --paired-bs`, except that outputs which score alike get 1 where it gives 0.001."""
        logging.getLogger("sacrebleu").setLevel(logging.WARNING)
        systems: Any = [("baseline", outputs[1]), ("variant", outputs[0])]
        _, scores = PairedTest(systems, {"metric": self._metric(measure)}, [self.references], test_type="bs")()
        first, second = next(results for name, results in scores.items() if name != "System")
        return 1.0 if first.score == second.score else float(second.p_value)  # type: ignore[union-attr, arg-type]

    def sentence_score(self, output: str, reference: str) -> tuple[float, Sequence[int]]:
        found = self._sentence_bleu.sentence_score(output, [reference])
        return found.score, [found.sys_len, found.ref_len, *found.counts, *found.totals]

    def score_of_counts(self, sums: Sequence[float]) -> float:
        length, reference_length, *counts = map(round, sums)
        return float(BLEU.compute_bleu(counts[:4], counts[4:], length, reference_length, smooth_method="exp").score)

    @cached_property
    def _tokenize(self) -> str:
        return tokenizer_for(self.language, self.references)

    @cached_property
    def _sentence_bleu(self) -> BLEU:
        return BLEU(tokenize=self._tokenize, effective_order=True)

    def _metric(self, measure: str) -> Any:
        return CHRF() if measure == "chrf" else BLEU(tokenize=self._tokenize)


def text_report(
    outputs: Texts, references: Sequence[Texts], language: str, tokenize: str | None, lowercase: bool
) -> Report:
    scores = score_corpus(outputs, references, tokenize, lowercase, language)
    paper = paper_bleu(outputs, references, language)
    label = "Tokenised BLEU" if tokenize == "moses" else "BLEU"
    lines = [f"{label} {scores.bleu:.2f}  {scores.signature}", f"chrF {scores.chrf:.2f}  {scores.chrf_signature}"]
    if paper:
        lines.append(f"Paper-style BLEU {paper.score:.2f}  {paper.signature} (not comparable with sacreBLEU)")
    papers = {"paper_bleu": paper and paper.score, "paper_signature": paper and paper.signature}
    return Report(asdict(scores) | papers, lines)
