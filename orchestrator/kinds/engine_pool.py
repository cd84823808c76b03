"""A pool of engines on Ray Data: one for each GPU, or else one for each core.

Only the shards' names pass through Ray. Their text stays in storage, so it outlives a worker, a node and the cluster.
"""

import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from orchestrator.cluster.resources import Node, WorkerShape, places
from workers.base.errors import BadInput, WorkFailed

# A shard that kills every engine, as one that exhausts memory does, must end the job at some point.
MAX_DEATHS = 8


@dataclass(frozen=True)
class EnginePool:
    size: int
    device: str

    @staticmethod
    def on(nodes: Sequence[Node], device: str = "auto", most: int | None = None) -> "EnginePool":
        if device == "auto":
            device = "cuda" if places(nodes, WorkerShape(1, 1)) else "cpu"
        if not (size := places(nodes, WorkerShape(1, int(device == "cuda")))):
            raise BadInput(f"This job can never start: the cluster has no {'GPU' if device == 'cuda' else 'CPU'}.")
        return EnginePool(min(size, most or size), device)

    def __call__(self, work: Callable[[str], None], names: Sequence[str]) -> Iterator[str]:
        import ray.data  # late, so that a client does not wait for it

        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        context.execution_no_progress_timeout_s = -1  # another job may hold the cluster for days
        context.max_consecutive_actor_init_deaths = MAX_DEATHS
        # Ray asks for a named parameter in place of max_task_retries, but has none for it yet.
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
        done = ray.data.from_items([{"name": name} for name in names], override_num_blocks=len(names)).map(
            _Engine,
            fn_constructor_args=[work],
            # A shard that waited behind a busy engine would leave the others idle at the end.
            compute=ray.data.ActorPoolStrategy(size=min(self.size, len(names)), max_tasks_in_flight_per_actor=1),
            num_cpus=1,
            num_gpus=int(self.device == "cuda"),
            max_task_retries=MAX_DEATHS,
        )
        for batch in done.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            for row in batch.to_pylist():
                if row["error"]:
                    raise pickle.loads(row["error"])
                yield row["name"]


class _Engine:
    def __init__(self, work: Callable[[str], None]) -> None:
        self._work = work

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        try:
            self._work(row["name"])
        except (BadInput, WorkFailed, OSError, MemoryError) as error:  # Ray Data would wrap it in types of its own
            return row | {"error": pickle.dumps(error)}
        return row | {"error": b""}
