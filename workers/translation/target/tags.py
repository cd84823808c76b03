"""Places a segment's tags and signs among the words of its translation.

Tags keep their order, but for whole sibling elements changing places. So what was well-formed stays so.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from workers.text.passages import Mark

# Being inside the right element matters more than being on the right side of another.
POSITION_WEIGHT = 0.25
# An element that loses all its words may be a link that nobody can click.
EMPTY_COST = 1.5


@dataclass
class _Stretch:
    """The source words from one mark to the next."""

    mark: Mark | None  # that begins it
    element: Mark | None  # the innermost that it is in
    start: int
    end: int


def place_marks(cuts: list[tuple[int, Mark]], weights: np.ndarray, may_reorder: bool) -> list[tuple[int, Mark]]:
    """From marks before source words to marks before target words. `weights` is [target words, source words]."""
    stretches = _stretches(cuts, weights.shape[1])
    own: dict[Mark | None, np.ndarray] = {}  # how much of each target word comes from an element's own words
    for stretch in stretches:
        if stretch.start < stretch.end:
            own[stretch.element] = own.get(stretch.element, 0) + weights[:, stretch.start : stretch.end].sum(1)
    if may_reorder and len(weights):
        stretches = stretches[:1] + _reordered(stretches[1:], weights)
    # Words may also go where an element's edge left none in the source, as in "<b>red</b> car" turned round.
    usable = [
        index
        for index, stretch in enumerate(stretches)
        if stretch.start < stretch.end or index == 0 or (stretch.element in own and _ends_words(stretch.mark))
    ]
    scores = np.stack([_fit(stretches[index], own, weights) for index in usable], axis=1)
    chosen = [stretches[index] for index in usable]
    costs = [EMPTY_COST * (s.start < s.end and s.element is not None and s.element.kind == "open") for s in chosen]
    path = [usable[step] for step in _best_path(scores, np.array(costs))]
    places = np.searchsorted(path, range(len(stretches)))
    return [(int(place), stretch.mark) for place, stretch in zip(places, stretches, strict=True) if stretch.mark]


def _stretches(cuts: list[tuple[int, Mark]], words: int) -> list[_Stretch]:
    present = {mark for _, mark in cuts}
    elements: list[Mark | None] = [None]
    stretches = [_Stretch(None, None, 0, cuts[0][0])]
    for (at, mark), (end, _) in pairwise([*cuts, (words, cuts[0][1])]):
        if mark.kind != "sign" and mark.partner not in present:
            elements[-1] = mark  # its other half is elsewhere, so nothing may cross it
        elif mark.kind == "open":
            elements.append(mark)
        elif mark.kind == "close":
            elements.pop()
        stretches.append(_Stretch(mark, elements[-1], at, end))
    return stretches


def _ends_words(mark: Mark | None) -> bool:
    return mark is not None and mark.kind == "close" and mark.partner is not None and mark.partner.start < mark.start


def _fit(stretch: _Stretch, own: dict[Mark | None, np.ndarray], weights: np.ndarray) -> np.ndarray:
    return own.get(stretch.element, 0) + POSITION_WEIGHT * weights[:, stretch.start : stretch.end].sum(1)


def _reordered(stretches: list[_Stretch], weights: np.ndarray) -> list[_Stretch]:
    """Outermost elements, sorted by where their words went. None passes a tag whose other half is elsewhere."""
    index_of = {stretch.mark: index for index, stretch in enumerate(stretches)}
    groups: list[list[_Stretch]] = []
    movable: list[list[tuple[float, int]]] = [[]]
    index = 0
    while index < len(stretches):
        mark = stretches[index].mark
        assert mark is not None
        last = index_of.get(mark.partner, index)
        groups.append(stretches[index : last + 1])
        # Squared, so that the words that really translate it outweigh the little attention of all the rest.
        pull = weights[:, stretches[index].start : stretches[last].start].sum(1) ** 2
        if pull.any():
            movable[-1].append((float(pull @ np.arange(len(pull)) / pull.sum()), len(groups) - 1))
        elif last == index and mark.kind != "sign":
            movable.append([])
        index = last + 1
    moves = {old: new for run in movable for (_, old), (_, new) in zip(run, sorted(run), strict=True)}
    return [stretch for index in range(len(groups)) for stretch in groups[moves.get(index, index)]]


def _best_path(scores: np.ndarray, skip_costs: np.ndarray) -> list[int]:
    """A stretch for each word, never going back (Viterbi). `scores` is [words, stretches]."""
    through = skip_costs.cumsum()
    before = through - skip_costs
    totals = []
    entering = -before
    for row in scores:
        totals.append(entering + row)
        leaving = np.maximum.accumulate(totals[-1] + through)
        entering = np.maximum(totals[-1], np.concatenate([[-np.inf], leaving[:-1]]) - before)
    path: list[int] = []
    for total in reversed(totals):
        options = total + through
        if path:
            options = np.append(options[: path[-1]] - before[path[-1]], total[path[-1]])
        path.append(int(options.argmax()))
    return path[::-1]
