"""Sentences are kept end to end, so that only attention ever sees padding."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

Rows = Sequence[Sequence[int]]


def sent(x: Tensor, device: torch.device) -> Tensor:
    """A copy from ordinary memory would wait until the GPU has done all its queued work."""
    return x.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else x.to(device)


def joined(sentences: Rows) -> Tensor:
    """By way of an array, which is several times as quick as `torch.tensor`."""
    return torch.frombuffer(array("q", chain.from_iterable(sentences)), dtype=torch.long)


@dataclass(frozen=True)
class Layout:
    """Where each of a batch's tokens sits in the padded [batch, length] grid."""

    batch: int
    length: int
    positions: Tensor  # [tokens] place within the sentence
    starts: Tensor | None = None  # [batch + 1] each sentence's first token, then the total; None while decoding
    # The rest are None when all sentences are equally long.
    mask: Tensor | None = None  # [batch, 1, 1, length]
    cell_of_token: Tensor | None = None  # [tokens]
    token_of_cell: Tensor | None = None  # [batch * length]
    # Rows after the last token, which bring their number to a round one. Nothing depends on them.
    filler: int = 0
    # See `rounding`. There is then no padded grid, and `length` is only an upper bound.
    is_rounded: bool = False

    @staticmethod
    def of(lengths: Tensor, device: torch.device) -> "Layout":
        """`lengths` stays on the host, so that building a layout never waits for the device."""
        batch, length = len(lengths), int(lengths.max())
        real = torch.arange(length) < lengths[:, None]
        cell_of_token = real.flatten().nonzero().squeeze(1)
        positions = sent(cell_of_token % length, device)
        starts = sent(F.pad(lengths.cumsum(0), (1, 0)).int(), device)
        if len(cell_of_token) == batch * length:
            return Layout(batch, length, positions, starts)
        token_of_cell = real.flatten().cumsum(0) - 1
        mask, cells, tokens = (sent(each, device) for each in (real[:, None, None, :], cell_of_token, token_of_cell))
        return Layout(batch, length, positions, starts, mask, cells, tokens)

    def filled(self, filler: int) -> "Layout":
        if not filler:
            return self
        cells = torch.arange(self.batch * self.length, device=self.positions.device)
        cell_of_token, token_of_cell = (cells, cells) if self.mask is None else (self.cell_of_token, self.token_of_cell)
        assert cell_of_token is not None
        return replace(
            self, cell_of_token=F.pad(cell_of_token, (0, filler)), token_of_cell=token_of_cell, filler=filler
        )

    def pad(self, x: Tensor) -> Tensor:
        """[tokens, width] -> [batch, length, width]. Padding repeats a real token, and must be masked or unused."""
        if self.token_of_cell is not None:
            x = _Pad.apply(x, self)
        return x.view(self.batch, self.length, -1)

    def unpad(self, x: Tensor) -> Tensor:
        """[batch, length, ...] -> [tokens, width]."""
        x = x.reshape(self.batch * self.length, -1)
        return x if self.cell_of_token is None else x.index_select(0, self.cell_of_token)


class _Pad(torch.autograd.Function):
    """Padding gets no gradient, so the backward pass is a gather too, and not a scatter-add."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, layout: Any) -> Tensor:
        ctx.layout = layout
        return x.index_select(0, layout.token_of_cell)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        gradient = gradient.index_select(0, ctx.layout.cell_of_token)
        if ctx.layout.filler:
            gradient[-ctx.layout.filler :] = 0
        return gradient, None


@dataclass(frozen=True)
class Packed:
    ids: Tensor  # [tokens]
    layout: Layout
    # Of a tree, [tokens, 5]. Before each symbol: four of the source's tokens (the first and last of the next word, the
    # last read, the first of the open phrase), and the symbol that opened that phrase.
    pointers: Tensor | None = None
    counted: Tensor | None = None  # [tokens] False for those of filler sentences

    @staticmethod
    def of(sentences: Rows, device: torch.device, pointers: Rows | None = None) -> "Packed":
        ids = sent(joined(sentences), device)
        layout = Layout.of(torch.tensor([len(sentence) for sentence in sentences]), device)
        return Packed(ids, layout, sent(torch.tensor(pointers), device) if pointers else None)

    def shifted(self, start_id: int) -> "Packed":
        """The decoder's input for these targets: each sentence moved right by one position (§3.1)."""
        return replace(self, ids=self.ids.roll(1).masked_fill(self.layout.positions == 0, start_id))
