"""Two files whose lines correspond."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from workers.base.errors import BadInput
from workers.base.pair import Pair


def align(sources: Iterable[str], targets: Iterable[str], names: tuple[str, str]) -> Iterator[Pair]:
    """Pairs line with line. Blank lines after the last text are ignored, since editors add them freely."""
    source_count = target_count = source_end = target_end = yielded = 0
    for number, (source, target) in enumerate(zip_longest(sources, targets), 1):
        if source is not None:
            source_count = number
            source_end = number if source.strip() else source_end
        if target is not None:
            target_count = number
            target_end = number if target.strip() else target_end
        if source_count == target_count and number in (source_end, target_end):
            for blank in range(yielded + 1, number):
                yield Pair("", "", blank)
            yield Pair(source, target, number)
            yielded = number
    if source_count != target_count and source_end != target_end:
        raise BadInput(
            f"{names[0]} has {source_count} lines and {names[1]} has {target_count}. "
            "Aligned files need one line each for every pair; find the missing or extra lines."
        )
