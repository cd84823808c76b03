"""Decides at submission which nodes a job's workers are sized by, or refuses the job."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.cluster import Questions
from orchestrator.cluster.checks import Subject, problems
from orchestrator.cluster.checks.gpus import count_gpus
from orchestrator.cluster.node_probes import described, probe
from orchestrator.cluster.ray_api import Cluster, embedded_cluster
from orchestrator.cluster.resources import Node, WorkerShape, check_gpu_count, least_shape, places, worker_shape
from workers.base.errors import BadInput
from workers.training.train_config import TrainConfig

MAX_WORKERS_ASKED_FOR = 1024
GROWING = "The cluster's autoscaler is adding nodes for this job, which waits for them."
GPU_FAULTS: dict[Subject, str] = {
    "libraries": "lack libraries",
    **dict.fromkeys(("driver", "gpus", "nccl"), "cannot use their GPUs"),
}


@dataclass(frozen=True)
class Placement:
    nodes: list[Node]
    notices: list[str]


def check_local_gpus(configs: Sequence[TrainConfig]) -> None:
    """For the embedded stack, before it is started or a large corpus is fetched."""
    if on_gpus := [config for config in configs if config.gpus_per_worker]:
        cluster = embedded_cluster()
        gpus = int(sum(node.get("GPU", 0) for node in cluster.nodes())) if cluster else count_gpus()
        for config in on_gpus:
            check_gpu_count(config, gpus)


def place(cluster: Cluster, configs: Sequence[TrainConfig]) -> Placement:
    """For a job, or all the variants of a sweep."""
    nodes, notices = cluster.nodes(), []
    if any(config.gpus_per_worker != 0 for config in configs):
        faults, is_any_usable = gpu_faults(cluster, nodes)
        # Ray cannot be told to avoid only some GPUs.
        if faults and (is_any_usable or any(config.gpus_per_worker for config in configs)):
            raise BadInput(f"{faults}\nTo train on CPUs, set train.gpus_per_worker=0.")
        if faults:
            nodes = [{**node, "GPU": 0} for node in nodes]
            notices.append(f"This job trains on CPUs. {faults}")
    for config in configs:
        shape = least_shape(config, nodes)
        # All of them even under train.min_workers: Ray Train asks for all, and the autoscaler grants all or nothing.
        if places(nodes, shape) < config.fewest_workers and _will_provide(cluster, config.workers, shape):
            nodes = [*nodes, *[shape.resources] * (config.workers - places(nodes, shape))]
            notices.append(GROWING)
    for config in configs:
        worker_shape(config, nodes)
    return Placement(nodes, list(dict.fromkeys(notices)))


def place_engines(cluster: Cluster, device: str, workers: int | None) -> Placement:
    """The autoscaler is asked if no engine fits, or fewer than `workers`."""
    nodes, notices = cluster.nodes(), []
    if device != "cpu" and (faults := gpu_faults(cluster, nodes)[0]):
        if device == "cuda":
            raise BadInput(f"{faults}\nTo translate on CPUs, give --device cpu.")
        nodes, device = [{**node, "GPU": 0} for node in nodes], "cpu"
        notices.append(f"This job translates on CPUs. {faults}")
    shapes = [WorkerShape(1, gpus) for gpus in {"auto": (1, 0), "cuda": (1,), "cpu": (0,)}[device]]
    for shape in [shape for shape in shapes if places(nodes, shape)][:1] or shapes:
        missing = (workers or 1) - places(nodes, shape)
        if missing > 0 and _will_provide(cluster, workers or 1, shape):
            return Placement([*nodes, *[shape.resources] * missing], [*notices, GROWING])
    return Placement(nodes, notices)


def gpu_faults(cluster: Cluster, nodes: Sequence[Node]) -> tuple[str, bool]:
    """What is wrong with the GPUs that Ray counts, and whether any node can use its own."""
    if not any(node.get("GPU") for node in nodes):
        return "", False
    findings = probe(cluster, Questions(gpus=True)).nodes
    sound = [found for found in findings.values() if not problems(found)]
    return "\n".join(described(findings, GPU_FAULTS)), any(each.subject == "gpus" for found in sound for each in found)


def _will_provide(cluster: Cluster, workers: int, shape: WorkerShape) -> bool:
    can_ask = not cluster.embedded and workers <= MAX_WORKERS_ASKED_FOR
    return can_ask and probe(cluster, Questions(workers=[shape.resources] * workers)).will_provide
