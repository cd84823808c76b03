"""One rank's part of a training run, from the first step or the last checkpoint to the delivered model."""

import math
import time
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from safetensors.torch import load_file

from model.loss import Objective
from model.packing import Packed
from model.transformer import Transformer
from workers.data.batches import BatchPlan, Integers
from workers.data.prepared import PreparedData
from workers.errors import BadInput, Diverged, Halted, WorkFailed
from workers.evaluation import Evaluation, measure, summarize
from workers.networks import Weights, network_with, save_model
from workers.training.checkpoints import Checkpoint, CheckpointStore, Position, average_weights
from workers.training.engine import MicroBatch, ShardedEngine
from workers.training.meter import Meter
from workers.training.plan import Delivery, Observer, TrainingPlan
from workers.translation.folder import WEIGHTS_FILE
from workers.translation.translator import Translator

# One more than the newest, in case that one turns out damaged.
MIN_CHECKPOINTS_KEPT = 2
# A validation that would end past this share of `train.minutes` is left out, as it might overrun them.
LAST_VALIDATION_PROGRESS = 0.97


def train(plan: TrainingPlan, device: torch.device, observer: Observer) -> Delivery:
    """Call on every rank of an initialised process group.

    `BadInput` and `WorkFailed` are raised on all ranks together.
    """
    run = _Run(plan, device, observer)
    run.take_steps()
    return run.deliver()


