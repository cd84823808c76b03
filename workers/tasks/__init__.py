"""Translation and parsing, as two tasks on one pipeline. Other code is handed a `Task`, and never asks which."""

from typing import Literal

from workers.tasks.parsing_task import Parsing
from workers.tasks.task import Task
from workers.tasks.translation_task import Translating

TRANSLATION, PARSING = Translating(), Parsing()
TASKS: tuple[Task, ...] = (TRANSLATION, PARSING)
TaskName = Literal["translation", "parsing"]


def task_of(target: str | None) -> Task:
    """A task that has a target of its own is known by that, so a pair of languages tells the task."""
    return next((task for task in TASKS if task.target == target), TRANSLATION)


def task_named(name: object) -> Task:
    """For a job that is yet to be validated, which is where an unknown name is refused."""
    return next((task for task in TASKS if task.name == name), TRANSLATION)


def task_measuring(*measures: str) -> Task:
    """For scores that come without their model. Perplexity tells nothing."""
    return next((task for task in TASKS if set(measures) & set(task.measures)), TRANSLATION)
