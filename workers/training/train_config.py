"""The `train` section of a job. Defaults are the paper's base recipe (§5)."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, Self, TypeVar

from pydantic import Discriminator, Field, Tag, model_validator

from model.config import Architecture, BadKey
from model.schedule import fine_tuning_rate, inverse_sqrt_rate, linear_rate, paper_peak_rate
from workers.base.key_rules import Rule
from workers.base.section import Section
from workers.engines import EngineName
from workers.metrics.measures import DevMetric

Item = TypeVar("Item")
Fraction = Annotated[float, Field(ge=0, lt=1)]
Rate = Annotated[
    Annotated[float, Field(gt=0), Tag("<number>")] | Annotated[Literal["auto"], Tag("<auto>")],
    Discriminator(lambda value: "<auto>" if value == "auto" else "<number>"),
]


class TrainConfig(Section):
    steps: Annotated[int | None, Rule.LENGTH] = Field(100_000, ge=1)
    """Training ends after this many updates. With `null`, only `train.minutes` or `train.epochs` ends it."""
    minutes: Annotated[float | None, Rule.LENGTH] = Field(None, gt=0)
    """Training ends after this many minutes, if that comes first."""
    epochs: Annotated[float | None, Rule.LENGTH] = Field(None, gt=0, le=1_000_000)
    """Training ends after this many passes over the data, if that comes first."""
    batch_tokens: Annotated[int, Rule.FIXED] = Field(25_000, ge=1)
    """Real target tokens in an update, over all workers. An epoch is cut into equal batches of up to about this."""
    micro_batch_tokens: Annotated[int | None, Rule.LAYOUT] = Field(None, ge=1)
    """Bounds one pass's memory, not the batch. By default, 4,096 tokens on a CPU, and on a GPU as many as fit."""
    batch_by_length: Annotated[bool, Rule.FIXED] = True
    """Batches pairs of like length, as the paper does. Mixed ones teach a little more, but are slower if padded."""
    schedule: Literal["inverse_sqrt", "linear"] = "inverse_sqrt"
    """After warm-up, the paper's `inverse_sqrt` decays. `linear` holds until 40% of the run, then falls to zero."""
    learning_rate: Rate | None = None
    """The peak rate. By default, the paper's `(d_model * warmup)^-0.5`. `auto` suits it to `train.init_from`."""
    warmup: int = Field(4000, ge=0)
    """The number of steps in which the rate rises to its peak."""
    optimizer: Annotated[Literal["adam", "muon"], Rule.FIXED] = "adam"
    """`muon` (Jordan et al. 2024) updates the layers' matrices, and Adam the rest at that rate. Not with ZeRO-3."""
    weight_decay: float = Field(0.0, ge=0, le=10)
    """Decoupled weight decay, of the layers' matrices only."""
    embedding_decay: float = Field(0.0, ge=0, le=10)
    """The same for all other weights: the embeddings, and with them the norms and the biases."""
    adam_betas: tuple[Fraction, Fraction] = (0.9, 0.98)
    """Adam's β₁ and β₂."""
    adam_epsilon: float = Field(1e-9, gt=0)
    """Adam's ε."""
    clip_norm: float | None = Field(None, gt=0)
    """Clips the gradient to this norm."""
    label_smoothing: Fraction = 0.1
    """The share of each target's probability that is spread over the other tokens."""
    consistency: float = Field(0.0, ge=0, le=100)
    """Passes each batch twice, and adds this many times the KL divergence that dropout causes between the two."""
    subword_dropout: Fraction = 0.0  # of sources only, so that a batch keeps its number of target tokens
    """The chance that a source subword is split in two, and each half likewise. It is drawn anew at each step."""
    seed: Annotated[int, Rule.FIXED] = Field(1, ge=0, lt=2**32)
    """Decides the starting weights, the order of the data, and dropout."""
    init_from: Annotated[str | None, Rule.FIXED] = None
    """A model to fine-tune: a folder, a run id, a registered name, or a public one like `hf:google-t5/t5-small`."""
    freeze: Annotated[Literal["nothing", "encoder"], Rule.FIXED] = "nothing"
    """`encoder` leaves the parent's encoder as it is, which saves time and memory."""

    workers: Annotated[int, Rule.LAYOUT] = Field(1, ge=1)
    """The number of processes that share each batch."""
    min_workers: Annotated[int | None, Rule.LAYOUT] = Field(None, ge=1)
    """Lets the job start and go on with as few workers as this, while nodes are missing."""
    grow_every_minutes: Annotated[float, Rule.LAYOUT] = Field(30, gt=0)
    """How often such a job looks for room for more workers. Growing restarts it from the last checkpoint."""
    cpus_per_worker: Annotated[int | None, Rule.LAYOUT] = Field(None, ge=1)
    """By default, an equal share of the cluster's CPUs: at most 8, or 2 beside a GPU."""
    gpus_per_worker: Annotated[int | None, Rule.LAYOUT] = Field(None, ge=0, le=1)
    """By default, 1 if the cluster has any that PyTorch can use. `base` and `big` set 1, and 0 means CPUs."""
    zero_stage: Annotated[int, Rule.LAYOUT] = Field(1, ge=0, le=3)
    """What DeepSpeed divides among workers: 1 the optimizer's state, 2 also gradients, and 3 also weights."""
    precision: Literal["auto", "fastest", "fp32", "bf16"] = "auto"
    """`bf16` keeps fp32 weights. `auto` takes it on a GPU that has it, and `fastest` on such a CPU too."""
    activation_checkpointing: bool = False
    """Saves memory by computing each layer again in the backward pass."""
    compile: Annotated[Literal["auto"] | bool, Rule.LAYOUT] = "auto"
    """Compiles the layers, and replays passes as CUDA graphs. `auto` does on a GPU, unless the run is short."""
    max_restarts: Annotated[int, Rule.LAYOUT] = Field(2, ge=0)
    """How often crashed workers are restarted without a new checkpoint in between."""

    log_every: int = Field(10, ge=1)
    """The steps between points of the training curves. The last step always has one."""
    validate_every: int = Field(1500, ge=1)
    """The steps between scores on the dev set. The last step always has one."""
    stages: int = Field(1, ge=1, le=1000)
    """Also scores the dev set between this many equal parts of the run, however many steps it has."""
    validation_sample: int | None = Field(None, ge=1)
    """Scores only about this many dev pairs on the way. The parent and the delivered model are scored on all."""
    validation_engine: EngineName = "pytorch"
    """What translates the dev and test sets. On a CPU, `auto` is several times as fast for a large model."""
    checkpoint_every: int = Field(1500, ge=1)
    """The steps between checkpoints. The last step always has one."""
    average_last: Annotated[int, Rule.ENDING] = Field(1, ge=1)
    """The delivered model is the mean of this many last checkpoints."""
    best_metric: Annotated[DevMetric, Rule.ENDING] = "dev_bleu"
    """The score that decides which checkpoint is the best. A parser's default is `dev_f1`."""
    patience: Annotated[int | None, Rule.ENDING] = Field(None, ge=1)
    """Stops after this many validations in a row that do not beat the best."""
    deliver: Annotated[Literal["auto", "last", "best"], Rule.ENDING] = "auto"
    """`best` takes the best checkpoint or the parent, if better on dev than `last`. `auto` does, given a patience."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.steps is None and self.minutes is None and self.epochs is None:
            raise BadKey("steps", "and train.minutes are both null, so training would never end")
        if self.warmup == 0 and self.schedule == "inverse_sqrt":
            raise BadKey("warmup", "must be at least 1 for the inverse_sqrt schedule; the linear one allows 0")
        if self.warmup == 0 and self.learning_rate is None:
            raise BadKey("learning_rate", "is needed when train.warmup is 0")
        if self.optimizer == "muon" and self.zero_stage == 3:
            raise BadKey("optimizer", "muon needs whole matrices, and ZeRO stage 3 cuts every one. Use stage 0 to 2")
        if self.learning_rate == "auto" and self.init_from is None:
            raise BadKey("init_from", "is missing: name the model to fine-tune, such as hf:google-t5/t5-small")
        if self.freeze != "nothing" and self.init_from is None:
            raise BadKey("freeze", "needs train.init_from, or the encoder would stay random")
        if self.freeze != "nothing" and self.zero_stage == 3:
            raise BadKey("freeze", "needs train.zero_stage 0 to 2")
        if self.fewest_workers > self.workers:
            raise BadKey("min_workers", f"({self.min_workers}) must not be above train.workers ({self.workers})")
        return self

    @property
    def fewest_workers(self) -> int:
        return self.min_workers or self.workers

    @property
    def passes(self) -> int:
        """Over each batch."""
        return 2 if self.consistency else 1

    @property
    def delivers_best(self) -> bool:
        return self.patience is not None if self.deliver == "auto" else self.deliver == "best"

    def progress(self, step: int, seconds: float) -> float:
        """The share of the run that is done. Whichever limit comes first ends it."""
        return max(step / self.steps if self.steps else 0, seconds / (60 * self.minutes) if self.minutes else 0)

    def sampled(self, dev: Sequence[Item]) -> Sequence[Item]:
        return dev[:: math.ceil(len(dev) / (self.validation_sample or len(dev)))]

    def stage(self, step: int, seconds: float) -> int:
        return int(self.progress(step, seconds) * self.stages)

    def with_epochs_as_steps(self, steps_per_epoch: int) -> Self:
        if self.epochs is None:
            return self
        steps = math.ceil(self.epochs * steps_per_epoch)
        return self.model_copy(update={"steps": min(steps, self.steps or steps)})

    def peak_rate(self, model: Architecture) -> float:
        if self.learning_rate == "auto":
            return fine_tuning_rate(model.d_model, has_large_weights=model.positions == "relative")
        return self.learning_rate or paper_peak_rate(model.d_model, self.warmup)

    def rate(self, step: int, seconds: float, model: Architecture) -> float:
        peak = self.peak_rate(model)
        if self.schedule == "linear":
            return linear_rate(step, peak, max(1, self.warmup), self.progress(step - 1, seconds))
        return inverse_sqrt_rate(step, peak, self.warmup)
