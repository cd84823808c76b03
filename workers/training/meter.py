"""Turns steps into the points of the training curves."""

from dataclasses import replace

from workers.training.position import Position
from workers.training.train_config import TrainConfig

# Slow steps are reported more often than `train.log_every`, so that a progress bar keeps moving.
MAX_SILENT_SECONDS = 10


class Meter:
    def __init__(self, config: TrainConfig, position: Position, steps_per_epoch: int) -> None:
        """`position` is the loop's own, which it goes on changing."""
        self._config, self._position, self._steps_per_epoch = config, position, steps_per_epoch
        self._last = replace(position)
        self._loss_sum, self._loss_tokens = 0.0, 0

    def read(self, loss: float | None, tokens: int, learning_rate: float, done: bool) -> dict[str, float] | None:
        """Call after each step, with no loss if it was skipped. A point that is due holds the means since the last."""
        now, last = self._position, self._last
        if loss is not None:
            self._loss_sum += loss * tokens
            self._loss_tokens += tokens
        overdue = now.seconds - last.seconds > MAX_SILENT_SECONDS
        regular = now.step % self._config.log_every == 0 or now.step % self._config.validate_every == 0
        if not (done or overdue or regular or now.step == 1):
            return None
        progress = 1.0 if done else self._config.progress(now.step, now.seconds)
        metrics = {
            "learning_rate": learning_rate,
            "tokens_per_second": (now.tokens - last.tokens) / (now.step_seconds - last.step_seconds),
            "epoch": now.step / self._steps_per_epoch,
            "step": now.step,
            "progress": progress,
            "seconds_left": now.seconds * (1 - progress) / progress,
        }
        if self._loss_tokens:
            metrics["loss"] = self._loss_sum / self._loss_tokens
        if now.skipped:
            metrics["skipped_steps"] = now.skipped
        self._last, self._loss_sum, self._loss_tokens = replace(now), 0.0, 0
        return metrics
