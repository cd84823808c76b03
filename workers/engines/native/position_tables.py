"""What model/positions.py computes, as tables and without PyTorch."""

import math

import numpy as np

from model.config import TransformerConfig
from workers.engines.conversion import SINUSOID_ROWS


def sinusoids(config: TransformerConfig) -> np.ndarray:
    """[rows, d_model]"""
    size, places = config.d_model, np.arange(SINUSOID_ROWS)[:, None]
    if config.positions == "fairseq":
        angles = (places + 2) * np.logspace(0, -4, size // 2)
        return np.hstack([np.sin(angles), np.cos(angles), np.zeros((SINUSOID_ROWS, size % 2))])
    angles = places * 10000.0 ** (-np.arange(0, size, 2) / size)
    return np.stack([np.sin(angles), np.cos(angles)], -1).reshape(SINUSOID_ROWS, -1)[:, :size]


def buckets_by_distance(config: TransformerConfig, causal: bool) -> np.ndarray:
    """For keys from `relative_distance` before the query to as far after it."""
    far, count = config.relative_distance, config.relative_buckets // (1 if causal else 2)
    offsets, near = np.arange(-far, far + 1), count // 2
    distances = np.abs(offsets)
    # A distance that lies on a border, such as 16, must not be rounded down into the bucket before.
    growth = np.log(np.maximum(distances, near) / near) / math.log(far / near) + 1e-9
    buckets = np.where(distances < near, distances, near + (growth * (count - near)).astype(int)).clip(max=count - 1)
    return buckets if causal else buckets + count * (offsets > 0)
