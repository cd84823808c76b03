"""Trees are scored as EVALB scores them."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from workers.base.errors import BadInput
from workers.metrics.evalb import Totals, TreeScores, count_brackets, f1_of, score_trees
from workers.metrics.measures import TREE_MEASURES
from workers.metrics.scorer import Report, Scorer, Texts
from workers.metrics.significance import Run, bootstrap_p_value
from workers.textfiles.lines import read_lines
from workers.trees.brackets import tree_of, trees_in


class TreeScorer(Scorer):
    measures, deciding = TREE_MEASURES, ("f1",)

    def read_outputs(self, path: Path, encoding: str | None) -> list[str]:
        return read_predictions(path, len(self.references), encoding)

    def scores(self, outputs: Texts) -> TreeScores:
        return score_trees(outputs, self.references)

    def report(self, outputs: Texts, tokenize: str | None, lowercase: bool) -> Report:
        return tree_report(self.scores(outputs))

    def run(self, measure: str, outputs: Texts) -> Run:
        return Run.of([self.sentence_score(*pair)[1] for pair in zip(outputs, self.references, strict=True)], f1_of)

    def p_value(self, measure: str, outputs: tuple[Texts, Texts], runs: tuple[Run, Run]) -> float:
        return bootstrap_p_value(*runs)

    def sentence_score(self, output: str, reference: str) -> tuple[float, Sequence[int]]:
        brackets = count_brackets(output, tree_of(reference)).brackets
        return f1_of(brackets), brackets

    def score_of_counts(self, sums: Sequence[float]) -> float:
        return f1_of(sums)


def read_predictions(path: Path, count: int, encoding: str | None) -> list[str]:
    """A tree to a line may be broken or missing. Trees laid out otherwise must be whole, to be paired."""
    lines = list(read_lines(Path("/dev/stdin") if str(path) == "-" else path, encoding))
    if len(lines) == count:
        return lines
    problem = f"{path} has {len(lines)} lines, but there are {count} reference trees"
    try:
        trees = [str(tree) for tree, _ in trees_in(lines, str(path))]
    except BadInput as error:
        raise BadInput(f"{problem}, and it is no treebank either. {error}") from error
    if len(trees) != count:
        raise BadInput(f"{problem}, and it holds {len(trees)}. Give a line for each, blank where there is no parse.")
    return trees


def tree_report(scores: TreeScores) -> Report:
    return Report(asdict(scores), list(_lines(scores)))


def _lines(scores: TreeScores) -> Iterator[str]:
    def figures(totals: Totals) -> str:
        shares = f"F1 {totals.f1:.2f}, precision {totals.precision:.2f}, recall {totals.recall:.2f}"
        return f"{shares}, complete match {totals.complete_match:.2f} ({totals.sentences:,} sentences)"

    yield f"{figures(scores)}  {scores.signature}"
    yield f"Up to {scores.cutoff} words: {figures(scores.short)}"
    yield f"Mended and kept in the totals: {scores.mended}"
    if scores.evalb.sentences < scores.sentences:
        left_out = f"{scores.error_sentences} error and {scores.skipped_sentences} skipped sentences"
        yield f"Without {left_out}, as EVALB counts: {figures(scores.evalb)}"
