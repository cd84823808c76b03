"""Which pairs make up each step, and which of them each rank gets. Nothing here has state to save."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer]

# Pairs are sorted by length within pools of this many batches: little padding, yet new company each epoch.
POOL_BATCHES = 16


def split_evenly(costs: Integers, parts: int) -> Integers:
    """`parts + 1` boundaries that cut `costs` into runs of nearly equal sum, none empty while there are enough."""
    if len(costs) <= parts:
        return np.minimum(np.arange(parts + 1), len(costs))
    middles = np.cumsum(costs, dtype=np.int64) - costs / 2
    steps = np.arange(parts + 1)
    cuts = np.searchsorted(middles, steps * (costs.sum(dtype=np.int64) / parts))
    return np.minimum(np.maximum.accumulate(cuts - steps), len(costs) - parts) + steps


class BatchPlan:
    """Maps a step to its global batch, given only the seed."""

    def __init__(
        self,
        source_lengths: Integers,
        target_lengths: Integers,
        batch_tokens: int,
        seed: int,
        corpus_sizes: Sequence[int],
        weights: Sequence[float] | None = None,
    ) -> None:
        self._target_lengths = target_lengths
        self._widths = np.maximum(source_lengths, target_lengths)
        self._seed = seed
        starts = np.cumsum([0, *corpus_sizes])
        self._corpora = [range(start, start + size) for start, size in zip(starts, corpus_sizes, strict=False)]
        # An epoch has as many pairs as all corpora together, and each corpus its share of them.
        shares = weights or corpus_sizes
        self._draws = [max(1, round(share / sum(shares) * sum(corpus_sizes))) for share in shares]
        tokens = sum(
            int(target_lengths[corpus.start : corpus.stop].sum(dtype=np.int64)) * draws / len(corpus)
            for corpus, draws in zip(self._corpora, self._draws, strict=True)
        )
        self.steps_per_epoch = min(math.ceil(tokens / batch_tokens), sum(self._draws))
        self._planned: tuple[int, Integers, Integers] | None = None

    def batch(self, step: int) -> Integers:
        """The pairs of a step, counted from 1."""
        epoch, index = divmod(step - 1, self.steps_per_epoch)
        if self._planned is None or self._planned[0] != epoch:
            self._planned = (epoch, *self._plan(epoch))
        _, order, spans = self._planned
        return order[spans[index, 0] : spans[index, 1]]

    def deal(self, batch: Integers, ranks: int, micro_batch_tokens: int) -> list[list[Integers]]:
        """Each rank's micro-batches. All ranks get equally many, as ZeRO requires, so some may be empty."""
        batch = batch[np.argsort(self._widths[batch], kind="stable")]
        widths = self._widths[batch]
        rounds = min(math.ceil(widths.sum() / (ranks * micro_batch_tokens)), math.ceil(len(batch) / ranks))
        parts = np.split(batch, split_evenly(widths, rounds * ranks)[1:-1])
        return [parts[rank::ranks] for rank in range(ranks)]

    def _plan(self, epoch: int) -> tuple[Integers, Integers]:
        generator = np.random.default_rng([self._seed, 0, epoch])
        pairs = generator.permutation(np.concatenate([self._drawn(index, epoch) for index in range(len(self._draws))]))
        pools = np.array_split(pairs, math.ceil(self.steps_per_epoch / POOL_BATCHES))
        # Pools run up and down in turn, so that a batch across two of them still holds similar lengths.
        order = np.concatenate(
            [pool[np.argsort((-1) ** index * self._widths[pool], kind="stable")] for index, pool in enumerate(pools)]
        )
        cuts = split_evenly(self._target_lengths[order], self.steps_per_epoch)
        return order, generator.permutation(np.stack([cuts[:-1], cuts[1:]], axis=1))

    def _drawn(self, index: int, epoch: int) -> Integers:
        """A corpus is an endless run of shuffled passes, so that no pair repeats before all have been seen."""
        corpus, draws = self._corpora[index], self._draws[index]
        first_pass, offset = divmod(epoch * draws, len(corpus))
        passes = range(first_pass, first_pass + math.ceil((offset + draws) / len(corpus)))
        shuffled = [np.random.default_rng([self._seed, 1 + index, n]).permutation(len(corpus)) for n in passes]
        return corpus.start + np.concatenate(shuffled)[offset : offset + draws]
