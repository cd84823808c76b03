"""The `train` section of a job. Defaults are the paper's base recipe (§5)."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from model.schedule import inverse_sqrt_rate, linear_rate, paper_peak_rate
from workers.base.key_rules import Rule
from workers.base.section import Section
from workers.metrics.measures import DevMetric

Fraction = Annotated[float, Field(ge=0, lt=1)]


class TrainConfig(Section):
    steps: Annotated[int | None, Rule.LENGTH] = Field(100_000, ge=1)
    minutes: Annotated[float | None, Rule.LENGTH] = Field(None, gt=0)
    batch_tokens: Annotated[int, Rule.FIXED] = Field(25_000, ge=1)
    micro_batch_tokens: Annotated[int, Rule.LAYOUT] = Field(4096, ge=1)
    batch_by_length: Annotated[bool, Rule.FIXED] = True
    schedule: Literal["inverse_sqrt", "linear"] = "inverse_sqrt"
    learning_rate: float | None = Field(None, gt=0)  # the peak; the paper's formula gives it by default
    warmup: int = Field(4000, ge=0)
    optimizer: Annotated[Literal["adam", "muon"], Rule.FIXED] = "adam"
    weight_decay: float = Field(0.0, ge=0, le=10)  # decoupled, and only of the layers' matrices
    adam_betas: tuple[Fraction, Fraction] = (0.9, 0.98)
    adam_epsilon: float = Field(1e-9, gt=0)
    clip_norm: float | None = Field(None, gt=0)
    label_smoothing: Fraction = 0.1
    subword_dropout: Fraction = 0.0  # of sources only, so that a batch keeps its number of target tokens
    seed: Annotated[int, Rule.FIXED] = Field(1, ge=0, lt=2**32)
    init_from: Annotated[str | None, Rule.FIXED] = None

    workers: Annotated[int, Rule.LAYOUT] = Field(1, ge=1)
    min_workers: Annotated[int | None, Rule.LAYOUT] = Field(None, ge=1)  # lets a run go on when nodes are lost
    # Growing restarts the workers from the last checkpoint, so nodes that come and go must not cause it too often.
    grow_every_minutes: Annotated[float, Rule.LAYOUT] = Field(30, gt=0)
    cpus_per_worker: Annotated[int | None, Rule.LAYOUT] = Field(None, ge=1)
    gpus_per_worker: Annotated[int | None, Rule.LAYOUT] = Field(None, ge=0, le=1)
    zero_stage: Annotated[int, Rule.LAYOUT] = Field(1, ge=0, le=3)
    precision: Literal["auto", "fastest", "fp32", "bf16"] = "auto"
    activation_checkpointing: bool = False
    max_restarts: Annotated[int, Rule.LAYOUT] = Field(2, ge=0)

    log_every: int = Field(10, ge=1)
    validate_every: int = Field(1500, ge=1)
    checkpoint_every: int = Field(1500, ge=1)
    average_last: Annotated[int, Rule.ENDING] = Field(1, ge=1)
    best_metric: Annotated[DevMetric, Rule.ENDING] = "dev_bleu"
    patience: Annotated[int | None, Rule.ENDING] = Field(None, ge=1)
    deliver: Annotated[Literal["auto", "last", "best"], Rule.ENDING] = "auto"

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.steps is None and self.minutes is None:
            raise ValueError("steps and train.minutes are both null, so training would never end")
        if self.warmup == 0 and self.schedule == "inverse_sqrt":
            raise ValueError("warmup must be at least 1 for the inverse_sqrt schedule; the linear one allows 0")
        if self.warmup == 0 and self.learning_rate is None:
            raise ValueError("learning_rate is needed when train.warmup is 0")
        if self.optimizer == "muon" and self.zero_stage == 3:
            raise ValueError("optimizer muon needs whole matrices, and ZeRO stage 3 cuts every one. Use stage 0 to 2")
        if self.fewest_workers > self.workers:
            raise ValueError(f"min_workers ({self.min_workers}) must not be above train.workers ({self.workers})")
        return self

    @property
    def fewest_workers(self) -> int:
        return self.min_workers or self.workers

    @property
    def delivers_best(self) -> bool:
        return self.patience is not None if self.deliver == "auto" else self.deliver == "best"

    def progress(self, step: int, seconds: float) -> float:
        """The share of the run that is done. Whichever limit comes first ends it."""
        return max(step / self.steps if self.steps else 0, seconds / (60 * self.minutes) if self.minutes else 0)

    def rate(self, step: int, seconds: float, d_model: int) -> float:
        peak = self.learning_rate or paper_peak_rate(d_model, self.warmup)
        if self.schedule == "linear":
            return linear_rate(step, peak, max(1, self.warmup), self.progress(step - 1, seconds))
        return inverse_sqrt_rate(step, peak, self.warmup)
