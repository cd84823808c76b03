"""The names of what is measured."""

from collections.abc import Iterator, Mapping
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

# What a run's model is scored on, with a label. "Before" is the parent of a fine-tuned model.
SCORED_SPLITS = {
    "parent_dev": "dev before",
    "dev": "dev",
    "parent_general": "general before",
    "general": "general",
    "test": "test",
}

DevMetric = Literal["dev_bleu", "dev_chrf", "dev_f1", "dev_perplexity"]


def is_better(metric: str, difference: float) -> bool:
    return difference < 0 if metric == "perplexity" else difference > 0


def described(metrics: Mapping[str, float | None], prefix: str = "") -> str:
    """Such as "BLEU 34.25, chrF 57.57, perplexity 6.58". Empty if nothing under this prefix has been measured."""
    values = {label: metrics.get(prefix + name) for name, label in METRIC_NAMES.items()}
    return ", ".join(f"{label} {value:.2f}" for label, value in values.items() if value is not None)


def score_lines(metrics: Mapping[str, float | None]) -> list[tuple[str, str]]:
    """A label such as "Dev before, en-de" and its scores, for all that a run has measured."""
    return [
        (", ".join(filter(None, [label.capitalize(), direction])), scores)
        for split, label in SCORED_SPLITS.items()
        for direction, scores in by_direction(metrics, f"{split}_")
    ]


def by_direction(metrics: Mapping[str, float | None], prefix: str) -> Iterator[tuple[str, str]]:
    """All directions `described` together, under no name, and then each of several under its own."""
    start = f"{prefix}perplexity_"
    for direction in ["", *(key.removeprefix(start) for key in metrics if key.startswith(start))]:
        own = {name: metrics.get("_".join(filter(None, [prefix + name, direction]))) for name in METRIC_NAMES}
        if scores := described(own):
            yield direction, scores
