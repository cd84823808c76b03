"""Which scores a run is known by."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from workers.tasks import TASKS, TRANSLATION, Task, task_of

if TYPE_CHECKING:
    from orchestrator.tracking.records import Record


def task_of_run(record: "Record | None") -> Task:
    if record is None:
        return TRANSLATION
    scored = next((task for task in TASKS if f"dev_{task.headline}" in record.result), None)
    return scored or task_of(record.state.languages.rpartition(" ")[2])


def tasks_of(records: Iterable["Record | None"]) -> list[Task]:
    """Of those that have come far enough to say."""
    found = {task_of_run(each) for each in records if each and (each.result or each.state.languages)}
    return [task for task in TASKS if task in found] or [TRANSLATION]
