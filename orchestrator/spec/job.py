"""A training job: everything that decides a model."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from model.config import NO_CUE, Architecture, BadKey, SearchConfig, TransformerConfig
from orchestrator.base.validation import Origins, flattened, overridden, validated
from workers.base.directions import UNSTATED, Direction, Directions
from workers.base.errors import BadInput
from workers.base.home import transduce_home
from workers.base.key_rules import Rule, keys_with
from workers.base.locations import S3_URI, Location, is_uri
from workers.base.section import Section
from workers.dataset.data_config import DataConfig
from workers.tasks import TASKS, TaskName, task_named
from workers.training.train_config import TrainConfig

DEFAULTS_VERSION = 2
# Where today's defaults differ from those of the first release.
FIRST_DEFAULTS = {"data.augment": False, "data.clean.drop_overlap": False}


class Preset(str):
    """An origin that is not the user's, so that its value may give way."""


class Inherited(Preset):
    """The origin of what a sweep's job has from its parent. It gives way to a variant's own parent."""


class Job(Section):
    name: str = Field("job", min_length=1, max_length=200)
    """Shown in lists and in MLflow. A job that comes from a file is named after it."""
    task: Annotated[TaskName, Rule.FIXED, Rule.SHARED] = "translation"
    """What the model learns. Parsing needs no `data.source` or `data.target`."""
    storage: Annotated[str | None, Rule.FIXED, Rule.SHARED] = None
    """For data, checkpoints and the model: a folder, or `s3://bucket/path`. By default, `TRANSDUCE_HOME`."""
    data: Annotated[DataConfig, Rule.FIXED]
    """What to train on, and how to read and clean it."""
    model: Annotated[Architecture, Rule.FIXED, Rule.PARENTS] = Architecture()
    """The shape of the network."""
    train: TrainConfig = TrainConfig()
    """How to train, on which workers, and what to keep."""
    decode: Annotated[SearchConfig, Rule.INHERITED] = SearchConfig()
    """How to search for a translation. Validation uses these settings, and they become the model's defaults."""

    @model_validator(mode="after")
    def _fits_its_task(self) -> Self:
        task = self.data.task
        if task.name != self.task:
            targets = ". ".join(f"{each.name.title()}'s target is {each.target}" for each in TASKS if each.target)
            raise BadKey("data.target", f"is {self.data.target}, but task is {self.task}. {targets}")
        task.check_metric("train.best_metric", self.train.best_metric)
        if self.model.guide != "none" and (reason := task.refused_keys.get("model.guide")):
            raise BadKey("model.guide", reason)
        return self

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if self.storage and is_uri(self.storage) and not S3_URI.fullmatch(self.storage):
            raise BadKey("storage", "must be a folder that every node can reach, or s3://bucket/path")
        limit = self.model.position_limit
        if limit is not None and self.data.max_length >= limit:
            raise BadKey("model.max_positions", f"({limit}) must be above data.max_length ({self.data.max_length})")
        if self.train.consistency and not (self.model.dropout or self.model.attention_dropout):
            raise BadKey("train.consistency", "needs model.dropout above 0, or its two passes would be the same")
        return self

    @property
    def storage_location(self) -> Location:
        return Location(self.storage or str(transduce_home(create=False)))

    @property
    def languages(self) -> str:
        return str(self.directions).lower()

    @property
    def directions(self) -> Directions:
        """Without their cues, which depend on the vocabulary."""
        return Directions.cued(dict.fromkeys(self.data.wanted, NO_CUE))

    def run_folder(self, run_id: str) -> Location:
        return self.storage_location / "runs" / run_id

    def network_config(self, vocab_size: int | None = None, output_size: int | None = None) -> TransformerConfig:
        sizes: dict[str, Any] = {"vocab_size": vocab_size or self.data.vocab_size, "output_size": output_size}
        return TransformerConfig(**sizes | asdict(self.model))

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def job_from(raw: Mapping[str, Any], origins: Origins | None = None) -> Job:
    raw = _in_first_direction(raw, origins or {})
    parent = flattened(raw).get("train.init_from")
    inherited = _inherited(parent, raw, origins or {}) if isinstance(parent, str) else {}
    return validated(Job, with_task_defaults(overridden(raw, inherited)), origins)


