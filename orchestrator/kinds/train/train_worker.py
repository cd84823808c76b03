"""What each Ray Train worker runs."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import ray.train

from orchestrator.base.processes import importing
from workers.base.errors import BadInput, WorkFailed
from workers.training.plan import Delivery, Observer, TrainingPlan

if TYPE_CHECKING:
    from workers.tasks.evaluation import Evaluation


@dataclass(frozen=True)
class Assignment:
    plan: TrainingPlan
    run_id: str
    threads: int


@dataclass(frozen=True)
class Outcome:
    # A failure that would only happen again is returned, since Ray Train retries what is raised.
    result: Delivery | BadInput | WorkFailed
    # Left to the driver, which can wait for MLflow without holding a GPU.
    unreported: list[dict[str, Any]]


class _Reporting(Observer):
    """Also tells Ray Train of each validation, which is how a sweep's scheduler hears of it."""

    def __init__(self, inner: Observer) -> None:
        self._inner = inner
        self._progress = 0.0

    def started(self, step: int, workers: int, unreported: list[dict[str, Any]]) -> None:
        self._inner.started(step, workers, unreported)

    def scoring_parent(self) -> None:
        self._inner.scoring_parent()

    def progressed(self, step: int, metrics: dict[str, float]) -> None:
        self._progress = metrics["progress"]
        self._inner.progressed(step, metrics)

    def validated(self, step: int, evaluation: "Evaluation") -> None:
        self._inner.validated(step, evaluation)
        # Not the first or last: a trial should be stopped neither before it has begun nor as it delivers.
        if 0 < self._progress < 1:
            ray.train.report(evaluation.metrics("dev") | {"step": step, "percent_done": 100 * self._progress})

    def finishing(self) -> None:
        self._progress = 1.0
        self._inner.finishing()

    def unreported(self) -> list[dict[str, Any]]:
        return self._inner.unreported()

    def notice(self, message: str) -> None:
        self._inner.notice(message)

    def wants_halt(self) -> bool:
        return self._inner.wants_halt()


def _give_threads_to_this_one(count: int) -> None:
    """Any other thread that computes, such as Gloo's, gets no helpers of its own.

    With more of them than cores, OpenMP's threads sleep between operations, and waking them slows a step by a third.
    """
    import torch

    torch.set_num_threads(count)
    torch.get_num_threads()  # a thread takes the process's count at its first use, and keeps it
    with ThreadPoolExecutor(1) as other:
        other.submit(torch.set_num_threads, 1).result()


def train_worker(config: dict[str, Assignment]) -> Outcome:
    # Imported late, since the driver imports this module too.
    import torch
    from ray.train.torch import get_device

    assignment, device = config["assignment"], get_device()
    if device.type == "cuda":
        torch.cuda.set_device(device)
    _give_threads_to_this_one(assignment.threads)
    # Read when DeepSpeed is imported. Left alone, it would take any GPU that it can see.
    os.environ["DS_ACCELERATOR"] = device.type
    with importing():
        from workers.training.loop import train

    observer = Observer()
    if ray.train.get_context().get_world_rank() == 0:
        from orchestrator.tracking.run_log import RunLog

        observer = RunLog(assignment.run_id)
    result: Delivery | BadInput | WorkFailed
    try:
        result = train(assignment.plan, device, _Reporting(observer))
    except (BadInput, WorkFailed) as error:
        result = error
    finally:
        observer.close()
    torch.distributed.destroy_process_group()
    return Outcome(result, observer.unreported())
