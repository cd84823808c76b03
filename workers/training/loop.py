"""One rank's part of a training run, from the first step or the last checkpoint to the last step."""

import time
from dataclasses import replace

import numpy as np
import torch
import torch.distributed as dist

from model.kernels.packing import Packed
from model.loss import Objective
from model.transformer import Transformer
from workers.base.errors import BadInput, Diverged, Halted
from workers.dataset.batches import BatchPlan, Integers
from workers.dataset.prepared import PreparedData
from workers.models.folder import WEIGHTS_FILE
from workers.models.networks import Weights, network_with, save_tensors
from workers.tokenizers.subword_dropout import SubwordDropout
from workers.training.checkpoints import MOMENTS_FILE, Checkpoint, CheckpointStore, State
from workers.training.delivery import Deliverer, tensors_of
from workers.training.meter import Meter
from workers.training.parent import Parent
from workers.training.plan import Delivery, Observer, TrainingPlan
from workers.training.position import Position
from workers.training.ranks import DIVERGENCE_ADVICE, LeadStorage, evaluate, on_each, plain_copy
from workers.training.sharded_engine import MicroBatch, ShardedEngine

# A validation that would end past this share of `train.minutes` is left out, as it might overrun them.
LAST_VALIDATION_PROGRESS = 0.97
MAX_SKIPS_IN_A_ROW = 5
SKIPS_ANNOUNCED = 3


def train(plan: TrainingPlan, device: torch.device, observer: Observer) -> Delivery:
    """Call on every rank of an initialised process group.

    `BadInput` and `WorkFailed` are raised on all ranks together.
    """
    run = _Run(plan, device, observer)
    try:
        run.take_steps()
        return Deliverer(plan, run.data, device, observer).deliver(run.position, run.parent_scores)
    except Diverged:
        # Weights may be finite and still give no finite loss. A resume must not start from those.
        run.storage.write("the mark of divergence", lambda: run.store.condemn_from(run.last_update))
        raise


