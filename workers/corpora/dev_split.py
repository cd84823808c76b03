"""A dev set for a corpus that comes without one."""

import hashlib
import heapq
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

from workers.base.errors import BadInput
from workers.base.pair import Pair, has_empty_side

DEV_PAIRS = 1000
MAX_DEV_SHARE = 0.05
# With the sentences of an earlier dev set.
MAX_GROWN_DEV_PAIRS = 3000
MAX_INHERITED_SHARE = 0.2
# Until a corpus has grown about this many times over, its dev set gains nothing, so that scores compare.
GROWTH_WITH_SAME_DEV = 3


@dataclass(frozen=True)
class DevSplit:
    pairs: Sequence[Pair]
    # The ranks of the sources that were next in line. They were trained on, so no later dev set may take them.
    passed_over: Sequence[int] = ()
    inherited: int = 0  # how many of the pairs an earlier dev set had
    sizes: Sequence[int] = ()  # of its parts, if it has one for each of several pairs of languages

    def parts(self) -> list["DevSplit"]:
        spans = pairwise(accumulate(self.sizes, initial=0))
        return [DevSplit(self.pairs[start:end], self.passed_over) for start, end in spans] or [self]

    @cached_property
    def ranks(self) -> frozenset[int]:
        return frozenset(_rank(pair) for pair in self.pairs)

    def takes(self, pair: Pair) -> bool:
        """All translations of a dev source leave training, where they would leak."""
        return _rank(pair) in self.ranks


def split_off_dev(pairs: Iterable[Pair], earlier: Sequence[DevSplit] = ()) -> DevSplit:
    """Takes the sources of lowest hash, each with its first translation, so the corpus's order does not matter.

    New pairs displace those as a corpus grows, and no rule could prevent that by looking at the corpus alone.
    So the dev set of the corpus that this one grew from, if it is among the `earlier` ones, is taken over. It is
    added to only once it no longer stands for the corpus.
    """
    earlier = [part for split in earlier for part in split.parts()]
    first, repeats, total = _lowest_ranks(pairs, 2 * DEV_PAIRS, {rank for split in earlier for rank in split.ranks})
    if len(first) < 2:
        raise BadInput(
            "A dev set cannot be split off a corpus with fewer than 2 different source sentences. "
            "Add more pairs, or give data.dev."
        )
    lowest = sorted(first)[: 2 * DEV_PAIRS]
    before = _predecessor(earlier, set(lowest), repeats, total)
    inherited, trained_on = before.ranks & first.keys(), set(before.passed_over)
    chosen: list[int] = []
    allowance = int(total * MAX_DEV_SHARE) - sum(repeats[rank] for rank in inherited)
    for rank in lowest:
        cost = 0 if rank in inherited else repeats[rank]
        if cost <= allowance and rank not in trained_on and len(chosen) < DEV_PAIRS:
            chosen.append(rank)
            allowance -= cost
    if len(chosen) <= GROWTH_WITH_SAME_DEV * len(inherited.intersection(chosen)):
        chosen = []
    chosen = sorted({*chosen, *inherited})[:MAX_GROWN_DEV_PAIRS] or [min(lowest, key=repeats.__getitem__)]
    dev = sorted((first[rank] for rank in chosen), key=lambda pair: pair.line)
    return DevSplit(dev, sorted(set(lowest).difference(chosen)), len(inherited.intersection(chosen)))


def _predecessor(earlier: Sequence[DevSplit], sample: Set[int], repeats: Counter[int], total: int) -> DevSplit:
    """Of the splits whose dev set is mostly in this corpus, the one that knew most of a sample of it."""
    contained = [
        split
        for split in earlier
        if 2 * len(split.ranks & repeats.keys()) > len(split.ranks)
        and sum(repeats[rank] for rank in split.ranks) <= MAX_INHERITED_SHARE * total
    ]
    return max(contained, key=lambda split: len(sample & split.ranks.union(split.passed_over)), default=DevSplit(()))


def _lowest_ranks(pairs: Iterable[Pair], count: int, wanted: Set[int]) -> tuple[dict[int, Pair], Counter[int], int]:
    """First pairs and frequencies, of the `wanted` sources and the `count` lowest others; and the number of pairs."""
    first: dict[int, Pair] = {}
    repeats: Counter[int] = Counter()
    negated: list[int] = []
    total = 0
    for pair in pairs:
        if has_empty_side(pair):
            continue
        total += 1
        rank = _rank(pair)
        if rank not in first and rank not in wanted:
            if len(negated) == count and rank > -negated[0]:
                continue
            heapq.heappush(negated, -rank)
            if len(negated) > count:
                evicted = -heapq.heappop(negated)
                del first[evicted], repeats[evicted]
        first.setdefault(rank, pair)
        repeats[rank] += 1
    return first, repeats, total


def _rank(pair: Pair) -> int:
    """Runs store these, so they must stay the same in every release."""
    return int.from_bytes(hashlib.blake2b(" ".join(pair.source.casefold().split()).encode(), digest_size=8).digest())
