"""What a parser is asked, and what it answers. Reading it needs no PyTorch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from workers.trees.tree import Tree

SPLIT_WARNING = "a sentence was too long for one pass, and was parsed in parts that stand side by side"
LIMIT_WARNING = "the tree reached the length limit, and may lack some phrases"


@dataclass(frozen=True)
class Part:
    """Words that are parsed together."""

    words: Sequence[str]
    ids: list[int]  # with the end symbol


@dataclass(frozen=True)
class ParsePlan:
    parts: list[Part]
    warnings: list[str]


@dataclass(frozen=True)
class ScoredTree:
    tree: Tree
    score: float
    log_probability: float
    symbols: int

    @property
    def confidence(self) -> float:
        """The geometric mean of its symbols' probabilities, which does not fall with length as their product does."""
        return math.exp(self.log_probability / self.symbols) if self.symbols else 0.0

    def as_json(self) -> dict[str, Any]:
        return {
            "brackets": str(self.tree),
            "words": list(self.tree.words),
            "phrases": [phrase._asdict() for phrase in self.tree.phrases],
            "score": self.score,
            "log_probability": self.log_probability,
            "confidence": self.confidence,
        }


@dataclass(frozen=True)
class Parse:
    candidates: list[ScoredTree]  # best first
    warnings: list[str]

    @property
    def text(self) -> str:
        return str(self.candidates[0].tree)

    @property
    def tokens(self) -> int:
        return self.candidates[0].symbols

    @property
    def confidence(self) -> float | None:
        """None if it has a warning."""
        return None if self.warnings else self.candidates[0].confidence


def assemble(plan: ParsePlan, parts: Sequence[Parse]) -> Parse:
    """The n-th candidate is made of each part's n-th, or of its last if it has fewer."""
    candidates = []
    for rank in range(max((len(part.candidates) for part in parts), default=1)):
        chosen = [part.candidates[min(rank, len(part.candidates) - 1)] for part in parts]
        sums = (sum(getattr(each, name) for each in chosen) for name in ("score", "log_probability", "symbols"))
        candidates.append(ScoredTree(Tree.joined(each.tree for each in chosen), *sums))
    return Parse(candidates, list(dict.fromkeys(plan.warnings + [w for part in parts for w in part.warnings])))
