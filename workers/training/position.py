"""How far a run has come. Batches and dropout masks follow from the step, so they need no record."""

from dataclasses import dataclass

from workers.metrics.measures import is_better


@dataclass
class Position:
    step: int = 0
    tokens: int = 0
    seconds: float = 0.0  # what `train.minutes` limits: steps, validations and checkpoints
    step_seconds: float = 0.0
    skipped: int = 0  # steps that changed nothing, as their gradient was not finite
    best_metric: str | None = None
    best_value: float = 0.0
    best_step: int | None = None
    validations_since_best: int = 0

    @property
    def tokens_per_second(self) -> float:
        return self.tokens / self.step_seconds

    def judge_by(self, metric: str) -> None:
        if metric != self.best_metric:
            self.best_metric, self.best_step, self.validations_since_best = metric, None, 0

    def is_beaten_by(self, value: float) -> bool:
        measure = str(self.best_metric).removeprefix("dev_")
        return self.best_step is None or is_better(measure, value - self.best_value)

    def record_validation(self, value: float) -> None:
        if self.is_beaten_by(value):
            self.best_value, self.best_step, self.validations_since_best = value, self.step, 0
        else:
            self.validations_since_best += 1

    def is_out_of(self, patience: int | None) -> bool:
        return patience is not None and self.validations_since_best >= patience
