"""Labelled bracket scores as EVALB counts them, except that no sentence is left out of the totals."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from workers.base.errors import BadInput
from workers.base.pair import excerpt
from workers.textfiles.lines import read_lines
from workers.trees.brackets import mended_tree, tree_of
from workers.trees.tree import ANY_TAG, Phrase, Tree


@dataclass(frozen=True)
class Parameters:
    name: str
    labelled: bool = True
    cutoff: int = 40
    deleted: frozenset[str] = frozenset()
    deleted_for_length: frozenset[str] = frozenset()
    # Each maps a label or a word to the one that it counts as.
    equal_labels: dict[str, str] = field(default_factory=dict)
    equal_words: dict[str, str] = field(default_factory=dict)

    @property
    def signature(self) -> str:
        return f"evalb|prm:{self.name}|root:dropped|sentences:all"


COLLINS = Parameters(
    "COLLINS",
    deleted=frozenset(["TOP", "-NONE-", ",", ":", "``", "''", "."]),
    deleted_for_length=frozenset(["-NONE-"]),
    equal_labels={"PRT": "ADVP"},
)


def read_parameters(path: Path) -> Parameters:
    found = Parameters(path.stem)
    for number, line in enumerate(read_lines(path), 1):
        match [] if line.startswith("#") else line.split():
            case [] | ["DEBUG" | "MAX_ERROR", _]:
                pass
            case ["LABELED", "0" | "1" as value]:
                found = replace(found, labelled=value == "1")
            case ["CUTOFF_LEN", value] if value.isdecimal() and len(value) < 10:
                found = replace(found, cutoff=int(value))
            case ["DELETE_LABEL", label]:
                found = replace(found, deleted=found.deleted | {label})
            case ["DELETE_LABEL_FOR_LENGTH", label]:
                found = replace(found, deleted_for_length=found.deleted_for_length | {label})
            case ["EQ_LABEL" | "EQ_WORD" as key, first, second]:
                equal = found.equal_labels if key == "EQ_LABEL" else found.equal_words
                kept, merged = equal.get(first, first), equal.get(second, second)
                equal.update({name: kept for name in [second, *equal] if equal.get(name, name) == merged})
            case _:
                raise BadInput(f"{path}, line {number}: '{excerpt(line, 60)}' is not a parameter of EVALB.")
    return found


@dataclass(frozen=True)
class Counts:
    matched: int
    gold: int
    predicted: int
    length: int
    # EVALB skips an empty parse, and calls other words than the reference's an error. It leaves both out.
    status: Literal["valid", "error", "skip"]
    mended: bool

    @property
    def brackets(self) -> tuple[int, int, int]:
        return self.matched, self.gold, self.predicted


def f1_of(sums: Sequence[float]) -> float:
    """Of summed `Counts.brackets`."""
    matched, gold, predicted = sums
    return 200 * matched / (gold + predicted) if matched else 0.0


def count_brackets(output: str, gold: Tree, parameters: Parameters = COLLINS) -> Counts:
    predicted, faults = mended_tree(output)
    if set(predicted.tags) == {ANY_TAG}:
        predicted = with_tags_of(gold, predicted)
    wanted, found = _scored(gold, parameters), _scored(predicted, parameters)
    status: Literal["valid", "error", "skip"] = "valid"
    if found.words != wanted.words:
        status = "error" if found.words else "skip"
        # A parser's own tags may differ from the reference's on what is punctuation.
        found = _scored(with_tags_of(gold, predicted), parameters)
    matched = (Counter(wanted.phrases) & Counter(found.phrases)).total()
    length = sum(tag not in parameters.deleted_for_length for tag in gold.tags)
    mended = bool(faults) or status != "valid"
    return Counts(matched, len(wanted.phrases), len(found.phrases), length, status, mended)


def with_tags_of(gold: Tree, predicted: Tree) -> Tree:
    """Word by word, as far as both go."""
    tags, predicted = gold.cleaned().tags, predicted.cleaned()
    return replace(predicted, tags=(tags + (ANY_TAG,) * len(predicted.words))[: len(predicted.words)])


def _scored(tree: Tree, parameters: Parameters) -> Tree:
    tree = tree.keeping(tag not in parameters.deleted for tag in tree.tags).with_bare_labels()
    phrases = (
        Phrase(parameters.equal_labels.get(label, label) if parameters.labelled else "", start, end)
        for label, start, end in tree.phrases
        if label not in parameters.deleted
    )
    return Tree(tuple(parameters.equal_words.get(word, word) for word in tree.words), tree.tags, tuple(phrases))


@dataclass(frozen=True)
class Totals:
    f1: float
    precision: float
    recall: float
    complete_match: float
    sentences: int

    @staticmethod
    def of(sentences: Iterable[Counts]) -> "Totals":
        brackets = [each.brackets for each in sentences]
        matched, gold, predicted = (sum(each[index] for each in brackets) for index in range(3))
        complete = sum(len(set(each)) == 1 for each in brackets)
        shares = [100 * part / (whole or 1) for part, whole in ((matched, predicted), (matched, gold))]
        f1 = f1_of((matched, gold, predicted))
        return Totals(f1, shares[0], shares[1], 100 * complete / (len(brackets) or 1), len(brackets))


@dataclass(frozen=True)
class TreeScores(Totals):
    signature: str
    mended: int
    error_sentences: int
    skipped_sentences: int
    cutoff: int
    short: Totals  # of sentences up to the cutoff
    evalb: Totals  # without error and skipped sentences


def score_trees(
    outputs: Sequence[str], references: Sequence[Tree | str], parameters: Parameters = COLLINS
) -> TreeScores:
    if not references or len(outputs) != len(references):
        raise BadInput(f"{len(outputs)} outputs cannot be scored against {len(references)} trees.")
    golds = [tree_of(each) if isinstance(each, str) else each for each in references]
    counts = [count_brackets(output, gold, parameters) for output, gold in zip(outputs, golds, strict=True)]
    statuses = Counter(each.status for each in counts)
    return TreeScores(
        **vars(Totals.of(counts)),
        signature=parameters.signature,
        mended=sum(each.mended for each in counts),
        error_sentences=statuses["error"],
        skipped_sentences=statuses["skip"],
        cutoff=parameters.cutoff,
        short=Totals.of(each for each in counts if each.length <= parameters.cutoff),
        evalb=Totals.of(each for each in counts if each.status == "valid"),
    )
