"""A constituency tree, and its bracketed form. It is held flat, so that no depth can overflow a stack."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

ANY_TAG = "XX"
EMPTY_TAG = "-NONE-"
ROOT = "TOP"
ROOT_LABELS = ("", ROOT, "ROOT")
# Only ASCII separates, since a word may hold a no-break space.
SPACES = " \t\n\r\f\v"
_ANNOTATION = re.compile(r"(?<=.)[-=].*")


class Phrase(NamedTuple):
    label: str
    start: int
    end: int  # one past its last word


@dataclass(frozen=True)
class Tree:
    """The root, which stands over everything, is not among the phrases."""

    words: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    phrases: tuple[Phrase, ...] = ()  # in the order in which they open

    @staticmethod
    def untagged(words: Iterable[str], phrases: Iterable[Phrase] = ()) -> "Tree":
        words = tuple(words)
        return Tree(words, (ANY_TAG,) * len(words), tuple(phrases))

    @staticmethod
    def joined(trees: Iterable["Tree"]) -> "Tree":
        """Side by side under one root."""
        words: list[str] = []
        tags: list[str] = []
        phrases: list[Phrase] = []
        for tree in trees:
            phrases += [Phrase(label, start + len(words), end + len(words)) for label, start, end in tree.phrases]
            words += tree.words
            tags += tree.tags
        return Tree(tuple(words), tuple(tags), tuple(phrases))

    def keeping(self, kept: Iterable[bool]) -> "Tree":
        """Without the other words, and the phrases that this leaves empty."""
        kept = list(kept)
        place = list(accumulate(kept, initial=0))
        phrases = (Phrase(label, place[start], place[end]) for label, start, end in self.phrases)
        return Tree(
            tuple(word for word, keep in zip(self.words, kept, strict=True) if keep),
            tuple(tag for tag, keep in zip(self.tags, kept, strict=True) if keep),
            tuple(phrase for phrase in phrases if phrase.start < phrase.end),
        )

    def with_bare_labels(self) -> "Tree":
        """NP-SBJ-1 and NP=2 become NP."""
        return replace(self, phrases=tuple(p._replace(label=_ANNOTATION.sub("", p.label)) for p in self.phrases))

    def cleaned(self) -> "Tree":
        """As parsers are trained and scored: without empty elements, function tags and indices."""
        return self.keeping(tag != EMPTY_TAG for tag in self.tags).with_bare_labels()

    def walk(self) -> Iterator[tuple[str, str]]:
        """Depth first: ("(", label), (tag, word) and (")", label)."""
        waiting, entered = list(reversed(self.phrases)), list[Phrase]()
        for index, leaf in enumerate(zip(self.tags, self.words, strict=True)):
            while waiting and waiting[-1].start == index:
                entered.append(waiting.pop())
                yield "(", entered[-1].label
            yield leaf
            while entered and entered[-1].end == index + 1:
                yield ")", entered.pop().label

    def __str__(self) -> str:
        """On one line. A tree of no words is a blank line."""
        parts = (
            f" ({text}" if kind == "(" else ")" if kind == ")" else f" ({kind} {escaped(text)})"
            for kind, text in self.walk()
        )
        return f"({ROOT}{''.join(parts)})" if self.words else ""


def escaped(word: str) -> str:
    return word.replace("(", "-LRB-").replace(")", "-RRB-")
