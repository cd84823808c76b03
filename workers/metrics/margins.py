"""Whether a candidate's outputs are good enough to take the place of a champion's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from workers.metrics import significance
from workers.metrics.measures import METRIC_NAMES
from workers.metrics.scorer import Scorer

# The loss, in points, that must be ruled out. A thousand sentences leave about as much doubt; fewer need a lead.
TOLERATED_LOSS = 1.0
# With fewer, the bootstrap has too little to draw from, and would be sure of a chance result.
FEWEST_SENTENCES = 10

Finding = Literal["passed", "worse", "unclear"]


@dataclass(frozen=True)
class Margin:
    metric: str
    champion: float
    candidate: float
    interval: tuple[float, float]  # of the candidate's lead, over samples of the sentences

    def __str__(self) -> str:
        low, high = self.interval
        lead = f"{self.candidate - self.champion:+.2f}, 95% interval {low:+.2f} to {high:+.2f}"
        return f"{METRIC_NAMES[self.metric]} {self.candidate:.2f} against {self.champion:.2f} ({lead})"


def margins(candidate: Sequence[str], champion: Sequence[str], scorer: Scorer) -> list[Margin]:
    found = []
    for metric in scorer.deciding:
        ours, theirs = scorer.run(metric, candidate), scorer.run(metric, champion)
        interval = significance.difference([ours], [theirs]).sentence_interval
        found.append(Margin(metric, theirs.score, ours.score, interval))
    return found


def finding(found: Sequence[Margin], sentences: int) -> Finding:
    """The first metric decides, and the next one breaks a tie. A lower score needs no significance to be worse."""
    if sentences < FEWEST_SENTENCES:
        return "unclear"
    if [margin.candidate for margin in found] < [margin.champion for margin in found]:
        return "worse"
    return "passed" if all(margin.interval[0] > -TOLERATED_LOSS for margin in found) else "unclear"
