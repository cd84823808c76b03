"""Screening for a treebank. What compares two languages' sentences says nothing of a sentence and its tree."""

from collections.abc import Iterator, Sequence

from workers.base.pair import Pair
from workers.corpora.checks.misalignment import AlignmentCheck, Evidence
from workers.corpora.checks.wrong_language import LanguageCheck
from workers.corpora.held_out import HeldOut, wording
from workers.corpora.screen import RULE_KEYS, Screening
from workers.trees.brackets import tree_of
from workers.trees.tree_words import spelled


class NoLanguageCheck(LanguageCheck):
    def add(self, pairs: Sequence[Pair]) -> None: ...


class _NoAlignmentCheck(AlignmentCheck):
    def add(self, evidence: Evidence) -> None: ...


class _HeldOutTrees(HeldOut):
    def __init__(self, pairs: Sequence[Pair]) -> None:
        self._sources = frozenset(wording(spelled(pair.source)) for pair in pairs)

    def overlaps(self, source: str, target: str) -> bool:
        sentences = (source, *_side_by_side(target)) if self._sources else ()
        return any(wording(spelled(sentence)) in self._sources for sentence in sentences)


class TreebankScreening(Screening):
    _rules = tuple(rule for rule in RULE_KEYS if rule not in ("length_ratio", "copy"))
    _sides = ("source",)
    _held_out_kind, _language_kind, _alignment_kind = _HeldOutTrees, NoLanguageCheck, _NoAlignmentCheck


def _side_by_side(brackets: str) -> Iterator[str]:
    """The words of each phrase just under the root. That is where a parser puts the sentences of one raw line."""
    tree, end = tree_of(brackets), 0
    for phrase in tree.phrases:
        if phrase.start >= end:
            end = phrase.end
            yield " ".join(tree.words[phrase.start : end])
