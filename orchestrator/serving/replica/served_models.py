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
    able, wanted = _serving(task, models), None if source.lower() == AUTO else source
    named = [model for model in able if name in (None, model.name, model.pinned)]
    fitting = [(model, direction) for model in named for direction in model.directions.fitting(wanted, target)]
    for side, tag in ((1, target), (0, wanted)):
        best = set(best_fitting(tag, list({direction[side] for _, direction in fitting}), as_spelled=False))
        fitting = [(model, direction) for model, direction in fitting if direction[side] in best]
    if fitting and all(direction.means(fitting[0][1]) for _, direction in fitting):
        return fitting[0][0], stated(fitting[0][1], wanted, target)
    if not able:
        problem = NONE_SERVED[task]
    elif not fitting:
        problem = "No served model fits this source, target and model"
    elif wanted is None and len({Language.of(direction.source) for _, direction in fitting}) > 1:
        problem = "source cannot be auto: more than one source language fits, and the text's is not detected"
    else:
        problem = "More than one language pair fits, so give the exact source and target"
    offer = ", ".join(f"{model.name} ({model.directions})" for model in models)
    raise BadInput(f"{problem}. Served: {offer}.")


def languages(models: Sequence[ServedModel]) -> list[dict[str, Any]]:
    """A language that the models spell in several ways is listed once, as the first of them spells it."""
    spellings: dict[Language, str] = {}
    targets: dict[str, set[str]] = {}
    for group in (group for model in _serving(TRANSLATION, models) for group in model.directions.root):
        usual = {tag: spellings.setdefault(Language.of(tag), tag) for tag in (*group.sources, *group.targets)}
        for source, target in group.directions(group.sources, [*group.targets]):
            targets.setdefault(usual[source], set()).add(usual[target])
            targets.setdefault(usual[target], set())
    return [{"code": code, "name": _name(code), "targets": sorted(codes)} for code, codes in targets.items()]


def _serving(task: Task, models: Sequence[ServedModel]) -> list[ServedModel]:
    return [model for model in models if model.task == task]


def _name(code: str) -> str:
    """In English. A code that is no language's stands for itself."""
    language = Language.of(code)
    return f"{language.name} ({code})" if language.name and language.details else language.name or code
