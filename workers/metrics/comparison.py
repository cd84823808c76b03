"""Sets systems against a baseline on one set of sentences. A system is one model, or several seeds of one."""

import statistics
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from workers.base.errors import BadInput
from workers.metrics import significance
from workers.metrics.measures import METRIC_NAMES, is_better
from workers.metrics.scorer import Scorer
from workers.metrics.scores import Measured, perplexity
from workers.metrics.significance import LEVEL, Run

UNCLEAR = "no clear difference"
UNMEASURED = "seed noise unmeasured"


@dataclass(frozen=True)
class Outputs:
    texts: Sequence[str]
    # Known for a model, and not for a file of its translations.
    log_probabilities: Sequence[float] | None = None
    tokens: Sequence[int] | None = None

    @staticmethod
    def of(sentences: Sequence[Measured]) -> "Outputs":
        return Outputs(
            [s.output for s in sentences], [s.log_probability for s in sentences], [s.tokens for s in sentences]
        )


def compare_systems(
    systems: Mapping[str, Sequence[Outputs]],
    baseline: str,
    scorer: Scorer,
    metric: str,
    survivors: Collection[str] = (),
) -> dict[str, dict[str, Any]]:
    """Each system's scores and, if the baseline is among them, its difference from it in `metric`.

    `survivors` are systems that lost their worse seeds on the way, and so cannot be tested.
    """
    rows = {name: _scores(seeds, scorer) for name, seeds in systems.items()}
    if baseline not in systems:
        return rows

    def run(outputs: Outputs) -> Run:
        if metric != "perplexity":
            return scorer.run(metric, outputs.texts)
        if outputs.log_probabilities is None or outputs.tokens is None:
            raise BadInput("Perplexity needs models, not files of translations.")
        return significance.perplexity_run(outputs.log_probabilities, outputs.tokens)

    runs = {name: list(map(run, seeds)) for name, seeds in systems.items()}
    differences = {name: significance.difference(runs[name], runs[baseline]) for name in systems if name != baseline}
    corrected = significance.holm({name: found for name, found in differences.items() if name not in survivors})
    rows[baseline]["finding"] = "baseline"
    for name, found in differences.items():
        texts = systems[name][0].texts, systems[baseline][0].texts
        rows[name] |= {
            "difference": found.value,
            "test_set_interval": found.sentence_interval,
            "test_set_p_value": scorer.p_value(metric, texts, (runs[name][0], runs[baseline][0])),
        }
        if name in corrected:
            clear = corrected[name].p_value < LEVEL
            finding = ("better" if is_better(metric, found.value) else "worse") if clear else UNCLEAR
            rows[name] |= {"p_value": corrected[name].p_value, "interval": corrected[name].interval, "finding": finding}
        elif name in survivors:
            rows[name]["finding"] = "not judged, as only its luckier seeds finished"
        else:
            # What the choice of sentences alone can explain, seeds can only make less clear.
            low, high = found.sentence_interval
            unclear = low <= 0 <= high
            rows[name]["finding"] = f"{UNCLEAR}; {UNMEASURED}" if unclear else UNMEASURED
    return rows


def empty_row() -> dict[str, Any]:
    keys = [key for metric in METRIC_NAMES for key in (metric, f"{metric}_sd")]
    return dict.fromkeys(
        [*keys, "difference", "interval", "p_value", "test_set_interval", "test_set_p_value", "finding"]
    )


def _scores(seeds: Sequence[Outputs], scorer: Scorer) -> dict[str, Any]:
    scores = [scorer.scores(outputs.texts) for outputs in seeds]
    values = {
        **{name: [getattr(each, name) for each in scores] for name in scorer.measures},
        "perplexity": [
            perplexity(sum(outputs.log_probabilities), sum(outputs.tokens))
            for outputs in seeds
            if outputs.log_probabilities and outputs.tokens
        ],
    }
    row = empty_row() | {"signature": scores[0].signature}
    for name, each in values.items():
        row[name] = statistics.mean(each) if each else None
        row[f"{name}_sd"] = statistics.stdev(each) if len(each) > 1 else None
    return row
