"""Which held-out sentences a training corpus has too."""

from collections.abc import Iterable

import numpy as np

from workers.dataset.prepared import PreparedData
from workers.tasks import task_of


def trained_on(data: PreparedData, pairs: Iterable[tuple[str, str]], target: str) -> set[tuple[str, str]]:
    """The pairs whose source is a training source. It goes by ids, as the text is not kept."""
    encoding = task_of(target).encoding(data.tokenizer)
    ids = {pair: tuple(encoding.pair_ids(*pair)[0]) for pair in pairs}
    wanted = set(ids.values())
    as_long = np.flatnonzero(np.isin(data.source.lengths, list(map(len, wanted))))
    found = wanted.intersection(tuple(data.source[int(index)]) for index in as_long)
    return {pair for pair, source in ids.items() if source in found}
