"""The two tasks. A parser is a model whose target language is `TREE`, so a pair of languages tells the task."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

TREE = "tree"
METRIC_NAMES = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "f1": "F1",
    "precision": "precision",
    "recall": "recall",
    "perplexity": "perplexity",
}

TaskName = Literal["translation", "parsing"]
DevMetric = Literal["dev_bleu", "dev_chrf", "dev_f1", "dev_perplexity"]


@dataclass(frozen=True)
class Task:
    name: TaskName
    measures: tuple[str, ...]  # besides perplexity. The first is the one that a model is known by

    @property
    def headline(self) -> str:
        return self.measures[0]

    @property
    def metrics(self) -> tuple[str, ...]:
        return (*self.measures, "perplexity")

    def check_metric(self, key: str, metric: str) -> None:
        if metric.removeprefix("dev_") not in self.metrics:
            raise ValueError(f"{key} is {metric}, which {self.name} does not measure. Use dev_{self.headline}")


TRANSLATION = Task("translation", ("bleu", "chrf"))
PARSING = Task("parsing", ("f1", "precision", "recall"))
TASKS = (TRANSLATION, PARSING)


def task_of(target: str) -> Task:
    return PARSING if target == TREE else TRANSLATION


def described(metrics: Mapping[str, float | None], prefix: str = "") -> str:
    """Such as "BLEU 34.25, chrF 57.57, perplexity 6.58". Empty if nothing under this prefix has been measured."""
    values = {label: metrics.get(prefix + name) for name, label in METRIC_NAMES.items()}
    return ", ".join(f"{label} {value:.2f}" for label, value in values.items() if value is not None)
