"""A metric's history, thinned by the store: reading every point of a long run takes seconds."""

import math
import sys
from itertools import count
from typing import Any

from mlflow.entities import Metric
from mlflow.store.tracking.rest_store import RestStore
from mlflow.utils.rest_utils import http_request_safe

from orchestrator.tracking.records import Record, Records
from orchestrator.tracking.run_state import Restart

SAMPLED_HISTORY = "/api/2.0/mlflow/metrics/get-history-bulk-interval"
# Up to this many steps for each point wanted, the store's own sampling is quick.
SHORT = 8


def rewind_of(record: Record) -> Restart | None:
    """A resume with another recipe went back to this step. What was logged beyond it before this time is abandoned."""
    changed, restarts = record.state.recipe_changed, record.state.restarts
    if not (isinstance(changed, int) and restarts):
        return None
    return min(restarts, key=lambda restart: abs(restart.time - changed / 1000))


def sampled_curve(
    records: Records, run_id: str, key: str, most: int, rewind: Restart | None = None
) -> list[tuple[int, float | None]]:
    """At most `most` logged points, the newest among them. A value that is not finite becomes None."""
    # MLflow's client has no call for a sample, though each of its stores can take one.
    store = records.client._tracking_client.store
    if isinstance(store, RestStore):
        points = _from_server(store, run_id, key, most)
    else:
        points = _at_round_steps(store, run_id, key, most) or store.get_metric_history_bulk_interval(
            [run_id], key, most, None, None
        )
    if rewind:
        points = [point for point in points if point.step <= rewind.step or point.timestamp >= 1000 * rewind.time]
    # A resume may log a step again, and the later value is the one that counts.
    values = {point.step: point.value for point in sorted(points, key=lambda point: point.timestamp)}
    # A database holds infinity as the largest float.
    return [(step, value if abs(value) < sys.float_info.max else None) for step, value in sorted(values.items())]


def _from_server(store: Any, run_id: str, key: str, most: int) -> list[Any]:
    query = {"run_ids": run_id, "metric_key": key, "max_results": most}
    reply = http_request_safe(store.get_host_creds(), SAMPLED_HISTORY, "GET", params=query)
    return [
        Metric(key, float(point.get("value", 0)), int(point.get("timestamp", 0)), int(point.get("step", 0)))
        for point in reply.json().get("metrics", [])
    ]


def _at_round_steps(store: Any, run_id: str, key: str, most: int) -> list[Any]:
    """Looks steps up in the database's index, where its sampling sorts every row. Empty if too few were logged."""
    last = store.get_max_step_for_metric(run_id, key) if hasattr(store, "get_max_step_for_metric") else 0
    if last <= SHORT * most:
        return []
    strides = (digit * 10**power for power in count() for digit in (1, 2, 5))
    stride = next(stride for stride in strides if last // stride + 2 <= most)
    steps = sorted({1, *range(stride, last, stride), last})
    points = _at_steps(store, run_id, key, steps)
    return points if 2 * len({point.step for point in points}) > len(steps) else []


def _at_steps(store: Any, run_id: str, key: str, steps: list[int]) -> list[Any]:
    if getattr(store, "db_type", None) != "sqlite":
        return list(store.get_metric_history_bulk_interval_from_steps(run_id, key, steps, None))
    # With the store's own query, SQLite reads this key's points in every run: 20 times as long with a dozen runs.
    query = f"""SELECT value, is_nan, timestamp, step FROM metrics INDEXED BY index_metrics_run_uuid_key_step
        WHERE run_uuid = ? AND key = ? AND step IN ({", ".join("?" * len(steps))})"""
    with store.engine.connect() as connection:
        rows = connection.exec_driver_sql(query, (run_id, key, *steps)).all()
    return [Metric(key, math.nan if is_nan else value, time, step) for value, is_nan, time, step in rows]
