"""The dev, test and general sets of prepared data, with pairs for each direction."""

from collections.abc import Sequence
from pathlib import Path

from workers.base.directions import Direction
from workers.base.files import write_json
from workers.base.language import Language
from workers.base.pair import Pair, has_empty_side
from workers.corpora.dev_split import DevSplit
from workers.dataset.corpus_files import Source

ByDirection = dict[Direction, list[Pair]]


def read_sets(directions: Sequence[Direction], sources: Sequence[Source]) -> ByDirection:
    sets: ByDirection = {direction: [] for direction in directions}
    for source in sources:
        sets[source.direction] += source.turned(source.pairs())
    return sets


def split_sets(directions: Sequence[Direction], train: Sequence[Source], split: DevSplit) -> ByDirection:
    """A split does not say which languages a pair is in. Where there are several, the corpora are asked."""
    if len({source.languages for source in train}) == 1:
        return {source.direction: list(source.turned(split.pairs)) for source in train}
    first: dict[Direction, dict[str, Pair]] = {direction: {} for direction in directions}
    for source in train:
        for pair in source.turned(each for each in source.pairs() if split.takes(each) and not has_empty_side(each)):
            first[source.direction].setdefault(pair.source, pair)
    return {direction: list(pairs.values()) for direction, pairs in first.items()}


def seen_from(direction: Direction, sets: ByDirection) -> list[Pair]:
    """All that must stay out of a direction's training: its own pairs, and the others' sides in its languages."""
    pairs, own = list(sets[direction]), list(map(Language.of, direction))
    for other in (each for each in sets if each != direction):
        theirs = list(map(Language.of, other))
        for pair in sets[other] if set(theirs) & set(own) else ():
            sides = dict(zip(theirs, pair[:2], strict=True))
            pairs.append(Pair(sides.get(own[0], ""), sides.get(own[1], ""), pair.line))
    return pairs


def write_sets(path: Path, sets: ByDirection) -> None:
    """A row names its direction only if there are several."""
    named = len(sets) > 1
    write_json(
        path, [[*pair[:2], *([direction] if named else [])] for direction, pairs in sets.items() for pair in pairs]
    )
