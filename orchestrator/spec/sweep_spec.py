"""A sweep: a base job, and the ways in which its trials depart from it."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from model.config import BadKey
from orchestrator.base.validation import Origins, flattened, overridden, validated
from orchestrator.spec.job import Job, job_from, with_task_defaults
from workers.base.key_rules import Rule
from workers.base.section import Section
from workers.metrics.measures import DevMetric

MAX_TRIALS = 1000


def _distinct(seeds: tuple[int, ...]) -> tuple[int, ...]:
    if len(set(seeds)) < len(seeds):
        raise ValueError("a seed is listed twice, which would understate the noise")
    return seeds


Seeds = Annotated[tuple[Annotated[int, Field(ge=0, lt=2**32)], ...], Field(min_length=1), AfterValidator(_distinct)]


class PaperFigures(Section):
    bleu: float | None = None
    """The published BLEU."""
    f1: float | None = None
    """The published F1."""
    perplexity: float | None = None
    """The published perplexity."""
    million_parameters: float | None = None
    """The published size, in millions of parameters."""


class Variant(Section):
    changes: dict[str, Any] = Field(default_factory=dict)  # dotted job keys
    seeds: Seeds | None = None
    """This variant's seeds, in place of the sweep's."""
    paper: PaperFigures | None = None
    """Published figures, to show beside its own in the report."""


class Range(Section):
    """Exactly one of these. A plain list in a sweep file stands for `choice`."""

    choice: Annotated[tuple[Any, ...], Field(min_length=1)] | None = None
    """One of these values. A plain list means the same."""
    uniform: tuple[float, float] | None = None
    """A number between these two."""
    loguniform: tuple[float, float] | None = None
    """A number between these two, drawn evenly on a log scale."""
    randint: tuple[int, int] | None = None
    """An integer between these two, both included."""

    @model_validator(mode="after")
    def _is_one_range(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give a list, or one of uniform, loguniform and randint")
        if self.choice is None and self.extremes[0] >= self.extremes[1]:
            raise ValueError("give the lower end first")
        if self.loguniform and self.loguniform[0] <= 0:
            raise ValueError("both ends of a loguniform range must be above 0")
        return self

    @property
    def extremes(self) -> tuple[Any, ...]:
        return self.choice or self.uniform or self.loguniform or self.randint or ()


class Search(Section):
    method: Literal["grid", "random", "optuna"] = "grid"
    """`grid` tries every combination, `random` draws points, and `optuna` learns from the results so far."""
    space: dict[str, Range] = Field(min_length=1)
    """Dotted job keys, each with a list or one of the ranges below."""
    samples: int = Field(10, ge=1, le=MAX_TRIALS)
    """The number of points that `random` and `optuna` draw."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Decides which points are drawn."""

    @model_validator(mode="after")
    def _grid_is_finite(self) -> Self:
        if self.method == "grid" and any(values.choice is None for values in self.space.values()):
            raise BadKey("method", "grid needs a list for every key; use random or optuna for ranges")
        return self


class Budget(Section):
    minutes: float | None = Field(None, gt=0)
    """Trials that still run after this long stop with a checkpoint. Each resume gets as long again."""
    concurrent: int | None = Field(None, ge=1)
    """How many trials run at once. By default, as many as fit."""


class Asha(Section):
    grace: float = Field(0.25, gt=0, lt=1)
    """The share of its run that every trial gets."""
    reduction_factor: float = Field(2, gt=1)
    """About one trial in this many survives each comparison."""


class Sweep(Section):
    name: str = Field("sweep", min_length=1, max_length=200)
    """Shown in lists and in MLflow. A sweep that comes from a file is named after it."""
    job: dict[str, Any]
    """The job that all trials start from: a preset, a file, or job keys with an optional `extends`."""
    seeds: Annotated[Seeds, Rule.LENGTH]
    """Each variant is trained once with each of these. A file's default is the job's seed."""
    metric: DevMetric = "dev_bleu"
    """The score that variants are compared by. A parser's default is `dev_f1`."""
    variants: dict[Annotated[str, Field(min_length=1, max_length=200)], Variant]
    """Names, each with the job keys that it changes."""
    baseline: str
    """The variant that the others are compared with. A file's default is the one called `baseline`, or the first."""
    search: Search | None = None
    """Makes the variants by drawing points from a space."""
    budget: Annotated[Budget, Rule.LENGTH] = Budget()
    """Limits on time and on trials at once."""
    asha: Asha | None = None
    """Stops the trials that trail the others. Give `{}` to turn it on with its defaults."""
    promote: str | None = None
    """A name in the registry to promote the winner under."""
    serve: bool = False
    """Then adds that name to the endpoint."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.baseline not in self.variants:
            raise BadKey("baseline", f"{self.baseline!r} is not one of the variants")
        if self.serve and self.promote is None:
            raise BadKey("serve", "needs promote, the name to serve the winner under")
        if self.trial_count > MAX_TRIALS:
            raise ValueError(f"The sweep has {self.trial_count} trials, and the limit is {MAX_TRIALS}")
        return self

    @property
    def measure(self) -> str:
        return self.metric.removeprefix("dev_")

    @property
    def mode(self) -> str:
        return "min" if self.metric == "dev_perplexity" else "max"

    @property
    def points_to_draw(self) -> int:
        """Optuna's points depend on earlier results, so they are drawn as the sweep goes."""
        return self.search.samples + 1 - len(self.variants) if self.search and self.search.method == "optuna" else 0

    @property
    def trial_count(self) -> int:
        return sum(len(self.seeds_of(name)) for name in self.variants) + self.points_to_draw * len(self.seeds)

    def seeds_of(self, name: str) -> tuple[int, ...]:
        return self.variants[name].seeds or self.seeds

    def trials(self) -> Iterator[tuple[str, int]]:
        """Every variant once before any runs twice, so that a sweep cut short still has a whole table."""
        names = sorted(self.variants, key=lambda name: name != self.baseline)
        for place in range(max(len(self.seeds_of(name)) for name in names)):
            yield from ((name, self.seeds_of(name)[place]) for name in names if place < len(self.seeds_of(name)))

    def trial_job(self, name: str, seed: int | None = None, origins: Origins | None = None) -> Job:
        seed = self.seeds_of(name)[0] if seed is None else seed
        keys = self.variants[name].changes | {"train.seed": seed, "name": f"{name[:150]} (seed {seed})"}
        raw = overridden(self.job, keys)
        # Once a sweep is loaded, its jobs hold what they inherit, and their parent may be on another machine.
        is_settled = origins is None and ("train.init_from" not in keys or "data.tokenizer" in keys)
        return validated(Job, with_task_defaults(raw)) if is_settled else job_from(raw, origins)

    def with_variant(self, name: str, changes: dict[str, Any]) -> "Sweep":
        return self.model_copy(update={"variants": self.variants | {name: Variant(changes=changes)}})

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def changes_between(baseline: Job, job: Job) -> dict[str, Any]:
    before = flattened(baseline.as_json())
    after = flattened(job.as_json())
    changed = {key: value for key, value in after.items() if value != before[key] and key not in ("name", "train.seed")}
    if "data.train" in changed:  # an entry has many keys, and few of them are set
        changed["data.train"] = job.data.model_dump(mode="json", exclude_defaults=True).get("train")
    return changed
