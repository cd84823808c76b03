"""A dev set for a corpus that comes without one."""

import hashlib
import heapq
from collections import Counter
from collections.abc import Callable, Iterable

from workers.corpora.pair import Pair, has_empty_side
from workers.errors import BadInput

DEV_PAIRS = 1000
MAX_DEV_SHARE = 0.05


def split_off_dev(read: Callable[[], Iterable[Pair]]) -> tuple[list[Pair], Callable[[Pair], bool]]:
    """The dev pairs, and a test for the pairs that training must leave out.

    Sources are chosen by hash, so the choice does not depend on the corpus's order. A chosen source gives
    the dev set its first translation, and takes all its others out of training, where they would leak.
    """
    candidates, repeats, total = _lowest_hashes(read(), 2 * DEV_PAIRS)
    if len(candidates) < 2:
        raise BadInput(
            "A dev set cannot be split off a corpus with fewer than 2 different source sentences. "
            "Add more pairs, or give data.dev."
        )
    chosen: list[int] = []
    allowance = int(total * MAX_DEV_SHARE)
    for rank in sorted(candidates):
        if repeats[rank] <= allowance and len(chosen) < DEV_PAIRS:
            chosen.append(rank)
            allowance -= repeats[rank]
    chosen = chosen or [min(candidates, key=lambda rank: (repeats[rank], rank))]
    dev = sorted((candidates[rank] for rank in chosen), key=lambda pair: pair.line)
    held_out = {_folded(pair.source) for pair in dev}
    return dev, lambda pair: _folded(pair.source) in held_out


def _lowest_hashes(pairs: Iterable[Pair], count: int) -> tuple[dict[int, Pair], Counter[int], int]:
    """For the `count` sources of lowest hash, their first pairs and frequencies; and the number of all pairs."""
    first: dict[int, Pair] = {}
    repeats: Counter[int] = Counter()
    negated: list[int] = []
    total = 0
    for pair in pairs:
        if has_empty_side(pair):
            continue
        total += 1
        rank = int.from_bytes(hashlib.blake2b(_folded(pair.source).encode(), digest_size=8).digest())
        if rank not in first:
            if len(negated) == count and rank > -negated[0]:
                continue
            first[rank] = pair
            heapq.heappush(negated, -rank)
            if len(negated) > count:
                evicted = -heapq.heappop(negated)
                del first[evicted], repeats[evicted]
        repeats[rank] += 1
    return first, repeats, total


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
