"""Batches of a few round shapes, so that a CUDA graph for each can be recorded once and replayed.

Filler sentences bring each side's tokens to a round number, and empty ones the number of sentences. Attention keeps
sentences apart and the loss does not count the filler, so it changes no gradient.
"""

import torch
import torch.nn.functional as F

from model.kernels.packing import Layout, Packed, Rows, joined, sent
from model.kernels.products import ROW_MULTIPLE

# Sizes from one power of two to the next. With more, there is less filler and there are more graphs.
SIZES_PER_DOUBLING = 16
MIN_SENTENCES = 64


def rounded_rows(rows: int) -> int:
    unit = max(ROW_MULTIPLE, 2 ** rows.bit_length() // (2 * SIZES_PER_DOUBLING))
    return -(-rows // unit) * unit


def rounded_batch(
    sources: Rows, targets: Rows, longest: int, device: torch.device, pointers: Rows | None = None
) -> tuple[Packed, Packed]:
    """`longest` is at least 2, and no sentence of the run has more tokens. Attention must not pad."""
    if max(map(len, (*sources, *targets))) > longest:
        raise ValueError(f"a sentence has more than the {longest} tokens that attention was told to expect")
    real = [sum(map(len, side)) for side in (sources, targets)]
    # Each filler sentence has a token on both sides, since a query must have a key.
    count = 1
    while True:
        spare = [rounded_rows(tokens + count) - tokens for tokens in real]
        if max(spare) <= count * longest:
            break
        count = -(-max(spare) // longest)
    slots = max(MIN_SENTENCES, 2 ** (len(sources) + count - 1).bit_length())

    def packed(sentences: Rows, filler: int) -> tuple[torch.Tensor, Layout]:
        fillers = [(filler + index) // count for index in range(count)]
        lengths = F.pad(joined([list(map(len, sentences)), fillers]), (0, slots - len(sentences) - count))
        starts = F.pad(lengths.cumsum(0), (1, 0))
        ids = F.pad(joined(sentences), (0, filler))
        positions = torch.arange(len(ids)) - starts[:-1].repeat_interleave(lengths)
        layout = Layout(slots, longest, sent(positions, device), sent(starts.int(), device), is_rounded=True)
        return sent(ids, device), layout

    places = sent(F.pad(torch.tensor(pointers), (0, 0, 0, spare[1])), device) if pointers else None
    counted = sent(torch.arange(real[1] + spare[1]) < real[1], device)
    return Packed(*packed(sources, spare[0])), Packed(*packed(targets, spare[1]), places, counted)
