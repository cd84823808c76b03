"""Ends jobs so that they are recorded as stopped, at whatever moment of their start.

A job whose Ray is taken away meets errors, and would record them. So the run is told first that it is being stopped.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from filelock import FileLock

from orchestrator.cluster.embedded import EmbeddedStack
from orchestrator.cluster.job_status import cluster_of, is_on_this_stack
from orchestrator.cluster.ray_api import Cluster, embedded_cluster
from orchestrator.tracking.records import Records
from orchestrator.tracking.run_state import RunState
from orchestrator.tracking.store import anything_recorded
from workers.base.errors import BadInput, WorkFailed
from workers.base.home import transduce_home

BY_REQUEST = "Stopped by request."
TAKEN_DOWN = "The embedded stack was taken down."


def no_job_starting() -> FileLock:
    """Held while a job is handed to the embedded Ray, which takes about a second."""
    return FileLock(transduce_home() / "stack" / "launch.lock")


@contextmanager
def starting(records: Records, cluster: Cluster, run_id: str) -> Iterator[None]:
    """For the block that hands an attempt to Ray. A resume that fails before it reopens its run leaves it alone."""
    with no_job_starting() if cluster.embedded else nullcontext():
        if cluster.embedded and not embedded_cluster():
            _close_if_running(records, run_id, TAKEN_DOWN)
            raise WorkFailed(f"{TAKEN_DOWN} Start the job: transduce jobs resume {run_id}")
        try:
            yield
        except Exception as error:
            if records.get(run_id).status == "running":
                records.close(run_id, "failed", str(error))
            raise
        except BaseException:
            _close_if_running(records, run_id, "The submission was interrupted.")
            raise
    # Each side writes and then reads, so a stop that did not see this attempt is seen here.
    if (state := records.state(run_id)).stop:
        cluster.stop(state.attempt)


def stop_job(records: Records, run_id: str, force: bool = False) -> None:
    record = records.get(run_id)
    if record.state.sweep:
        raise BadInput(f"{run_id} is a trial. Stop its sweep, {record.state.sweep}.")
    if record.status == "running":
        records.update(run_id, RunState(stop=BY_REQUEST))
        try:
            record = records.get(run_id)
            if record.state.attempt and (cluster := cluster_of(record)):
                cluster.stop(record.state.attempt)
        except (BadInput, WorkFailed) as error:
            if not force:
                records.update(run_id, RunState(stop=""))
                raise WorkFailed(f"{error}\nIf that cluster is gone for good, add --force.") from error
    _close_if_running(records, run_id, BY_REQUEST)


def stop_stack() -> tuple[bool, list[str]]:
    """Returns whether it was running, and the jobs that it stopped."""
    stack = EmbeddedStack()
    if not (any(map(stack.url, ("ray", "mlflow", "dashboard"))) and anything_recorded()):
        return stack.down(), []
    with no_job_starting():
        try:
            records = Records()
            running = [job.run_id for job in records.jobs() if job.status == "running" and is_on_this_stack(job)]
            for run_id in running:
                records.update(run_id, RunState(stop=TAKEN_DOWN))
        finally:  # also if MLflow is away
            stack.down()
        for run_id in running:
            _close_if_running(records, run_id, TAKEN_DOWN)
    return True, [run_id for run_id in running if records.get(run_id).status == "stopped"]


def _close_if_running(records: Records, run_id: str, reason: str) -> None:
    for record in [*records.children(run_id), records.get(run_id)]:
        if record.status == "running":
            records.close(record.run_id, "stopped", reason)
