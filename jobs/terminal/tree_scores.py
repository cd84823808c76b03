"""Files of predicted trees, and their scores as the commands print them."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from jobs.terminal.console import print_json, results
from workers.base.errors import BadInput
from workers.metrics.evalb import Totals, TreeScores
from workers.textfiles.lines import read_lines
from workers.trees.brackets import trees_in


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


def print_tree_scores(scores: TreeScores, as_json: bool, **more: float) -> None:
    if as_json:
        print_json(asdict(scores) | more)
    else:
        results.print("\n".join([*_lines(scores), *(f"{name} {value:.2f}" for name, value in more.items())]))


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
