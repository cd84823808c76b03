"""One update at a time, in micro-batches that fit. It waits for the device once, to read the loss."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from model.kernels.packing import sent
from model.kernels.ragged import never_pads
from model.loss import Objective
from workers.base.errors import WorkFailed
from workers.training.estimate import compiles, first_micro_batch_tokens
from workers.training.micro_batches import Feed, MicroBatch
from workers.training.plan import TrainingPlan
from workers.training.run_storage import note_smaller_micro_batches, noted_micro_batch_tokens
from workers.training.sharded_engine import ShardedEngine

MEMORY_ADVICE = "Set train.activation_checkpointing=true, raise train.zero_stage, or lower data.max_length."


@dataclass(frozen=True)
class Step:
    loss: float | None  # None if it was skipped, as the loss or the gradient was not finite
    tokens: int
    word: list[float]  # rank 0's


class Stepper:
    """Every rank must make the same calls in the same order."""

    def __init__(
        self, plan: TrainingPlan, feed: Feed, objective: Objective, device: torch.device, notice: Callable[[str], None]
    ) -> None:
        self._plan, self._feed, self._device, self._notice = plan, feed, device, notice
        self._rank, self._ranks = dist.get_rank(), dist.get_world_size()
        config = plan.train.with_epochs_as_steps(feed.batches.steps_per_epoch)
        self.engine = ShardedEngine(objective, config, device, notice)
        is_wanted = compiles(plan.model, config, "gpu" if device.type == "cuda" else "cpu")
        self.compiles = is_wanted and never_pads(plan.model, feed.longest, device, self.engine.dtype)
        if config.compile is True and not self.compiles:
            notice("train.compile has no effect: it needs train.zero_stage 0 or 1, and attention that does not pad.")
        gpu_bytes = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else None
        tokens = first_micro_batch_tokens(plan.model, config.model_copy(update={"workers": self._ranks}), gpu_bytes)
        noted = self._rank == 0 and noted_micro_batch_tokens(plan.run_folder, plan.owner)
        if noted:
            notice(f"Memory ran out before the restart, so a micro-batch now has {noted:,} tokens.")
        least = sent(torch.tensor(noted or tokens), device)
        dist.all_reduce(least, dist.ReduceOp.MIN)
        self.micro_batch_tokens = int(least)
        self._upcoming: dict[int, tuple[list[MicroBatch], int]] = {}

    def take(self, step: int, rate: float, word: Callable[[], Sequence[float]] = tuple) -> Step:
        """Rank 0's `word` reaches all ranks with the loss. It is asked for when the passes have been queued."""
        try:
            return self._take(step, rate, word)
        except torch.OutOfMemoryError as error:
            # Within ZeRO's collectives, where nothing reaches the other ranks. Ray Train restarts them all.
            if half := self._half(step):
                note_smaller_micro_batches(self._plan.run_folder, self._plan.owner, half)
            else:
                error.add_note(MEMORY_ADVICE)
            raise

    def _take(self, step: int, rate: float, word: Callable[[], Sequence[float]]) -> Step:
        while True:
            loss, tokens = self._accumulate(step)
            own = [loss is None, *(value if self._rank == 0 else 0 for value in word())]
            shared = sent(torch.tensor([0, *own], dtype=torch.float64), self._device)
            if loss is not None:
                shared[0] = loss
            dist.all_reduce(shared)
            mean_loss, ranks_out_of_memory, *heard = shared.tolist()
            if not ranks_out_of_memory:
                return Step(mean_loss if self.engine.update(rate, math.isfinite(mean_loss)) else None, tokens, heard)
            self._halve(step)

    def _accumulate(self, step: int) -> tuple[Tensor | None, int]:
        """This rank's part of the loss, or None if its memory ran out, and the target tokens of all ranks."""
        seed = int(np.random.SeedSequence([self._plan.train.seed, step, self._rank]).generate_state(1)[0])
        (torch.cuda.manual_seed if self._device.type == "cuda" else torch.default_generator.manual_seed)(seed)
        try:
            micro_batches, tokens = self._upcoming.get(step) or self._share(step)
            loss = self.engine.accumulate(micro_batches, tokens)
            self._upcoming = {step + 1: self._share(step + 1)}  # while a GPU still works through this step
            return loss, tokens
        except torch.OutOfMemoryError:
            if not self.engine.passes:
                raise
            return None, 0

    def _share(self, step: int) -> tuple[list[MicroBatch], int]:
        feed, passes = self._feed, self.engine.passes
        batch = feed.batches.batch(step)
        parts = feed.batches.deal(batch, self._ranks, self.micro_batch_tokens)[self._rank]
        rounded = self.compiles and passes is not None and passes.compiles
        return [feed.micro_batch(part, step, self._device, rounded) for part in parts], feed.target_tokens(batch)

    def _half(self, step: int) -> int | None:
        return self._feed.batches.halved(self._feed.batches.batch(step), self._ranks, self.micro_batch_tokens)

    def _halve(self, step: int) -> None:
        if not (half := self._half(step)):
            raise WorkFailed(f"At step {step}, a worker has no memory for even one sentence pair. {MEMORY_ADVICE}")
        self.micro_batch_tokens, self._upcoming = half, {}
        if self.engine.passes and self.engine.passes.replays is not None:
            self.engine.passes.replays.forget()
        torch.cuda.empty_cache()
        self._notice(f"Memory ran out at step {step}, so a micro-batch now has {half:,} tokens. Batches stay the same.")
