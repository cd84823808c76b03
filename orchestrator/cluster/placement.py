"""Decides at submission which nodes a job's workers are sized by, or refuses the job."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.cluster import Questions
from orchestrator.cluster.checks import Subject, problems
from orchestrator.cluster.checks.gpus import count_gpus
from orchestrator.cluster.node_probes import described, probe
from orchestrator.cluster.ray_api import Cluster, embedded_cluster
from orchestrator.cluster.resources import Node, check_gpu_count, least_shape, places, worker_shape
from workers.base.errors import BadInput
from workers.training.train_config import TrainConfig

MAX_WORKERS_ASKED_FOR = 1024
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
        if places(nodes, shape) < config.fewest_workers and _will_provide(cluster, config, shape.resources):
            nodes = [*nodes, *[shape.resources] * (config.workers - places(nodes, shape))]
            notices.append("The cluster's autoscaler is adding nodes for this job, which waits for them.")
    for config in configs:
        worker_shape(config, nodes)
    return Placement(nodes, list(dict.fromkeys(notices)))


def gpu_faults(cluster: Cluster, nodes: Sequence[Node]) -> tuple[str, bool]:
    """What is wrong with the GPUs that Ray counts, and whether any node can use its own."""
    if not any(node.get("GPU") for node in nodes):
        return "", False
    findings = probe(cluster, Questions(gpus=True)).nodes
    sound = [found for found in findings.values() if not problems(found)]
    return "\n".join(described(findings, GPU_FAULTS)), any(each.subject == "gpus" for found in sound for each in found)


def _will_provide(cluster: Cluster, config: TrainConfig, resources: dict[str, int]) -> bool:
    # All of them even under train.min_workers: Ray Train asks for all, and the autoscaler grants all or nothing.
    can_ask = not cluster.embedded and config.workers <= MAX_WORKERS_ASKED_FOR
    return can_ask and probe(cluster, Questions(workers=[resources] * config.workers)).will_provide
