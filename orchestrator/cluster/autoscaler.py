"""Asks Ray's autoscaler for workers. No API tells which nodes it may add, but it does say what it cannot place."""

import time

import ray
from ray._raylet import GcsClient  # type: ignore[attr-defined]
from ray.autoscaler.v2.utils import is_autoscaler_v2
from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply

# It answers every 5 s by default.
ANSWER_SECONDS = 60


def will_provide(workers: list[dict[str, int]]) -> bool:
    """Inside a Ray job. If so, it has begun to start their nodes. Its first version gives no answer."""
    if not is_autoscaler_v2(fetch_from_server=True):
        return False
    gcs, group = GcsClient(ray.get_runtime_context().gcs_address), ray.util.placement_group(workers)
    asked_at, deadline = None, time.monotonic() + ANSWER_SECONDS
    try:
        while not group.wait(timeout_seconds=1) and time.monotonic() < deadline:
            status = GetClusterStatusReply.FromString(gcs.get_cluster_status(timeout_s=ANSWER_SECONDS))
            cluster, answer = status.cluster_resource_state, status.autoscaling_state
            if asked_at is None and any(group.id.hex() in r.details for r in cluster.pending_gang_resource_requests):
                asked_at = cluster.cluster_resource_state_version
            if asked_at is not None and answer.last_seen_cluster_resource_state_version > asked_at:
                return not any(group.id.hex() in each.details for each in answer.infeasible_gang_resource_requests)
        return bool(group.wait(timeout_seconds=1))
    finally:
        ray.util.remove_placement_group(group)
