"""Whether two systems really differ, given that both the seed and the choice of sentences are luck.

The margin of a difference of means has a seed part, Welch's from the spread between runs, and a sentence part, from a
paired bootstrap. They add in squares. Noise peculiar to one run on one sentence is in both parts, so the test errs
towards "no clear difference".
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workers.metrics.scores import perplexity

LEVEL = 0.05
RESAMPLES = 1000
SMALLEST_P = 1e-12

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Run:
    """One model's corpus score, on the sentences as they are and on each bootstrap sample of them."""

    score: float
    resampled: Floats

    @staticmethod
    def of(statistics: Any, score_of: Callable[[Any], float]) -> "Run":
        """`statistics` is [sentences, k], and `score_of` scores their column sums."""
        statistics = np.asarray(statistics, dtype=np.float64)
        # The same seed for every run is what pairs the samples.
        count = len(statistics)
        samples = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), size=RESAMPLES)
        return Run(
            score_of(statistics.sum(0).tolist()), np.array([score_of(s) for s in (samples @ statistics).tolist()])
        )

    @staticmethod
    def mean(runs: Sequence["Run"]) -> "Run":
        """Of one model's directions."""
        return Run(float(np.mean([run.score for run in runs])), np.mean([run.resampled for run in runs], axis=0))


def bootstrap_p_value(variant: Run, baseline: Run) -> float:
    """Two-sided: how often a sample's difference strays from the observed one by as much as that is from zero."""
    observed = variant.score - baseline.score
    strays = np.abs(variant.resampled - baseline.resampled - observed) >= abs(observed)
    return float((strays.sum() + 1) / (RESAMPLES + 1))


def perplexity_run(log_probabilities: Sequence[float], tokens: Sequence[int]) -> Run:
    return Run.of(np.stack([log_probabilities, tokens], axis=1), lambda sums: perplexity(sums[0], sums[1]))


@dataclass(frozen=True)
class Difference:
    """A variant's mean less the baseline's."""

    value: float
    sentence_interval: tuple[float, float]  # knows nothing of seeds
    # Each source of noise as a variance and its degrees of freedom. None unless both sides have two seeds or more.
    noise: Sequence[tuple[float, float]] | None = None

    def margin(self, level: float) -> float:
        from scipy import special  # takes half a second, which scoring alone need not wait for

        # Each part has its own t. With one t for their sum, seeds that agree by chance would pass for certainty.
        parts = [variance * special.stdtrit(degrees, level / 2) ** 2 for variance, degrees in self.noise or ()]
        return math.sqrt(sum(parts))

    def interval(self, level: float) -> tuple[float, float]:
        return self.value - self.margin(level), self.value + self.margin(level)

    @property
    def p_value(self) -> float | None:
        """The level at which the interval just reaches zero."""
        from scipy import optimize

        if self.noise is None:
            return None
        if abs(self.value) <= self.margin(1):
            return 1.0
        if abs(self.value) >= self.margin(SMALLEST_P):
            return SMALLEST_P
        return math.exp(optimize.brentq(lambda x: self.margin(math.exp(x)) - abs(self.value), math.log(SMALLEST_P), 0))


def difference(variant: Sequence[Run], baseline: Sequence[Run]) -> Difference:
    sides = (variant, baseline)
    variant_mean, baseline_mean = (math.fsum(run.score for run in runs) / len(runs) for runs in sides)
    resampled = np.mean([run.resampled for run in variant], 0) - np.mean([run.resampled for run in baseline], 0)
    low, high = np.quantile(resampled, [LEVEL / 2, 1 - LEVEL / 2]).tolist()
    # Rounded, so that the mean of equal scores does not differ from each of them.
    value = round(variant_mean - baseline_mean, 10)
    if min(map(len, sides)) < 2:
        return Difference(value, (low, high))
    noise = [(float(resampled.var(ddof=1)), RESAMPLES - 1.0)]
    parts = [(float(np.var([run.score for run in runs], ddof=1)) / len(runs), len(runs) - 1) for runs in sides]
    if seed_variance := sum(part for part, _ in parts):
        welch = 1 / sum((part / seed_variance) ** 2 / degrees for part, degrees in parts)
        # Welch's figure is too bold for few and unequally many seeds, where the smaller side's is safe.
        noise.append((seed_variance, welch if len(variant) == len(baseline) else min(map(len, sides)) - 1))
    return Difference(value, (low, high), noise)


@dataclass(frozen=True)
class Corrected:
    p_value: float
    interval: tuple[float, float]


def holm(differences: Mapping[str, Difference]) -> dict[str, Corrected]:
    """For those that have a p-value. An interval leaves out zero exactly when its corrected p-value is below LEVEL."""
    tested = sorted((p, name) for name, found in differences.items() if (p := found.p_value) is not None)
    corrected, highest, level = {}, 0.0, LEVEL
    for rank, (p_value, name) in enumerate(tested):
        # The procedure stops at the first difference that it cannot confirm, and the level stays where it was.
        if highest < LEVEL:
            level = LEVEL / (len(tested) - rank)
        highest = max(highest, min(1.0, (len(tested) - rank) * p_value))
        corrected[name] = Corrected(highest, differences[name].interval(level))
    return corrected
