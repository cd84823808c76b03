"""Runs a plan on Ray Train workers, and starts them again for as long as they make progress between failures."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import ray
from ray.train import FailureConfig, RunConfig, ScalingConfig, TrainingFailedError, UserCallback
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from orchestrator.cluster.resources import WorkerShape
from orchestrator.kinds.failures import WorkerFailed
from orchestrator.kinds.train.rendezvous import PrivateRendezvous
from orchestrator.kinds.train.train_worker import Assignment, Outcome, train_worker
from orchestrator.tracking.run_state import RunState
from workers.base.errors import WorkFailed
from workers.training.checkpoints import CheckpointStore
from workers.training.plan import TrainingPlan
from workers.training.train_config import TrainConfig


class _Cleaner(PlacementGroupCleanerCallback):
    """Frees the workers' CPUs if their controller dies. Ray's own asks every second, and a run's end waits for that."""

    def __init__(self) -> None:
        super().__init__(check_interval_s=5)

    def _stop_cleaner(self) -> None:
        if self._cleaner:
            ray.kill(self._cleaner)


class _Trainer(DataParallelTrainer):
    def _create_default_callbacks(self) -> list[Any]:
        # The first starts a process, with seconds of imports, to deal out Ray datasets. We have none.
        unwanted = ("DatasetsCallback", PlacementGroupCleanerCallback.__name__)
        return [
            _Cleaner(),
            *(each for each in super()._create_default_callbacks() if type(each).__name__ not in unwanted),
        ]


class _FailureNotice(UserCallback):
    """Without it, a job that waits for a lost node's replacement would seem to be training."""

    def __init__(self, run_id: str) -> None:
        self._run_id = run_id

    def after_exception(self, run_context: Any, worker_exceptions: dict[int, Exception]) -> None:
        with suppress(Exception):  # MLflow may be away too, and the restart matters more
            from orchestrator.tracking.records import Records

            records = Records()
            step = int(records.get(self._run_id).metrics.get("step", 0))
            records.add_notice(self._run_id, f"A worker was lost near step {step}. The job's log has the cause.")
            records.update(self._run_id, RunState(phase="waiting for workers"))


def fit(plan: TrainingPlan, run_id: str, shape: WorkerShape, callbacks: Sequence[Any]) -> Outcome:
    store, restarts = CheckpointStore(plan.run_folder), plan.train.max_restarts
    while True:
        step = store.newest_step()
        try:
            outcome = _trainer(plan, run_id, shape, callbacks).fit().return_value
        except TrainingFailedError as error:
            if restarts and store.newest_step() > step:
                continue
            raise WorkerFailed(getattr(error, "worker_failures", {}).values() or [error], restarts) from error
        if not isinstance(outcome, Outcome):
            raise WorkFailed("Ray Train ended the run before it had finished.")
        return outcome


def scaling(config: TrainConfig, shape: WorkerShape) -> ScalingConfig:
    fewest, most = config.fewest_workers, config.workers
    return ScalingConfig(
        num_workers=most if fewest == most else (fewest, most),
        elastic_resize_monitor_interval_s=60 * config.grow_every_minutes,
        use_gpu=bool(shape.gpus),
        resources_per_worker=shape.resources,
    )


def _trainer(plan: TrainingPlan, run_id: str, shape: WorkerShape, callbacks: Sequence[Any]) -> _Trainer:
    return _Trainer(
        train_worker,
        train_loop_config={"assignment": Assignment(plan, run_id, shape.cpus)},
        backend_config=PrivateRendezvous(),
        scaling_config=scaling(plan.train, shape),
        run_config=RunConfig(
            name="ray-train",
            storage_path=plan.run_folder.path,
            storage_filesystem=plan.run_folder.filesystem,
            # Waiting for workers has no limit: the job fits the cluster, and so is only queueing behind others.
            failure_config=FailureConfig(max_failures=plan.train.max_restarts),
            callbacks=[_FailureNotice(run_id), *callbacks],
        ),
    )
