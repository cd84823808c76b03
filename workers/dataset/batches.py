"""Which pairs make up each step, and which of them each rank gets. Nothing here has state to save."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer]

# Pairs are sorted by length within pools of this many batches: little padding, yet new company each epoch.
POOL_BATCHES = 16
# Running sums take 24 bytes a pair, so a large corpus is summed in blocks.
BLOCK_PAIRS = 1 << 20


def split_evenly(costs: Integers, parts: int) -> Integers:
    """`parts + 1` boundaries that cut `costs` into runs of nearly equal sum, none empty while there are enough."""
    if len(costs) <= parts:
        return np.minimum(np.arange(parts + 1), len(costs))
    steps = np.arange(parts + 1)
    goals = steps * (costs.sum(dtype=np.int64) / parts)
    cuts, before = np.zeros_like(steps), 0
    for start in range(0, len(costs), BLOCK_PAIRS):
        block = costs[start : start + BLOCK_PAIRS]
        ends = before + np.cumsum(block, dtype=np.int64)
        cuts += np.searchsorted(ends - block / 2, goals)
        before = ends[-1]
    return np.minimum(np.maximum.accumulate(cuts - steps), len(costs) - parts) + steps


def _rounds(widths: Integers, ranks: int, micro_batch_tokens: int) -> int:
    return min(math.ceil(widths.sum() / (ranks * micro_batch_tokens)), math.ceil(len(widths) / ranks))


class BatchPlan:
    """Maps a step to its global batch, given only the seed. It holds an epoch's order, at four bytes a pair."""

    def __init__(
        self,
        source_lengths: Integers,
        target_lengths: Integers,
        batch_tokens: int,
        seed: int,
        corpus_sizes: Sequence[int],
        weights: Sequence[float] | None = None,
        by_length: bool = True,
    ) -> None:
        self._source_lengths, self._target_lengths = source_lengths, target_lengths
        self._index_type: type[np.integer] = np.int32 if len(target_lengths) < 2**31 else np.int64
        self._seed, self._by_length = seed, by_length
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
            self._planned = None  # or two epochs would be held at once
            self._planned = (epoch, *self._plan(epoch))
        _, order, spans = self._planned
        return order[spans[index, 0] : spans[index, 1]].astype(np.int64)

    def deal(self, batch: Integers, ranks: int, micro_batch_tokens: int) -> list[list[Integers]]:
        """Each rank's micro-batches. All ranks get equally many, as ZeRO requires, so some may be empty."""
        batch = batch[np.argsort(self._widths(batch), kind="stable")]
        widths = self._widths(batch)
        parts = np.split(batch, split_evenly(widths, _rounds(widths, ranks, micro_batch_tokens) * ranks)[1:-1])
        return [parts[rank::ranks] for rank in range(ranks)]

    def halved(self, batch: Integers, ranks: int, micro_batch_tokens: int) -> int | None:
        """Half the size of the micro-batches that `deal` makes, or None if they are single pairs already."""
        widths = self._widths(batch)
        parts = _rounds(widths, ranks, micro_batch_tokens) * ranks
        return math.ceil(widths.sum() / (2 * parts)) if parts < len(batch) else None

    def _widths(self, pairs: Integers) -> Integers:
        return np.maximum(self._source_lengths[pairs], self._target_lengths[pairs])

    def _plan(self, epoch: int) -> tuple[Integers, Integers]:
        generator = np.random.default_rng([self._seed, 0, epoch])
        order = np.concatenate([part for index in range(len(self._draws)) for part in self._drawn(index, epoch)])
        generator.shuffle(order)
        pools = np.array_split(order, math.ceil(self.steps_per_epoch / POOL_BATCHES)) if self._by_length else []
        # Pools run up and down in turn, so that a batch across two of them still holds similar lengths.
        for index, pool in enumerate(pools):
            pool[:] = pool[np.argsort((-1) ** index * self._widths(pool), kind="stable")]
        cuts = split_evenly(self._target_lengths[order], self.steps_per_epoch)
        return order, generator.permutation(np.stack([cuts[:-1], cuts[1:]], axis=1))

    def _drawn(self, index: int, epoch: int) -> Iterator[Integers]:
        """A corpus is an endless run of shuffled passes, so that no pair repeats before all have been seen."""
        corpus, draws = self._corpora[index], self._draws[index]
        first, last = epoch * draws, (epoch + 1) * draws
        for number in range(first // len(corpus), (last - 1) // len(corpus) + 1):
            shuffled: Integers = np.arange(corpus.start, corpus.stop, dtype=self._index_type)
            np.random.default_rng([self._seed, 1 + index, number]).shuffle(shuffled)
            before = number * len(corpus)
            yield shuffled[max(0, first - before) : last - before]
