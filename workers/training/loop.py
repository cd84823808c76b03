"""One rank's part of a training run, from the first step or the last checkpoint to the last step."""

import time
from contextlib import closing
from dataclasses import replace

import torch
import torch.distributed as dist

from model.loss import Objective
from model.transformer import Transformer
from workers.base.errors import BadInput, Diverged, Halted
from workers.dataset.prepared import PreparedData
from workers.models.folder import WEIGHTS_FILE
from workers.models.networks import network_with, save_tensors
from workers.training.background_writer import BackgroundWriter
from workers.training.checkpoints import MOMENTS_FILE, Checkpoint, CheckpointStore, State
from workers.training.delivery import Deliverer, tensors_of
from workers.training.meter import Meter
from workers.training.micro_batches import Feed
from workers.training.parent import Parent
from workers.training.plan import Delivery, Observer, TrainingPlan
from workers.training.position import Position
from workers.training.ranks import LeadStorage, on_each
from workers.training.scoring import DIVERGENCE_ADVICE, as_model, evaluate
from workers.training.stepper import Stepper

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
        with closing(run.writer):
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
        self.feed = Feed(plan, self.data)
        self.config = self.config.with_epochs_as_steps(self.feed.batches.steps_per_epoch)
        self.dev = plan.held_out(self.data, "dev")
        self.parent = Parent(plan.parent_folder) if plan.parent_folder else None
        self.store = CheckpointStore(plan.run_folder, observer.notice)
        self.storage = LeadStorage(plan, observer)
        self.writer = BackgroundWriter(plan, observer)
        checkpoint = self.storage.read(lambda: next(self.store.newest_first(), None))
        self.position = checkpoint.state.position if checkpoint else Position()
        self.position.judge_by(self.config.best_metric)
        self.last_update = self.position.step
        self.network = on_each(lambda: self._first_network(checkpoint))
        observer.started(self.position.step, self.ranks, checkpoint.state.unreported if checkpoint else [])
        start_id = self.data.tokenizer.start_id
        objective = Objective(self.network, start_id, self.config.label_smoothing, self.config.consistency)
        self.stepper = Stepper(plan, self.feed, objective, device, observer.notice)
        self.engine = self.stepper.engine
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
        meter = Meter(config, position, self.feed.batches.steps_per_epoch)
        done = config.progress(position.step, position.seconds) >= 1 or position.is_out_of(config.patience)
        clock_zero = time.perf_counter() - position.seconds
        longest_pause = 0.0  # for a checkpoint and a validation
        started = last_step_time = 0.0
        is_compiling = self.stepper.compiles  # the first step then says nothing of how long the next will take
        stage = config.stage(position.step, position.seconds)

        def word() -> list[float]:
            """All ranks go by rank 0's clock and word, so that they decide alike."""
            now = time.perf_counter()
            # A GPU has only been given this step, so the last one says more of how long a step takes.
            step_estimate = max(now - started, last_step_time if self.device.type == "cuda" else 0)
            return [now - clock_zero, step_estimate, self.observer.wants_halt(), self.writer.has_failed]

        while not done:
            started = time.perf_counter()
            rate = config.rate(position.step + 1, position.seconds, self.plan.model)
            step = self.stepper.take(position.step + 1, rate, word)
            seconds, step_estimate, halt, write_failed = step.word
            if write_failed:
                self.writer.finish()
            longest_pause = max(longest_pause, seconds - step_estimate - position.seconds)
            position.seconds = seconds
            position.step += 1
            stage, last_stage = config.stage(position.step, seconds), stage
            # A checkpoint that falls on a skipped step is made up for at the next update.
            scheduled = position.step // config.checkpoint_every > self.last_update // config.checkpoint_every
            if updated := step.loss is not None:
                self.last_update = position.step
            else:
                self._note_skip()
            step_time = time.perf_counter() - started
            position.tokens += step.tokens
            position.step_seconds += step_time
            last_step_time, step_estimate = (0.0, 0.0) if is_compiling else (step_time, step_estimate)
            is_compiling = False

            # A time limit is a promise, so a step that might overrun it is not begun.
            done = config.progress(position.step, position.seconds + 2 * step_estimate) >= 1
            if metrics := meter.read(step.loss, step.tokens, rate, done):
                self.observer.progressed(position.step, metrics)
            # After a skipped step the weights are in doubt, so they are neither scored nor saved until the end.
            if updated or done:
                has_time = config.progress(0, position.seconds + 2 * longest_pause) < LAST_VALIDATION_PROGRESS
                if not done and has_time and (stage > last_stage or position.step % config.validate_every == 0):
                    self._validate()
                done = done or position.is_out_of(config.patience)
                if done or halt or scheduled or position.best_step == position.step:
                    self._checkpoint(scheduled)
                if done or halt:
                    self.writer.finish()
                if halt and not done:
                    raise Halted(f"Halted at step {position.step}.")
        if position.is_out_of(config.patience):
            self.observer.notice(
                f"Stopped early at step {position.step}: {config.best_metric} has not improved in "
                f"{position.validations_since_best} validation(s), since step {position.best_step}."
            )
        self.observer.finishing()

    def _note_skip(self) -> None:
        position = self.position
        position.skipped += 1
        if position.step - self.last_update >= MAX_SKIPS_IN_A_ROW:
            raise self._diverged(f"{MAX_SKIPS_IN_A_ROW} steps in a row had a loss or a gradient that is not finite")
        if position.skipped <= SKIPS_ANNOUNCED:
            self.observer.notice(f"All workers skipped step {position.step}, as its loss or gradient was not finite.")

    def _validate(self) -> None:
        self._check_weights()
        network = self.network
        if self.config.zero_stage == 3:  # ranks decode for different lengths, which shards could not follow
            network = network_with(self.plan.model, self.engine.weights(everywhere=True), self.device)
        evaluation = evaluate(self.plan, as_model(self.plan, self.data, network), self.config.sampled(self.dev), "dev")
        self.network.train()
        self.position.record_validation(evaluation.metrics("dev")[self.config.best_metric])
        if not self.position.is_out_of(self.config.patience):  # or this step's point is the delivered model's
            self.observer.validated(self.position.step, evaluation)

    def _check_weights(self) -> None:
        if not self.engine.has_finite_weights():
            raise self._diverged("the weights are no longer finite")

    def _diverged(self, sign: str) -> Diverged:
        return Diverged(
            f"Training diverged at step {self.position.step}: {sign}. That state will not be used. {DIVERGENCE_ADVICE}"
        )

    def _checkpoint(self, scheduled: bool) -> None:
        if not self.last_update:
            raise self._diverged("no step had a finite loss and gradient")
        self._check_weights()
        self.writer.finish()  # so that the host's memory holds one copy
        tensors = {WEIGHTS_FILE: self.engine.weights(), MOMENTS_FILE: self.engine.moments()}
        if self.rank:
            return
        state = State(replace(self.position), self.plan.identity(self.data), scheduled, self.observer.unreported())

        def save() -> None:
            with self.store.saving(state) as draft:
                for name, own in tensors.items():
                    save_tensors(own, draft / name)
            self.store.prune(state.position.step, self.config.average_last)

        self.writer.start(f"the checkpoint of step {state.position.step}", save)
