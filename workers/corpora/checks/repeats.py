"""Finding repeated pairs with eight bytes of memory for each distinct one."""

from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

# Runs this long are merged no further, which bounds the memory that a merge takes.
_MAX_RUN = 1 << 22


def hashes_of(text: bytes) -> NDArray[np.uint64]:
    """For each pair of lines."""
    sides = iter(text.split(b"\n"))
    digests = b"".join([blake2b(b"\n".join(pair), digest_size=8).digest() for pair in zip(sides, sides, strict=True)])
    return np.frombuffer(digests, np.uint64)


class SeenPairs:
    """A set of 64-bit hashes, kept as a few sorted arrays. A Python set would take ten times the memory."""

    def __init__(self) -> None:
        self._runs: list[np.ndarray] = []

    def add(self, pairs: NDArray[np.uint64]) -> NDArray[np.bool_]:
        """For each pair's hash, whether an equal one came before it."""
        hashes, positions = np.unique(pairs, return_index=True)
        for run in self._runs:
            is_new = run.take(run.searchsorted(hashes), mode="clip") != hashes
            hashes, positions = hashes[is_new], positions[is_new]
        if len(hashes):
            while self._runs and len(self._runs[-1]) <= min(2 * len(hashes), _MAX_RUN):
                hashes = np.concatenate([self._runs.pop(), hashes])
                hashes.sort(kind="stable")
            self._runs.append(hashes)
        is_repeat = np.ones(len(pairs), bool)
        is_repeat[positions] = False
        return is_repeat
