"""Recognises a dev or test sentence in training text, also where it is typed or tokenised in another way."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import regex

from workers.base.pair import Pair
from workers.base.tasks import TREE
from workers.trees.brackets import tree_of
from workers.trees.tree_words import spelled

# Turkish İ folds to an i with a further dot.
_NOT_WORDING = regex.compile(r"(?V1)[[^\p{L}\p{M}\p{N}]\u0307]+")
# Deleting these first leaves most sentences nothing else to delete, and is six times as fast.
_ASCII_NOT_WORDING = bytes(code for code in range(128) if not chr(code).isalnum())


def wording(text: str) -> str:
    """The letters and digits, without case. A text that has none is known by its other characters."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("ı", "i")
    rest = folded.encode().translate(None, _ASCII_NOT_WORDING).decode()
    return rest if rest.isalnum() else _NOT_WORDING.sub("", rest) or "".join(folded.split())


@dataclass(frozen=True)
class HeldOut:
    sources: frozenset[str]
    targets: frozenset[str]
    of_trees: bool

    @staticmethod
    def of(pairs: Iterable[Pair], target: str) -> "HeldOut":
        pairs = list(pairs)
        if target == TREE:
            return HeldOut(frozenset(wording(spelled(pair.source)) for pair in pairs), frozenset(), True)
        sources = frozenset(wording(pair.source) for pair in pairs)
        targets = frozenset(wording(pair.target) for pair in pairs)
        return HeldOut(sources, targets, False)

    def overlaps(self, source: str, target: str) -> bool:
        if not self.sources:
            return False
        if self.of_trees:
            return any(wording(spelled(sentence)) in self.sources for sentence in (source, *_side_by_side(target)))
        return wording(source) in self.sources or wording(target) in self.targets


def _side_by_side(brackets: str) -> Iterator[str]:
    """The words of each phrase just under the root. That is where a parser puts the sentences of one raw line."""
    tree, end = tree_of(brackets), 0
    for phrase in tree.phrases:
        if phrase.start >= end:
            end = phrase.end
            yield " ".join(tree.words[phrase.start : end])
