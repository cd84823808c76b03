"""Which of a model's outputs are good enough to train on."""

import math
from collections.abc import Mapping


def most_confident(confidences: Mapping[int, float | None], share: float) -> set[int]:
    """The keys of that share. None stands for an output with a warning, which is never among them."""
    sound = {key: confidence for key, confidence in confidences.items() if confidence is not None}
    return set(sorted(sound, key=lambda key: -sound[key])[: math.ceil(share * len(confidences))])
