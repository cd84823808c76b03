"""The models behind one endpoint, and which of them a request means."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from orchestrator.tracking.model_folders import LocatedModel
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
    source: str
    target: str
    weights_sha256: str

    @property
    def task(self) -> Task:
        return task_of(self.target)

    @staticmethod
    def of(located: LocatedModel) -> "ServedModel":
        about = located.description
        return ServedModel(
            located.name, located.version, located.pinned, about.source, about.target, about.weights_sha256
        )


def choose(
    models: Sequence[ServedModel], source: str, target: str | None, name: str | None, task: Task = TRANSLATION
) -> ServedModel:
    """The first that fits, provided that all which fit translate the same pair."""
    able = _serving(task, models)
    fitting = [model for model in able if name in (None, model.name, model.pinned)]
    if target is not None:
        fitting = _best(fitting, target, [model.target for model in fitting])
    if source.lower() != AUTO:
        fitting = _best(fitting, source, [model.source for model in fitting])
    if len({(Language.of(model.source), Language.of(model.target)) for model in fitting}) == 1:
        return fitting[0]
    if not able:
        problem = NONE_SERVED[task]
    elif not fitting:
        problem = "No served model fits this source, target and model"
    elif source.lower() == AUTO and len({Language.of(model.source) for model in fitting}) > 1:
        problem = "source cannot be auto: more than one source language fits, and the text's is not detected"
    else:
        problem = "More than one language pair fits, so give the exact source and target"
    offer = ", ".join(f"{model.name} ({model.source} to {model.target})" for model in models)
    raise BadInput(f"{problem}. Served: {offer}.")


def languages(models: Sequence[ServedModel]) -> list[dict[str, Any]]:
    """A language that the models spell in several ways is listed once, as the first of them spells it."""
    spellings: dict[Language, str] = {}
    targets: dict[str, set[str]] = {}
    for model in _serving(TRANSLATION, models):
        source, target = (spellings.setdefault(Language.of(tag), tag) for tag in (model.source, model.target))
        targets.setdefault(source, set()).add(target)
        targets.setdefault(target, set())
    return [{"code": code, "name": _name(code), "targets": sorted(codes)} for code, codes in targets.items()]


def _serving(task: Task, models: Sequence[ServedModel]) -> list[ServedModel]:
    return [model for model in models if model.task == task]


def _best(models: list[ServedModel], wanted: str, tags: list[str]) -> list[ServedModel]:
    return [models[index] for index in Language.of(wanted).best_fits([Language.of(tag) for tag in tags])]


def _name(code: str) -> str:
    """In English. A code that is no language's stands for itself."""
    language = Language.of(code)
    return f"{language.name} ({code})" if language.name and language.details else language.name or code
