"""Groups sentences of similar length, within a bound on memory."""

from collections.abc import Iterator, Sequence

BATCH_SIZE = 64
# Long sentences and wide beams make a batch smaller than asked for.
MAX_BATCH_BEAM_TOKENS = 16_384


def batches(lengths: Sequence[int], max_sentences: int, beam: int = 1) -> Iterator[list[int]]:
    """Indices into `lengths`, shortest first."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) == max_sentences or (len(batch) + 1) * lengths[index] * beam > MAX_BATCH_BEAM_TOKENS):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
