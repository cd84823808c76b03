"""Reads Penn-style brackets: strictly from a treebank, and forgivingly from a parser's output."""

import re
from collections.abc import Iterable, Iterator

from workers.base.errors import BadInput
from workers.base.pair import excerpt
from workers.trees.tree import ANY_TAG, ROOT_LABELS, SPACES, Phrase, Tree

MAX_TREE_TOKENS = 100_000
_TOKEN = re.compile(f"[()]|[^(){SPACES}]+")
# The copyright notice at the head of some Penn Treebank files.
_NOTICE = "*x*"


class _Builder:
    def __init__(self, tokens: list[str]) -> None:
        self.faults: list[str] = []
        self._words: list[str] = []
        self._tags: list[str] = []
        self._phrases: list[Phrase] = []
        self._entered: list[int | None] = []  # indices into the phrases, and None for a root
        at = 0
        while at < len(tokens):
            at += self._take(*[*tokens[at : at + 4], "(", "(", "("][:4])
        if self._entered:
            self.faults.append("a bracket is never closed")
        while self._entered:
            self._leave()

    @property
    def tree(self) -> Tree:
        return Tree(tuple(self._words), tuple(self._tags), tuple(p for p in self._phrases if p.start < p.end))

    def _take(self, token: str, second: str, third: str, fourth: str) -> int:
        """Returns how many tokens it has used."""
        if token == ")":
            self._leave()
        elif token != "(":
            self.faults.append(f"'{excerpt(token, 40)}' has no tag of its own")
            self._add(ANY_TAG, token)
        elif second not in "()" and third not in "()" and fourth == ")":
            self._add(second, third)
            return 4
        else:
            label = "" if second in "()" else second
            if second == ")" or (label and third == ")"):
                self.faults.append(f"({excerpt(label, 40)}) is empty")
            self._enter(label)
            return 2 if label else 1
        return 1

    def _add(self, tag: str, word: str) -> None:
        self._tags.append(tag)
        self._words.append(word)

    def _enter(self, label: str) -> None:
        if label not in ROOT_LABELS:
            self._entered.append(len(self._phrases))
            self._phrases.append(Phrase(label, len(self._words), len(self._words)))
            return
        if self._words or self._phrases:
            self.faults.append("another tree begins inside it, so a bracket is not closed")
        self._entered.append(None)

    def _leave(self) -> None:
        if not self._entered:
            self.faults.append("a bracket is closed that was never opened")
        elif (index := self._entered.pop()) is not None:
            self._phrases[index] = self._phrases[index]._replace(end=len(self._words))


def mended_tree(text: str) -> tuple[Tree, list[str]]:
    """Never fails. Also returns what was wrong with the text."""
    builder = _Builder(_TOKEN.findall(text))
    return builder.tree, builder.faults


def tree_of(text: str) -> Tree:
    tree, faults = mended_tree(text)
    if faults:
        raise BadInput(f"'{excerpt(text, 60)}' is not a tree: {faults[0]}.")
    return tree


def trees_in(lines: Iterable[str], name: str) -> Iterator[tuple[Tree, int]]:
    """Each tree with the line on which it begins. A tree may span lines, and a line may hold several."""
    tokens: list[str] = []
    depth = first = 0
    for number, line in enumerate(lines, 1):
        for token in () if not tokens and line.startswith(_NOTICE) else _TOKEN.findall(line):
            if not tokens and token != "(":
                hint = f"The tree that begins on line {first} may close a bracket too many." if first else ""
                raise BadInput(
                    f"{name}, line {number}: '{excerpt(token, 40)}' stands outside any tree. "
                    + (hint or "A treebank holds trees such as (S (NP (NN Rain)) (VP (VBD fell))).")
                )
            first = first if tokens else number
            tokens.append(token)
            depth += (token == "(") - (token == ")")
            if depth == 0:
                builder, tokens = _Builder(tokens), []
                if builder.faults:
                    raise BadInput(f"{name}, line {first}: the tree that begins here is broken: {builder.faults[0]}.")
                yield builder.tree, first
            elif len(tokens) > MAX_TREE_TOKENS:
                raise BadInput(
                    f"{name}, line {first}: the tree that begins here is not closed within the limit of "
                    f"{MAX_TREE_TOKENS:,} brackets, labels and words."
                )
    if tokens:
        raise BadInput(
            f"{name}, line {first}: the tree that begins here is never closed. "
            "A bracket that is a word must be written -LRB- or -RRB-."
        )