def _in_first_direction(raw: Mapping[str, Any], origins: Origins) -> Mapping[str, Any]:
    """`data.source` and `data.target` are the first of `data.directions`, unless the user has set them."""
    given = flattened(raw)
    if not (isinstance(names := given.get("data.directions"), list | tuple) and names):
        return raw
    try:
        first = Direction.parse(str(names[0]))
    except ValueError as error:
        raise BadInput(f"data.directions: {error}.") from error
    sides = {"data.source": first.source, "data.target": first.target}
    return overridden(raw, {key: tag for key, tag in sides.items() if not _is_chosen(key, given, origins)})


def _is_chosen(key: str, given: Mapping[str, Any], origins: Origins) -> bool:
    return given.get(key) is not None and not isinstance(origins.get(key), Preset)


def with_task_defaults(raw: Mapping[str, Any]) -> dict[str, Any]:
    return _with_defaults(_in_first_direction(raw, {}), task_named(raw.get("task")).job_defaults)


def with_first_defaults(raw: Mapping[str, Any]) -> dict[str, Any]:
    """For a job that the first release stored."""
    return _with_defaults(raw, FIRST_DEFAULTS)


def _with_defaults(raw: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    given = flattened(raw)
    return overridden(raw, {key: value for key, value in defaults.items() if key not in given})


def _inherited(reference: str, raw: Mapping[str, Any], origins: Origins) -> dict[str, Any]:
    """A fine-tuned model has its parent's shape and vocabulary. A preset gives way to them; the user is told no."""
    from orchestrator.tracking.model_folders import locate_model  # may open MLflow, which other jobs need not wait for

    try:
        parent = locate_model(reference)
    except BadInput as error:
        raise BadInput(f"train.init_from: {error}") from error
    if (task := raw.get("task", "translation")) != parent.description.task:
        raise BadInput(f"train.init_from is a model for {parent.description.task}, but this job's task is {task}.")
    config = parent.description.model
    data = {"vocab_size": config.vocab_size, "tokenizer": str(parent.folder)}
    theirs = flattened({"model": asdict(config), "data": data, "decode": asdict(parent.description.decode)})
    fixed = {key: theirs[key] for key in keys_with(Job, Rule.PARENTS)}
    free = {key: fixed.pop(key, theirs[key]) for key in keys_with(Job, Rule.INHERITED)}
    equivalent = {"model.d_k": config.key_size, "model.d_v": config.value_size}
    given = flattened(raw)
    for key, value in fixed.items():
        chosen = given.get(key)
        if chosen not in (None, value, equivalent.get(key)) and not isinstance(origins.get(key), Preset):
            where = f"{origins[key]}: " if key in origins else ""
            raise BadInput(
                f"{where}{key} is {chosen}, but the model in train.init_from has {equivalent.get(key, value)}. "
                "Fine-tuning keeps the parent's shape and vocabulary, so remove this key."
            )
    unset = {key: value for key, value in free.items() if key not in given or isinstance(origins.get(key), Inherited)}
    # The user may name other languages, to start one pair from another's weights.
    source, target = (
        str(given[key]) if _is_chosen(key, given, origins) else None for key in ("data.source", "data.target")
    )
    if not ((source and target) or given.get("data.directions")):
        unset |= _parents_languages(parent.description.directions, source, target)
    return fixed | unset | {"train.init_from": parent.pinned}


def _parents_languages(directions: Directions, source: str | None, target: str | None) -> dict[str, str]:
    """For the sides that the user left open."""
    fitting = directions.fitting(source, target) or directions.fitting()
    sides = {"data.source": {source or each.source for each in fitting}}
    sides["data.target"] = {target or each.target for each in fitting}
    if unclear := [key for key, tags in sides.items() if len(tags) > 1 or tags == {UNSTATED}]:
        raise BadInput(f"train.init_from translates {directions}. Set {' and '.join(unclear)}, or data.directions.")
    return {key: tag for key, [tag] in sides.items()}


def settled_by_parent(job: Job) -> dict[str, Any]:
    """The keys that a fine-tuning job got from its parent, to be stored so that they are not worked out again."""
    values, keys = (
        flattened(job.as_json()),
        [*keys_with(Job, Rule.PARENTS, Rule.LANGUAGE, Rule.INHERITED), "train.init_from"],
    )
    return {key: values[key] for key in keys} if job.train.init_from else {}
