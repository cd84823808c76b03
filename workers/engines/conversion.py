"""What the engines that convert a network have in common."""

from collections.abc import Collection, Mapping
from dataclasses import asdict

import numpy as np

from model.config import TransformerConfig
from workers.base.errors import Diverged
from workers.engines.engine import DIVERGED

# They are given sinusoids as a table, and a table has an end.
SINUSOID_ROWS = 1024

# Only what is listed is converted, so that a new option is refused until it is dealt with.
SIZES = {"vocab_size", "encoder_layers", "decoder_layers", "d_model", "d_ff", "heads", "d_k", "d_v", "max_positions"}
TRAINING_ONLY = {"dropout", "attention_dropout", "branch_gain"}
ANY_VALUE = {"norm_epsilon", "biases", "tied_output", "output_bias", "relative_buckets", "relative_distance"}
CHOICES: dict[str, Collection[object]] = {
    "attention": ("scaled_dot", "dot"),
    "attention_window": (None,),
    "norm": ("post", "pre"),
    "norm_kind": ("layer", "rms"),
    "positions": ("learned", "relative", "sinusoidal", "fairseq"),
    "activation": ("relu", "swish", "gelu", "gated_gelu"),
    "guide": ("none",),
    "output_size": (None,),
}


class NotConvertible(ValueError):
    """The message names the setting or the weight that stands in the way."""


def check_settings(config: TransformerConfig, engine: str, also: Mapping[str, object] | None = None) -> None:
    """`also` are values that this engine can take beyond `CHOICES`."""
    for key, value in asdict(config).items():
        is_known = key in SIZES | TRAINING_ONLY | ANY_VALUE or value in CHOICES.get(key, ())
        if not (is_known or (key, value) in (also or {}).items()):
            raise NotConvertible(f"{engine} has no counterpart of model.{key}={value}")


def check_finite(weights: np.ndarray) -> None:
    """In 8 bits, weights that are not numbers would pass for some that are."""
    if not np.isfinite(weights).all():
        raise Diverged(DIVERGED)


def position_rows(config: TransformerConfig) -> int:
    return config.position_limit or SINUSOID_ROWS


def in_8_bits(weight: np.ndarray, adds_pairs_in_16_bits: bool) -> tuple[np.ndarray, np.ndarray]:
    """The matrix, and what each row was multiplied by so that no weight passes 127.

    Without VNNI a pair's products are added in 16 bits, where 255 x 128 just fits and 255 x 2 x 127 would be clipped.
    So no sum of two neighbours may pass it either.
    """
    largest = np.abs(weight).max(1)
    if adds_pairs_in_16_bits:
        largest = np.maximum(largest, np.abs(weight[:, :-1:2] + weight[:, 1::2]).max(1, initial=0))
    scales = 127 / np.where(largest < 1e-30, 1, largest)
    return np.rint(weight * scales[:, None]).astype(np.int8), scales
