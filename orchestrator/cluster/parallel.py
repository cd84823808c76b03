"""An ordered `map` on Ray tasks that never waits for the cluster.

Tasks ask for a CPU, so they take none from training. Whatever the cluster has not done by the time it is needed, the
caller does itself: a full cluster, a slow start or a lost node costs speed and nothing else.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import ray
from ray.exceptions import RayError

from workers.corpora.chunks import Item, Mapper, Result

# So many chunks take less time than starting a Ray worker does.
LOCAL_ITEMS = 8
# One caller cannot feed more. It holds up to twice as many items, and their results.
MAX_TASKS = 16


def ray_mapper(local_items: int = LOCAL_ITEMS) -> Mapper:
    """Its functions must be free of side effects, since an item may be worked on twice."""

    def mapper(function: Callable[[Item], Result], items: Iterable[Item], /) -> Iterator[Result]:
        remaining = iter(items)
        yield from map(function, islice(remaining, local_items))
        yield from _Spread(function).results(remaining)

    return mapper


def _call(function: Callable[[Item], Result], item: Item) -> Result:
    return function(item)


# Inside a sweep's trial, a task would otherwise be confined to the trial's placement group, which has no CPU.
_task = ray.remote(num_cpus=1, max_retries=0, scheduling_strategy="DEFAULT")(_call)


@dataclass(frozen=True)
class _Sent:
    item: Any
    reference: Any


class _Spread:
    """No task is ever cancelled: Ray can abort the caller when a task ends just then. One that is late goes unread."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function
        self._unfinished: list[Any] = []

    def results(self, items: Iterator[Any]) -> Iterator[Any]:
        pending: deque[Any] = deque()  # results, and items that were sent
        stored_function, most_tasks = None, 0
        for item in items:
            if stored_function is None:
                stored_function = ray.put(self._function)
                # Two for each CPU, so that a worker finds its next task waiting.
                most_tasks = min(MAX_TASKS, 2 * int(ray.cluster_resources().get("CPU", 0)))
            if len(self._still_running()) < most_tasks:
                self._unfinished.append(_task.remote(stored_function, item))
                pending.append(_Sent(item, self._unfinished[-1]))
            else:
                pending.append(self._function(item))
            while pending and (len(pending) > 2 * most_tasks or self._is_ready(pending[0])):
                yield self._result(pending.popleft())
        while pending:
            yield self._result(pending.popleft())

    def _still_running(self) -> list[Any]:
        if running := self._unfinished:
            _, self._unfinished = ray.wait(running, num_returns=len(running), timeout=0, fetch_local=False)
        return self._unfinished

    def _is_ready(self, work: Any) -> bool:
        return not isinstance(work, _Sent) or work.reference not in self._still_running()

    def _result(self, work: Any) -> Any:
        if not isinstance(work, _Sent):
            return work
        if self._is_ready(work):
            # A fault of the function's own happens again below, where it keeps its type and traceback.
            with suppress(RayError):
                return ray.get(work.reference)
        return self._function(work.item)
