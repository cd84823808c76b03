"""Fits a job's workers onto a cluster's nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from workers.base.errors import BadInput
from workers.training.train_config import TrainConfig

Node = Mapping[str, float]
NODES_FILE = "nodes.json"  # in a run: the nodes that it could count on at its last submission

# Past this, more threads barely speed up one worker, and a GPU's worker only feeds it.
MAX_AUTOMATIC_CPUS = 8
MAX_AUTOMATIC_CPUS_WITH_GPU = 2


@dataclass(frozen=True)
class WorkerShape:
    cpus: int
    gpus: int

    @property
    def resources(self) -> dict[str, int]:
        return {"CPU": self.cpus} | ({"GPU": self.gpus} if self.gpus else {})


def places(nodes: Sequence[Node], shape: WorkerShape) -> int:
    """How many such workers the cluster holds at once."""
    return sum(
        int(min(node.get("CPU", 0) // shape.cpus, node.get("GPU", 0) if shape.gpus else float("inf"))) for node in nodes
    )


def least_shape(config: TrainConfig, nodes: Sequence[Node]) -> WorkerShape:
    has_gpus = any(node.get("GPU") for node in nodes)
    gpus = int(has_gpus) if config.gpus_per_worker is None else config.gpus_per_worker
    return WorkerShape(config.cpus_per_worker or 1, gpus)


def check_gpu_count(config: TrainConfig, gpus: int) -> None:
    if gpus < config.fewest_workers:
        others = "Lower train.workers, or add GPUs." if gpus else "It is meant for GPUs."
        raise BadInput(
            f"This job can never start: it needs {config.fewest_workers} GPU(s), and the cluster has {gpus}. "
            f"{others} To train on CPUs, set train.gpus_per_worker=0."
        )


def worker_shape(config: TrainConfig, nodes: Sequence[Node], side_by_side: int = 1) -> WorkerShape:
    """Unless told otherwise, a worker gets a GPU if the cluster has any, and an equal share of the CPUs.

    The share leaves room for `side_by_side` such jobs where it can.
    """
    cpus, gpus = (int(sum(node.get(kind, 0) for node in nodes)) for kind in ("CPU", "GPU"))
    if gpus_each := least_shape(config, nodes).gpus:
        check_gpu_count(config, gpus)
    most = MAX_AUTOMATIC_CPUS_WITH_GPU if gpus_each else MAX_AUTOMATIC_CPUS
    counts = [config.cpus_per_worker] if config.cpus_per_worker else range(most, 0, -1)
    shapes = [WorkerShape(count, gpus_each) for count in counts]
    fewest = config.fewest_workers
    wanted = max(fewest, min(config.workers, places(nodes, shapes[-1])))
    best = max(shapes, key=lambda shape: min(places(nodes, shape) // wanted, side_by_side))
    if places(nodes, best) >= fewest:
        return best
    each = config.cpus_per_worker or 1
    beside = " beside its GPU" if gpus_each else ""
    raise BadInput(
        f"This job can never start: it needs {fewest * each} CPU(s), {each} a worker{beside}, and the cluster has "
        f"{cpus} on {len(nodes)} node(s). Lower train.workers or train.cpus_per_worker, or add nodes."
    )


def concurrent_trials(config: TrainConfig, nodes: Sequence[Node], most: int) -> int:
    """How many such jobs the cluster holds at once, up to `most`."""
    return max(1, min(most, places(nodes, worker_shape(config, nodes, most)) // config.workers))
