"""The decoder's self-attention keys and values for the positions decoded so far.

A sentence's hypotheses mostly share their past. So each key is written once, into a slot of its sentence, and a mask
shows a hypothesis the slots of its own ancestors. Reordering a beam then moves no key.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

# After this many steps the slots run out, and those that no hypothesis descends from are dropped.
STEPS_BETWEEN_COMPACTIONS = 6


class BeamCache:
    """Keeps track of the slots for all layers. What lies more than `window` positions back is forgotten."""

    def __init__(self, layers: int, sentences: int, window: int | None, device: torch.device) -> None:
        self.layers = [LayerCache(self) for _ in range(layers)]
        self.window = window
        self.paths = torch.empty(sentences, 1, 0, dtype=torch.long, device=device)  # slots, oldest first
        self.mask = torch.empty(0)  # [sentences, 1, hypotheses, filled]
        self.filled = self.capacity = 0
        self._survivors: Tensor | None = None  # the layers' rows that are still in use, where some are not

    def advance(self, hypotheses: int) -> None:
        """Gives each hypothesis a slot for its newest position, which every layer must then fill."""
        if self.window:
            self.paths = self.paths[:, :, -self.window :]
        if self._survivors is not None or self.filled + hypotheses > self.capacity:
            self._compact(spare=STEPS_BETWEEN_COMPACTIONS * hypotheses)
        sentences = len(self.paths)
        newest = torch.arange(self.filled, self.filled + hypotheses, device=self.paths.device)
        self.paths = torch.cat([self.paths.expand(-1, hypotheses, -1), newest[:, None].expand(sentences, -1, -1)], 2)
        self.filled += hypotheses
        self.mask = self._marked(self.paths)[:, None]

    def keep(self, hypotheses: Tensor, sentences: Tensor | None) -> None:
        """As `Decoder.keep`."""
        count = len(self.paths if sentences is None else sentences)
        self.paths = self.paths.flatten(0, 1)[hypotheses].unflatten(0, (count, len(hypotheses) // max(count, 1)))
        if sentences is not None:
            self._survivors = sentences if self._survivors is None else self._survivors[sentences]

    def _marked(self, slots: Tensor) -> Tensor:
        return slots.new_zeros(*slots.shape[:-1], self.filled, dtype=torch.bool).scatter_(-1, slots, True)

    def _compact(self, spare: int) -> None:
        if self.filled:
            slots = self.paths.flatten(1)
            live = self._marked(slots)
            self.paths = (live.cumsum(1) - 1).gather(1, slots).view(self.paths.shape)
            self.filled = int(live.sum(1).max())
            # A sentence with fewer live slots than the others keeps some dead ones, which stay masked.
            kept = live.argsort(dim=1, descending=True, stable=True)[:, : self.filled]
            rows = torch.arange(len(kept), device=kept.device) if self._survivors is None else self._survivors
            for layer in self.layers:
                layer.gather(rows, F.pad(kept, (0, spare)))
        self.capacity, self._survivors = self.filled + spare, None


class LayerCache:
    def __init__(self, beam: BeamCache) -> None:
        self._beam = beam
        self._stores: list[Tensor] = []  # keys and values, each [sentences, heads, capacity, size]

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Takes [sentences, heads, hypotheses, size] each. Returns the filled slots of each, and their mask."""
        sentences, heads, hypotheses, _ = keys.shape
        beam = self._beam
        if not self._stores:
            self._stores = [new.new_empty(sentences, heads, beam.capacity, new.size(3)) for new in (keys, values)]
        for store, new in zip(self._stores, (keys, values), strict=True):
            store.narrow(2, beam.filled - hypotheses, hypotheses).copy_(new)
        return self._stores[0].narrow(2, 0, beam.filled), self._stores[1].narrow(2, 0, beam.filled), beam.mask

    def surroundings(self) -> tuple[Tensor, Tensor]:
        paths = self._beam.paths
        offsets = torch.arange(1 - paths.size(2), 1, device=paths.device).repeat(len(paths), paths.size(1))
        return paths.new_zeros(len(paths), self._beam.filled).scatter_(1, paths.flatten(1), offsets)[
            :, None
        ], self._beam.mask

    def gather(self, rows: Tensor, slots: Tensor) -> None:
        """Keeps these [rows, capacity] slots of these rows."""
        _, heads, capacity, _ = self._stores[0].shape
        starts = (rows[:, None] * heads + torch.arange(heads, device=rows.device)) * capacity
        cells = starts[:, :, None] + slots[:, None]
        self._stores = [F.embedding(cells, store.flatten(0, 2)) for store in self._stores]
