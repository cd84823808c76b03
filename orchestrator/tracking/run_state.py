"""What a run records about itself besides its curves. Each field is one MLflow tag, and an empty tag is its default."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, ValidationError

FORMAT_VERSION = 1
TAG_PREFIX = "transduce."
MAX_VALUE_LENGTH = 5000  # within MLflow's limits for tags and parameters

KindName = Literal["train", "sweep", "trial", "batch", "import"]
Status = Literal["running", "succeeded", "failed", "stopped", "interrupted"]
Cause = Literal["", "bad_input", "invalid", "pruned", "diverged", "memory", "disk_full", "refused", "worker"]

_JSON = BeforeValidator(lambda value: json.loads(value) if isinstance(value, str) else value)
_Lines = Annotated[
    list[str],
    BeforeValidator(lambda value: value.splitlines() if isinstance(value, str) else value),
    PlainSerializer("\n".join),
]


class Restart(BaseModel):
    time: float
    step: int
    workers: int


class RunState(BaseModel):
    """Also stands for a change to a state, or a condition on one: those go by the fields that were given."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format_version: int = 0
    kind: KindName | None = None  # None for a run that is not ours

    # What was asked for, and where.
    register_as: str = ""
    force: bool = False
    defaults: int = 1  # a sweep stores only the keys that were set, and this says whose defaults fill in the rest
    home: str = ""
    storage: str = ""
    cluster: str = ""
    has_inputs: bool = False
    uploaded: bool = False

    # Its attempts, each a Ray job.
    attempts: int = 0
    attempt: str = ""  # the latest one's submission id, once Ray has taken it
    submitted: float | None = None
    opened: float | None = None
    heard: float | None = None
    earlier_seconds: float | None = None
    first_start: float | None = None
    restarts: Annotated[list[Restart], _JSON] = []
    recipe_changed: Literal["yes"] | int | None = None  # the workers replace "yes" by their time, in milliseconds

    # How it stands.
    phase: str = ""
    latest: Annotated[dict[str, Any], _JSON] = {}
    notices: _Lines = []
    stop: str = ""  # why the user is having it ended
    halt: str = ""  # why its workers are to save a checkpoint and end
    halt_cause: Cause = ""
    error: str = ""  # for people
    cause: Cause = ""  # for code

    # What it was made from.
    version: str = ""
    code_hash: str = ""
    git_commit: str = ""
    libraries: str = ""
    languages: str = ""
    vocab_size: int | None = None
    parameters: int | None = None
    parent_model: str = ""
    teachers: str = ""  # the models that wrote its synthetic data
    pinned: _Lines = []  # its folders in the storage's `pinned`
    translations: _Lines = []  # and in its `translations`
    imported_from: str = ""
    description_sha256: str = ""
    tokenizer_sha256: str = ""
    data_hash: str = ""
    data_content: str = ""  # empty for data from the first release
    dev_hash: str = ""
    dev_split_off: bool | None = None
    split_corpus: str = ""

    # What it delivered.
    result: Annotated[dict[str, Any], _JSON] = {}
    signature: str = ""
    model_artifact: str = ""
    model_folder: str = ""
    best_step: int | None = None
    stopped_early: bool = False
    registered: str = ""
    promotion: Annotated[dict[str, Any] | None, _JSON] = None

    # Of a batch.
    output: str = ""

    # Of a trial.
    sweep: str = ""
    variant: str = ""
    seed: int | None = None

    # Of a sweep.
    side_by_side: int | None = None
    winner: str = ""
    winner_seeds: int | None = None
    winner_run_id: str = ""
    reported_attempt: str = ""

    @classmethod
    def from_tags(cls, tags: Mapping[str, str]) -> Self:
        """MLflow lets anyone edit a tag. One that makes no sense is named, and must not hide the other runs."""
        given = {name: text for name in cls.model_fields if (text := tags.get(tag_of(name)))}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            faulty = {str(problem["loc"][0]) for problem in error.errors()}
        notices = [f"The MLflow tag {tag_of(name)} cannot be read, and is left out." for name in sorted(faulty)]
        sound = {name: text for name, text in given.items() if name not in faulty}
        return cls.model_validate(sound | {"notices": [*given.get("notices", "").splitlines(), *notices]})

    def as_tags(self) -> dict[str, str]:
        tags = {}
        for name, value in self.model_dump(exclude_unset=True).items():
            if value == type(self).model_fields[name].default:
                value = ""
            elif isinstance(value, bool):
                value = "yes" if value else "no"
            tags[tag_of(name)] = (value if isinstance(value, str) else json.dumps(value))[:MAX_VALUE_LENGTH]
        return tags

    def __or__(self, change: "RunState") -> Self:
        return self.model_copy(update={name: getattr(change, name) for name in change.model_fields_set})


def tag_of(field: str) -> str:
    # A field called `register` would hide a method of its class.
    return TAG_PREFIX + ("register" if field == "register_as" else field)