class _Run:
    def __init__(self, plan: TrainingPlan, device: torch.device, observer: Observer) -> None:
        self.plan, self.config, self.device, self.observer = plan, plan.train, device, observer
        self.rank, self.ranks = dist.get_rank(), dist.get_world_size()
        self.data = PreparedData(plan.data_folder)
        self._check_held_out_lengths()
        self.batches = BatchPlan(
            self.data.source.lengths,
            self.data.target.lengths,
            self.config.batch_tokens,
            self.config.seed,
            self.data.corpus_sizes,
            plan.corpus_weights,
        )
        self.store = CheckpointStore(plan.run_folder / "checkpoints", observer.notice)
        checkpoint = next(self.store.newest_first(), None)
        self.position = checkpoint.position if checkpoint else Position()
        objective = Objective(
            self._first_network(checkpoint), self.data.tokenizer.start_id, self.config.label_smoothing
        )
        self.engine = ShardedEngine(objective, self.config, device)
        if checkpoint:
            self.engine.restore_moments(checkpoint.moments(), self.position.step)
            observer.notice(f"Resumed from the checkpoint at step {self.position.step}.")
        self.before = self._evaluate(self._parent_weights()) if plan.parent_folder else None
        if self.before and not checkpoint:
            observer.validated(0, self.before)

    def _check_held_out_lengths(self) -> None:
        """Dev and test sets are never filtered, and a pair that does not fit should not wait for the end to say so."""
        limit = self.plan.model.position_limit
        for split in ("dev", "test") if limit else ():
            for number, pair in enumerate(self.data.held_out(split), 1):
                longest = max(len(self.data.tokenizer.encode_sentence(side)) for side in pair)
                if limit and longest > limit:
                    raise BadInput(f"data.{split}: pair {number} has {longest} tokens. Raise model.max_positions.")

    def _first_network(self, checkpoint: Checkpoint | None) -> Transformer:
        if checkpoint:
            for key, value in self.plan.identity().items():
                if checkpoint.identity.get(key, value) != value:
                    raise BadInput(
                        f"This run cannot be resumed, because {key} changed from {checkpoint.identity[key]} "
                        f"to {value}. Change it back, or start a new job."
                    )
            return network_with(self.plan.model, checkpoint.weights(), self.device)
        if self.plan.parent_folder:
            return network_with(self.plan.model, self._parent_weights(), self.device)
        torch.manual_seed(self.config.seed)
        return Transformer(self.plan.model)

    def _parent_weights(self) -> Weights:
        assert self.plan.parent_folder
        return load_file(self.plan.parent_folder / WEIGHTS_FILE)

    def take_steps(self) -> None:
        position, config = self.position, self.config
        meter = Meter(config, position, self.batches.steps_per_epoch)
        done = config.progress(position.step, position.seconds) >= 1
        clock_zero = time.perf_counter() - position.seconds
        longest_pause = 0.0  # for a checkpoint and a validation
        while not done:
            started = time.perf_counter()
            rate = config.rate(position.step + 1, position.seconds, self.plan.model.d_model)
            loss, tokens = self._accumulate(position.step + 1)
            # All ranks go by rank 0's clock and word, and by the whole batch's loss, so that they decide alike.
            now = time.perf_counter()
            lead = [now - clock_zero, now - started, self.observer.wants_halt()] if self.rank == 0 else [0, 0, 0]
            shared = torch.cat([loss[None].double(), torch.tensor(lead, dtype=torch.float64, device=self.device)])
            dist.all_reduce(shared)
            mean_loss, seconds, step_estimate, halt = shared.tolist()
            longest_pause = max(longest_pause, seconds - step_estimate - position.seconds)
            position.seconds = seconds
            if not math.isfinite(mean_loss):
                raise self._diverged(position.step + 1)
            self.engine.update(rate)
            position.step += 1
            position.tokens += tokens
            position.step_seconds += time.perf_counter() - started

            # A time limit is a promise, so a step that might overrun it is not begun.
            done = config.progress(position.step, position.seconds + 2 * step_estimate) >= 1
            if metrics := meter.read(mean_loss, tokens, rate, done):
                self.observer.progressed(position.step, metrics)
            if done or halt or position.step % config.checkpoint_every == 0:
                self._checkpoint()
            if halt and not done:
                raise Halted(f"Halted at step {position.step}.")
            has_time = config.progress(0, position.seconds + 2 * longest_pause) < LAST_VALIDATION_PROGRESS
            if not done and has_time and position.step % config.validate_every == 0:
                self.observer.validated(position.step, self._evaluate(self._finite_weights()))

    def _accumulate(self, step: int) -> tuple[torch.Tensor, int]:
        torch.manual_seed(int(np.random.SeedSequence([self.config.seed, step, self.rank]).generate_state(1)[0]))
        batch = self.batches.batch(step)
        tokens = int(self.data.target.lengths[batch].sum())
        parts = self.batches.deal(batch, self.ranks, self.config.micro_batch_tokens)[self.rank]
        return self.engine.accumulate([self._micro_batch(part) for part in parts], tokens), tokens

    def _micro_batch(self, pairs: Integers) -> MicroBatch:
        if not len(pairs):
            return MicroBatch.weightless(self.device)
        source = Packed.of([self.data.source[index] for index in pairs.tolist()], self.device)
        return MicroBatch(source, Packed.of([self.data.target[index] for index in pairs.tolist()], self.device))

    def _finite_weights(self) -> Weights:
        weights = self.engine.weights()
        if not all(weight.isfinite().all() for weight in weights.values()):
            raise self._diverged(self.position.step)
        return weights

    def _diverged(self, step: int) -> Diverged:
        return Diverged(
            f"Training diverged at step {step}: the loss or the weights are no longer finite, and that state was not "
            "saved. Lower train.learning_rate, raise train.warmup, or set train.clip_norm."
        )

    def _checkpoint(self) -> None:
        weights, moments = self._finite_weights(), self.engine.moments()
        if self.rank == 0:
            keep = max(self.config.average_last, MIN_CHECKPOINTS_KEPT)
            self.store.save(self.position, self.plan.identity(), weights, moments, keep)
        dist.barrier()

    def _evaluate(self, weights: Weights, split: str = "dev") -> Evaluation:
        """On a plain copy of the network: ranks decode for different lengths, which shards could not follow."""
        network = network_with(self.plan.model, weights, self.device)
        translator = Translator(network, self.data.tokenizer, self.plan.decode, *self.plan.languages)
        pairs = self.data.held_out(split)
        share = math.ceil(len(pairs) / self.ranks)
        own: Any
        try:
            own = measure(translator, pairs[self.rank * share : (self.rank + 1) * share], self.plan.decode)
        except (BadInput, WorkFailed) as error:  # shared, or the other ranks would wait for this one
            own = self._diverged(self.position.step) if isinstance(error, Diverged) else error
        parts: list[Any] = [None] * self.ranks
        dist.all_gather_object(parts, own)
        for part in parts:
            if isinstance(part, Exception):
                raise part
        return summarize(list(chain.from_iterable(parts)), self.plan.languages[1])

    def _flops(self) -> float:
        source, target = (float(side.lengths.mean()) for side in (self.data.source, self.data.target))
        return self.plan.model.training_flops(source, target) * self.position.tokens / target

    def deliver(self) -> Delivery:
        checkpoints = list(islice(self.store.newest_first(), self.config.average_last))
        if not checkpoints:
            raise RuntimeError(f"Rank {self.rank} cannot see {self.plan.run_folder}. All nodes must share `storage`.")
        if len(checkpoints) < self.config.average_last:
            self.observer.notice(
                f"train.average_last is {self.config.average_last}, but there are only {len(checkpoints)} to average."
            )
        weights = average_weights(checkpoints)
        dev = self._evaluate(weights)
        self.observer.validated(self.position.step, dev)
        metrics = dev.metrics("dev") | {
            "tokens_per_second": self.position.tokens_per_second,
            "training_seconds": self.position.seconds,
            "target_tokens": self.position.tokens,
            "training_flops": self._flops(),
        }
        if self.before:
            metrics |= self.before.metrics("parent_dev")
        if len(checkpoints) > 1:
            metrics |= self._evaluate(checkpoints[0].weights()).metrics("unaveraged_dev")
        if self.plan.score_test:
            metrics |= self._evaluate(weights, "test").metrics("test")
        if self.rank == 0:
            origin = self.plan.origin | {
                "averaged_steps": sorted(checkpoint.position.step for checkpoint in checkpoints),
                "metrics": metrics,
                "signature": dev.scores.signature,
            }
            network = network_with(self.plan.model, weights, torch.device("cpu"))
            save_model(
                self.plan.model_folder, network, self.data.tokenizer, self.plan.decode, self.plan.languages, origin
            )
        return Delivery(self.position.step, metrics, dev.sentences)
