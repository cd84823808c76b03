"""The models behind one endpoint, and which of them a request means."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from orchestrator.tracking.model_folders import LocatedModel
from workers.base.directions import Direction, Directions, best_fitting, stated
from workers.base.errors import BadInput
from workers.base.language import Language
from workers.tasks import PARSING, TRANSLATION, Task, task_of

AUTO = "auto"
NONE_SERVED = {TRANSLATION: "No served model translates; parsers answer at /parse", PARSING: "No served model parses"}


@dataclass(frozen=True)
class ServedModel:
    name: str
    version: str | None
    pinned: str
    directions: Directions = field(compare=False)
    weights_sha256: str

    @property
    def task(self) -> Task:
        return task_of(self.directions.targets[0])

    @staticmethod
    def of(located: LocatedModel) -> "ServedModel":
        about = located.description
        return ServedModel(located.name, located.version, located.pinned, about.directions, about.weights_sha256)

    def as_json(self) -> dict[str, Any]:
        """`source` or `target` is null where the model leaves a choice."""
        names = {key: getattr(self, key) for key in ("name", "version", "pinned")}
        sides = {"source": self.directions.sources, "target": self.directions.targets}
        return (
            names
            | {side: tags[0] if len(tags) == 1 else None for side, tags in sides.items()}
            | {
                "languages": str(self.directions),
                "directions": [
                    {"sources": [*each.sources], "targets": [*each.targets]} for each in self.directions.root
                ],
                "weights_sha256": self.weights_sha256,
            }
        )


def choose(
    models: Sequence[ServedModel], source: str, target: str | None, name: str | None, task: Task = TRANSLATION
) -> tuple[ServedModel, Direction]:
    """The first that fits, provided that all which fit translate the same pair."""
    wanted = None if source.lower() == AUTO else source
    fitting = _fitting(models, wanted, target, name, task)
    for side, tag in ((1, target), (0, wanted)):
        best = _nearest(tag, list({direction[side] for _, direction in fitting}))
        fitting = [(model, direction) for model, direction in fitting if direction[side] in best]
    if all(direction.means(fitting[0][1]) for _, direction in fitting):
        return fitting[0][0], stated(fitting[0][1], wanted, target)
    if wanted is None and len({Language.of(direction.source) for _, direction in fitting}) > 1:
        problem = "source cannot be auto: more than one source language fits, and this route does not detect it"
    else:
        problem = "More than one language pair fits, so give the exact source and target"
    raise BadInput(f"{problem}. {offer(models)}")


def open_directions(models: Sequence[ServedModel], target: str | None, name: str | None) -> list[Direction]:
    """Those that a translation could take while its source is unknown. There is at least one."""
    return [direction for _, direction in _fitting(models, None, target, name, TRANSLATION)]


def offer(models: Sequence[ServedModel]) -> str:
    return f"Served: {', '.join(f'{model.name} ({model.directions})' for model in models)}."


def serving(task: Task, models: Sequence[ServedModel]) -> list[ServedModel]:
    return [model for model in models if model.task == task]


def _fitting(
    models: Sequence[ServedModel], source: str | None, target: str | None, name: str | None, task: Task
) -> list[tuple[ServedModel, Direction]]:
    able = serving(task, models)
    named = [model for model in able if name in (None, model.name, model.pinned)]
    if fitting := [(model, direction) for model in named for direction in model.directions.fitting(source, target)]:
        return fitting
    problem = "No served model fits this source, target and model" if able else NONE_SERVED[task]
    raise BadInput(f"{problem}. {offer(models)}")


def _nearest(wanted: str | None, tags: list[str]) -> set[str]:
    """Both `zh-Hans` and `zh-Hant` fit `zh`, but it means the first."""
    best = best_fitting(wanted, tags, as_spelled=False)
    return {tag for tag in best if wanted and Language.of(tag) == Language.of(wanted)} or set(best)
