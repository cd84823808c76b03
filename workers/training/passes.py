"""One rank's forward and backward passes at ZeRO stages 0 and 1, which need neither DeepSpeed nor the other ranks."""

import operator
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from model.kernels.compiled_parts import call_compiled
from model.loss import Objective
from workers.training.micro_batches import MicroBatch
from workers.training.replays import Replays


def can_record(objective: Objective, device: torch.device) -> bool:
    """Recomputing a layer reads the state of the random generator, which a recording does not allow."""
    return device.type == "cuda" and not objective.network.recomputes_layers


class Passes:
    """Rounded micro-batches go through compiled layers, and on a GPU are replayed."""

    def __init__(self, objective: Objective, gradient: Tensor, bf16: bool, notice: Callable[[str], None]) -> None:
        """The network's gradients are views of `gradient`."""
        self._objective, self._gradient, self._bf16, self._notice = objective, gradient, bf16, notice
        self._loss, self._scale = gradient.new_zeros(()), gradient.new_zeros(())
        self.compiles = True
        self.replays = Replays(self._pass) if can_record(objective, gradient.device) else None

    def accumulate(self, micro_batches: Sequence[MicroBatch], scale: float) -> Tensor:
        """Leaves the gradient of `scale` times the summed loss. Returns that sum, or NaN for a gradient not finite."""
        try:
            return self._accumulate(micro_batches, scale)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            if not (self.compiles and any(batch.source.layout.is_rounded for batch in micro_batches)):
                raise
            cause = f"{type(error).__name__}: {str(error).strip()[:300]}"
        # Triton needs a C compiler and Python's headers, and supports only some cards.
        self.compiles, self.replays = self.replays is not None and self.replays.has_failed, None
        self._notice(
            f"Steps will be slower, as they could not be {'recorded' if self.compiles else 'compiled'}. {cause}"
        )
        return self.accumulate(micro_batches, scale)

    def _accumulate(self, micro_batches: Sequence[MicroBatch], scale: float) -> Tensor:
        self._gradient.zero_()
        self._loss.zero_()
        self._scale.fill_(scale)
        for batch in micro_batches:
            if batch.source.layout.is_rounded and self.replays is not None:
                self.replays(batch)
            elif batch.weight:
                self._pass(batch)
        return self._loss + 0 * torch.linalg.vector_norm(self._gradient)

    def _pass(self, batch: MicroBatch) -> None:
        network = self._objective.network
        network.call = call_compiled if self.compiles and batch.source.layout.is_rounded else operator.call
        try:
            # A cache of converted weights must not outlive a recording.
            with torch.autocast(self._gradient.device.type, torch.bfloat16, self._bf16, cache_enabled=False):
                loss = self._objective(batch.source, batch.target)
        finally:
            network.call = operator.call
        loss.backward(self._scale)
        self._loss += loss.detach()
