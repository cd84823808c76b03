"""What every engine's search has in common. It needs no PyTorch."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

# Stands in for log 0 when a token is forced, so that every sentence gets a result.
FORCED_FLOOR = -1e4


@dataclass(frozen=True)
class Hypothesis:
    ids: list[int]  # without the end symbol
    log_probability: float  # with the end symbol
    score: float
    hit_limit: bool

    @staticmethod
    def of(ids: list[int], log_probability: float, alpha: float, limit: int) -> "Hypothesis":
        score = log_probability / length_penalty(len(ids) + 1, alpha)
        return Hypothesis(ids, log_probability, score, hit_limit=len(ids) == limit)


def length_penalty(length: int, alpha: float) -> float:
    """`length` counts the end symbol."""
    return float(((5 + length) / 6) ** alpha)


def check_prefix(prefix: Sequence[int], limit: int) -> None:
    if len(prefix) > limit:
        raise ValueError(f"a prefix of {len(prefix)} tokens does not fit a limit of {limit}")


def draws_for(seed: int, source: Sequence[int], limit: int) -> list[float]:
    """The random numbers that sample one output, a token each. They depend on no neighbour and no engine."""
    generator = random.Random(f"{seed} {list(source)}")
    return [generator.random() for _ in range(limit)]
