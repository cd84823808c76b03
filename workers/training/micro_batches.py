"""From a step's number to what one rank passes through the network."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from model.kernels.packing import Packed, Rows
from model.kernels.rounding import rounded_batch
from workers.dataset.batches import BatchPlan, Integers
from workers.dataset.prepared import PreparedData
from workers.tokenizers.subword_dropout import SubwordDropout
from workers.training.plan import TrainingPlan


@dataclass(frozen=True)
class MicroBatch:
    source: Packed
    target: Packed
    weight: float = 1.0

    @staticmethod
    def of(
        sources: Rows, targets: Rows, device: torch.device, pointers: Rows | None = None, longest: int | None = None
    ) -> "MicroBatch":
        """Given the `longest` sentence of the run, it has one of a few round shapes."""
        if not sources:
            return MicroBatch.weightless(device)
        if longest:
            return MicroBatch(*rounded_batch(sources, targets, longest, device, pointers))
        return MicroBatch(Packed.of(sources, device), Packed.of(targets, device, pointers))

    @staticmethod
    def weightless(device: torch.device) -> "MicroBatch":
        """Keeps a rank with nothing to do in step with the others."""
        return MicroBatch(Packed.of([[0]], device), Packed.of([[0]], device, pointers=[[0] * 5]), weight=0.0)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.source.ids), len(self.target.ids), self.source.layout.batch

    @property
    def tensors(self) -> list[Tensor]:
        """All that a pass reads of it, if it is rounded."""
        sides = self.source, self.target
        held = [each for s in sides for each in (s.ids, s.layout.positions, s.layout.starts, s.pointers, s.counted)]
        return [each for each in held if each is not None]


class Feed:
    """The same step always gives the same pairs."""

    def __init__(self, plan: TrainingPlan, data: PreparedData) -> None:
        config, lengths = plan.train, (data.source.lengths, data.target.lengths)
        self._data, self._seed = data, config.seed
        self.batches = BatchPlan(
            *lengths, config.batch_tokens, config.seed, data.corpus_sizes, plan.corpus_weights, config.batch_by_length
        )
        self._encoding = plan.task.encoding(data.tokenizer)
        self._cues = [plan.directions.cue(each) for each in plan.corpus_directions or [plan.directions.first]]
        # The first pair of each corpus but the first.
        self._corpus_starts = np.cumsum(data.corpus_sizes)[: len(self._cues) - 1]
        source, target = (int(side.max()) for side in lengths)
        self.longest = max(max(2, source + len(cue.source), target + len(cue.target)) for cue in self._cues)
        rate = config.subword_dropout
        self._split_subwords = SubwordDropout(data.tokenizer, rate, source) if rate else None

    def target_tokens(self, pairs: Integers) -> int:
        return int(self._data.target.lengths[pairs].sum())

    def sentences(self, pairs: Integers, step: int) -> tuple[Rows, Rows]:
        sources, targets = ([side[i] for i in pairs.tolist()] for side in (self._data.source, self._data.target))
        if split := self._split_subwords:  # seeded by the pair, so that the number of ranks does not matter
            sources = [split(ids, f"{self._seed} {step} {i}") for ids, i in zip(sources, pairs, strict=True)]
        cues = [self._cues[corpus] for corpus in np.searchsorted(self._corpus_starts, pairs, "right").tolist()]
        sources = [[*cue.source, *ids] for cue, ids in zip(cues, sources, strict=True)]
        return sources, [[*cue.target, *ids] for cue, ids in zip(cues, targets, strict=True)]

    def micro_batch(self, pairs: Integers, step: int, device: torch.device, rounded: bool) -> MicroBatch:
        sources, targets = self.sentences(pairs, step)
        pointers = self._encoding.pointers(sources, targets)
        return MicroBatch.of(sources, targets, device, pointers, self.longest if rounded else None)
