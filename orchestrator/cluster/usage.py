"""How busy a cluster's nodes are."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from orchestrator.cluster.ray_api import Cluster

# Ray gives reservations only as text, a resource a line: "1.0/2.0 CPU (1.0 used of ...)".
RESERVED = re.compile(r"^([0-9.]+)/[0-9.]+ (CPU|GPU)\b", re.MULTILINE)
MEGABYTE = 2**20


@dataclass(frozen=True)
class GpuUse:
    name: str
    percent: float | None
    memory: tuple[float, float]  # bytes used, and in all


@dataclass(frozen=True)
class NodeUse:
    name: str
    is_head: bool
    is_alive: bool
    reserved: dict[str, tuple[float | None, float]]  # CPU and GPU: held by jobs, and in all
    # A node that has just joined has not reported these yet.
    cpu_percent: float | None
    memory: tuple[float, float] | None
    gpus: list[GpuUse]


def node_use(cluster: Cluster) -> list[NodeUse]:
    """The head first, and dead nodes last."""
    data = cluster.node_summary()
    held = data.get("nodeLogicalResources") or {}
    nodes = [_node(node, held.get(node["raylet"].get("nodeId"), "")) for node in data["summary"]]
    return sorted(nodes, key=lambda node: (not node.is_alive, not node.is_head, node.name))


def _node(node: Mapping[str, Any], reservations: str) -> NodeUse:
    raylet, memory = node["raylet"], node.get("mem")
    held = {kind: float(amount) for amount, kind in RESERVED.findall(reservations)}
    totals = raylet.get("resourcesTotal", {})
    return NodeUse(
        name=node.get("hostname") or raylet.get("nodeManagerHostname", ""),
        is_head=bool(raylet.get("isHeadNode")),
        is_alive=raylet.get("state") == "ALIVE",
        reserved={kind: (held.get(kind), totals[kind]) for kind in ("CPU", "GPU") if totals.get(kind)},
        cpu_percent=node.get("cpu"),
        memory=(memory[0] - memory[1], memory[0]) if memory else None,
        gpus=[
            GpuUse(
                gpu["name"], gpu.get("utilizationGpu"), (gpu["memoryUsed"] * MEGABYTE, gpu["memoryTotal"] * MEGABYTE)
            )
            for gpu in node.get("gpus") or []
        ],
    )