class _Run:
    def __init__(self, plan: TrainingPlan, device: torch.device, observer: Observer) -> None:
        self.plan, self.config, self.device, self.observer = plan, plan.train, device, observer
        self.rank, self.ranks = dist.get_rank(), dist.get_world_size()
        self.data = on_each(lambda: PreparedData.at(plan.data_folder))
        plan.check_lengths(self.data)
        self.encoding = plan.task.encoding(self.data.tokenizer)
        lengths = (self.data.source.lengths, self.data.target.lengths)
        self.batches = BatchPlan(
            *lengths,
            self.config.batch_tokens,
            self.config.seed,
            self.data.corpus_sizes,
            plan.corpus_weights,
            self.config.batch_by_length,
        )
        self.config = self.config.with_epochs_as_steps(self.batches.steps_per_epoch)
        self.cues = [plan.directions.cue(each) for each in plan.corpus_directions or [plan.directions.first]]
        # The first pair of each corpus but the first.
        self.corpus_starts = np.cumsum(self.data.corpus_sizes)[: len(self.cues) - 1]
        self.dev = plan.held_out(self.data, "dev")
        self.parent = Parent(plan.parent_folder) if plan.parent_folder else None
        rate = self.config.subword_dropout
        self.split_subwords = SubwordDropout(self.data.tokenizer, rate, int(lengths[0].max())) if rate else None
        self.store = CheckpointStore(plan.run_folder, observer.notice)
        self.storage = LeadStorage(plan, observer)
        checkpoint = self.storage.read(lambda: next(self.store.newest_first(), None))
        self.position = checkpoint.state.position if checkpoint else Position()
        self.position.judge_by(self.config.best_metric)
        self.last_update = self.position.step
        network = on_each(lambda: self._first_network(checkpoint))
        observer.started(self.position.step, self.ranks, checkpoint.state.unreported if checkpoint else [])
        objective = Objective(network, self.data.tokenizer.start_id, self.config.label_smoothing)
        self.engine = ShardedEngine(objective, self.config, device)
        if checkpoint:
            updates = self.position.step - self.position.skipped
            self.engine.restore_moments(on_each(lambda: tensors_of(checkpoint, MOMENTS_FILE)), updates)
            observer.notice(f"Resumed from the checkpoint at step {self.position.step}, on {self.ranks} worker(s).")
        if self.parent:
            observer.scoring_parent()
        self.parent_scores = (
            evaluate(plan, self.parent.as_it_was(plan, device), self.dev, "dev") if self.parent else None
        )
        if self.parent_scores and not checkpoint:
            observer.validated(0, self.parent_scores)

    def _first_network(self, checkpoint: Checkpoint | None) -> Transformer:
        if checkpoint:
            for key, value in self.plan.identity(self.data).items():
                if (before := checkpoint.state.identity.get(key, value)) != value:
                    raise BadInput(
                        f"This run cannot be resumed, because {key} changed from {before} to {value}. "
                        "Change it back, or start a new job."
                    )
            return network_with(self.plan.model, tensors_of(checkpoint), self.device)
        if self.parent:
            return network_with(self.plan.model, self.parent.weights_for(self.data.tokenizer), self.device)
        torch.manual_seed(self.config.seed)
        return Transformer(self.plan.model)

    def take_steps(self) -> None:
        position, config = self.position, self.config
        meter = Meter(config, position, self.batches.steps_per_epoch)
        done = config.progress(position.step, position.seconds) >= 1 or position.is_out_of(config.patience)
        clock_zero = time.perf_counter() - position.seconds
        longest_pause = 0.0  # for a checkpoint and a validation
        upcoming, stage = None, config.stage(position.step, position.seconds)
        while not done:
            started = time.perf_counter()
            rate = config.rate(position.step + 1, position.seconds, self.plan.model)
            micro_batches, tokens = upcoming or self._batch(position.step + 1)
            loss = self._accumulate(position.step + 1, micro_batches, tokens)
            upcoming = self._batch(position.step + 2)  # while a GPU still works through this step
            # All ranks go by rank 0's clock and word, so that they decide alike.
            now = time.perf_counter()
            lead = [now - clock_zero, now - started, self.observer.wants_halt()] if self.rank == 0 else [0, 0, 0]
            shared = torch.cat([loss[None].double(), torch.tensor(lead, dtype=torch.float64, device=self.device)])
            dist.all_reduce(shared)
            mean_loss, seconds, step_estimate, halt = shared.tolist()
            longest_pause = max(longest_pause, seconds - step_estimate - position.seconds)
            position.seconds = seconds
            position.step += 1
            stage, last_stage = config.stage(position.step, seconds), stage
            # A checkpoint that falls on a skipped step is made up for at the next update.
            scheduled = position.step // config.checkpoint_every > self.last_update // config.checkpoint_every
            updated = self._update(rate)
            position.tokens += tokens
            position.step_seconds += time.perf_counter() - started

            # A time limit is a promise, so a step that might overrun it is not begun.
            done = config.progress(position.step, position.seconds + 2 * step_estimate) >= 1
            if metrics := meter.read(mean_loss if updated else None, tokens, rate, done):
                self.observer.progressed(position.step, metrics)
            # After a skipped step the weights are in doubt, so they are neither scored nor saved until the end.
            if updated or done:
                has_time = config.progress(0, position.seconds + 2 * longest_pause) < LAST_VALIDATION_PROGRESS
                if not done and has_time and (stage > last_stage or position.step % config.validate_every == 0):
                    self._validate()
                done = done or position.is_out_of(config.patience)
                if done or halt or scheduled or position.best_step == position.step:
                    self._checkpoint(scheduled)
                if halt and not done:
                    raise Halted(f"Halted at step {position.step}.")
        if position.is_out_of(config.patience):
            self.observer.notice(
                f"Stopped early at step {position.step}: {config.best_metric} has not improved in "
                f"{position.validations_since_best} validation(s), since step {position.best_step}."
            )
        self.observer.finishing()

    def _accumulate(self, step: int, micro_batches: list[MicroBatch], tokens: int) -> torch.Tensor:
        torch.manual_seed(int(np.random.SeedSequence([self.config.seed, step, self.rank]).generate_state(1)[0]))
        return self.engine.accumulate(micro_batches, tokens)

    def _batch(self, step: int) -> tuple[list[MicroBatch], int]:
        """This rank's micro-batches, and the target tokens of all ranks."""
        batch = self.batches.batch(step)
        tokens = int(self.data.target.lengths[batch].sum())
        parts = self.batches.deal(batch, self.ranks, self.config.micro_batch_tokens)[self.rank]
        return [self._micro_batch(part, step) for part in parts], tokens

    def _micro_batch(self, pairs: Integers, step: int) -> MicroBatch:
        if not len(pairs):
            return MicroBatch.weightless(self.device)
        sources, targets = ([side[index] for index in pairs.tolist()] for side in (self.data.source, self.data.target))
        if split := self.split_subwords:  # seeded by the pair, so that the number of ranks does not matter
            sources = [split(ids, f"{self.config.seed} {step} {i}") for ids, i in zip(sources, pairs, strict=True)]
        cues = [self.cues[corpus] for corpus in np.searchsorted(self.corpus_starts, pairs, "right")]
        sources = [[*cue.source, *ids] for cue, ids in zip(cues, sources, strict=True)]
        targets = [[*cue.target, *ids] for cue, ids in zip(cues, targets, strict=True)]
        pointers = self.encoding.pointers(sources, targets)
        return MicroBatch(Packed.of(sources, self.device), Packed.of(targets, self.device, pointers))

    def _update(self, rate: float) -> bool:
        position = self.position
        if self.engine.update(rate):
            self.last_update = position.step
            return True
        position.skipped += 1
        if position.step - self.last_update >= MAX_SKIPS_IN_A_ROW:
            raise self._diverged(f"{MAX_SKIPS_IN_A_ROW} steps in a row had a loss or a gradient that is not finite")
        if position.skipped <= SKIPS_ANNOUNCED:
            self.observer.notice(f"All workers skipped step {position.step}, as its loss or gradient was not finite.")
        return False

    def _validate(self) -> None:
        model = plain_copy(self.plan, self.data, self._finite_weights(), self.device)
        evaluation = evaluate(self.plan, model, self.config.sampled(self.dev), "dev")
        self.position.record_validation(evaluation.metrics("dev")[self.config.best_metric])
        if not self.position.is_out_of(self.config.patience):  # or this step's point is the delivered model's
            self.observer.validated(self.position.step, evaluation)

    def _finite_weights(self) -> Weights:
        weights = self.engine.weights()
        if not all(weight.isfinite().all() for weight in weights.values()):
            raise self._diverged("the weights are no longer finite")
        return weights

    def _diverged(self, sign: str) -> Diverged:
        return Diverged(
            f"Training diverged at step {self.position.step}: {sign}. That state will not be used. {DIVERGENCE_ADVICE}"
        )

    def _checkpoint(self, scheduled: bool) -> None:
        if not self.last_update:
            raise self._diverged("no step had a finite loss and gradient")
        weights, moments = self._finite_weights(), self.engine.moments()

        def save() -> None:
            state = State(replace(self.position), self.plan.identity(self.data), scheduled, self.observer.unreported())
            with self.store.saving(state) as draft:
                save_tensors(weights, draft / WEIGHTS_FILE)
                save_tensors(moments, draft / MOMENTS_FILE)
            self.store.prune(self.position.step, self.config.average_last)

        self.storage.write(f"the checkpoint of step {self.position.step}", save)
