"""The names of what is measured."""

from collections.abc import Mapping
from typing import Literal

METRIC_NAMES = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "f1": "F1",
    "precision": "precision",
    "recall": "recall",
    "perplexity": "perplexity",
}

# Besides perplexity. The first is the one that a model is known by.
TEXT_MEASURES = ("bleu", "chrf")
TREE_MEASURES = ("f1", "precision", "recall")

DevMetric = Literal["dev_bleu", "dev_chrf", "dev_f1", "dev_perplexity"]


def is_better(metric: str, difference: float) -> bool:
    return difference < 0 if metric == "perplexity" else difference > 0


def described(metrics: Mapping[str, float | None], prefix: str = "") -> str:
    """Such as "BLEU 34.25, chrF 57.57, perplexity 6.58". Empty if nothing under this prefix has been measured."""
    values = {label: metrics.get(prefix + name) for name, label in METRIC_NAMES.items()}
    return ", ".join(f"{label} {value:.2f}" for label, value in values.items() if value is not None)
