"""Jobs as MLflow runs. The run holds the configuration from submission on, and outlives every Ray attempt."""

import json
import re
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.exceptions import MlflowException

from orchestrator.base.credentials import without_credentials
from orchestrator.base.validation import flattened
from orchestrator.tracking.clock import opening, seconds_at_work
from orchestrator.tracking.homes import with_model_here
from orchestrator.tracking.retries import PatientClient
from orchestrator.tracking.run_state import FORMAT_VERSION, MAX_VALUE_LENGTH, Cause, KindName, RunState, Status
from orchestrator.tracking.store import EXPERIMENT, tracking_uri
from orchestrator.tracking.upgrades import upgraded
from workers.base.errors import BadInput, WorkFailed
from workers.base.home import transduce_home

POINTS_PER_BATCH = 50  # within MLflow's limit of 1,000 metrics
STATUS_OF_RUN: dict[str, Status] = {"FINISHED": "succeeded", "FAILED": "failed", "KILLED": "stopped"}
RUN_STATUS = {status: name for name, status in STATUS_OF_RUN.items()}
JOB_ID = re.compile(r"[0-9a-f]{6,32}")
# What any call here may raise, for code that does not know MLflow.
TrackingError = MlflowException


def where(state: RunState, operator: str = "=") -> str:
    """A condition for MLflow's search."""
    return " AND ".join(f"tags.`{tag}` {operator} '{text}'" for tag, text in state.as_tags().items())


OURS = where(RunState(kind=None), "!=")
JOBS = where(RunState(kind="trial"), "!=")  # what people submitted


@dataclass(frozen=True)
class Record:
    run_id: str
    experiment_id: str
    name: str
    status: Status
    started: float
    ended: float | None
    artifact_uri: str
    state: RunState
    metrics: dict[str, float]  # the latest of each
    is_deleted: bool = False  # in MLflow, which keeps its files but takes no more writes

    @staticmethod
    def of(run: Any, records: "Records") -> "Record":
        info, state = run.info, with_model_here(upgraded(run, RunState.from_tags(run.data.tags), records))
        # MLflow's latest is the highest step, which may be from an attempt that a resume went back on.
        metrics = run.data.metrics | state.latest
        if state.kind == "sweep":  # whose scores are its result, and a resume withdraws that
            metrics = {key: value for key, value in metrics.items() if not key.startswith(("dev_", "test_"))}
        status = STATUS_OF_RUN.get(info.status, "running")
        if status != "succeeded" and not state.result:  # its scores are no longer those of the registered model
            state |= RunState(registered="", promotion=None)
        return Record(
            run_id=info.run_id,
            experiment_id=info.experiment_id,
            name=info.run_name,
            status=status,
            started=info.start_time / 1000,
            ended=info.end_time / 1000 if info.end_time and status != "running" else None,
            artifact_uri=info.artifact_uri,
            state=state,
            metrics=metrics,
            is_deleted=info.lifecycle_stage == "deleted",
        )

    @property
    def kind(self) -> KindName:
        assert self.state.kind, "Records leaves out the runs that are not ours"
        return self.state.kind

    @property
    def job_id(self) -> str:
        """Of what was submitted, which for a trial is its sweep."""
        return self.state.sweep or self.run_id

    @property
    def seconds(self) -> float | None:
        """At work, over all attempts. None if the first release resumed it, which kept no account."""
        return seconds_at_work(self.state, self.status, self.ended)

    @property
    def result(self) -> dict[str, Any]:
        """The delivered model's metrics, once there is one."""
        return self.state.result


@contextmanager
def unless_missing() -> Iterator[None]:
    """Leaves the block quietly if MLflow has no such run, model, version or alias."""
    try:
        yield
    except MlflowException as error:
        if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise


class Records:
    def __init__(self, uri: str | None = None, patient: bool = False) -> None:
        """A `patient` one waits out a server's absence, as a running job should."""
        self.uri = uri or tracking_uri()
        try:
            client = MlflowClient(self.uri, registry_uri=self.uri)
            self.client = PatientClient(client) if patient else client
            experiment = self.client.get_experiment_by_name(EXPERIMENT)
        except MlflowException as error:
            shown = without_credentials(f"MLflow at {self.uri} cannot be used: {error.message[:300]}")
            raise WorkFailed(f"{shown}\nCheck MLFLOW_TRACKING_URI.") from error
        if experiment and experiment.lifecycle_stage == "deleted":
            raise WorkFailed(
                f"The MLflow experiment {EXPERIMENT!r} was deleted. Bring it back with `mlflow experiments restore "
                f"--experiment-id {experiment.experiment_id}`, or remove it for good with `mlflow gc`."
            )
        self._experiment_id: str | None = experiment and experiment.experiment_id

    def create(self, name: str, kind: KindName, config: Mapping[str, Any], state: RunState | None = None) -> str:
        self._experiment_id = self._experiment_id or self.client.create_experiment(EXPERIMENT)
        first = RunState(format_version=FORMAT_VERSION, kind=kind, home=str(transduce_home())) | opening(0)
        state = first | state if state else first
        tags = state.as_tags() | ({"mlflow.parentRunId": state.sweep} if state.sweep else {})
        run_id = str(self.client.create_run(self._experiment_id, tags=tags, run_name=name).info.run_id)
        values = {key: v if isinstance(v, str) else json.dumps(v) for key, v in flattened(config).items()}
        # A sweep's variants are named by the user, and MLflow refuses most punctuation in a parameter's name.
        params = [Param(key, v[:MAX_VALUE_LENGTH]) for key, v in values.items() if not key.startswith("variants.")]
        self.client.log_batch(run_id, params=params)
        self.save_config(run_id, config)
        return run_id

    def save_config(self, run_id: str, config: Mapping[str, Any]) -> None:
        """Parameters cannot be changed, so this file is what says how a resumed run is configured."""
        self.save_json(run_id, "config.json", config)

    def config(self, run_id: str) -> dict[str, Any]:
        return dict(self.load_json(run_id, "config.json"))

    def save_json(self, run_id: str, path: str, content: Any) -> None:
        self.client.log_text(run_id, json.dumps(content, indent=2, ensure_ascii=False), path)

    def load_json(self, run_id: str, path: str) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            return json.loads(Path(self.client.download_artifacts(run_id, path, folder)).read_bytes())

    def update(self, run_id: str, change: RunState) -> None:
        self.client.log_batch(run_id, tags=[RunTag(*tag) for tag in change.as_tags().items()])

    def state(self, run_id: str) -> RunState:
        return self.get(run_id).state

    def log(self, run_id: str, step: int, metrics: Mapping[str, float]) -> None:
        self.log_points(run_id, [(step, time.time(), metrics)])

    def log_points(self, run_id: str, points: Sequence[tuple[int, float, Mapping[str, float]]]) -> None:
        """Each is a step, a time and metrics. MLflow ignores a repeat that has the same time."""
        for start in range(0, len(points), POINTS_PER_BATCH):
            batch = [
                Metric(key, value, int(moment * 1000), step)
                for step, moment, metrics in points[start : start + POINTS_PER_BATCH]
                for key, value in metrics.items()
            ]
            self.client.log_batch(run_id, metrics=batch)

    def add_notice(self, run_id: str, notice: str) -> None:
        """Something that whoever follows the job should read. The oldest give way when the tag is full."""
        notices = self.state(run_id).notices
        notice = " ".join(notice.splitlines())
        if notice not in notices:
            notices.append(notice)
            while len(notices) > 1 and len("\n".join(notices)) > MAX_VALUE_LENGTH:
                del notices[0]
            self.update(run_id, RunState(notices=notices))

    def history(self, run_id: str, key: str, since: int = 0) -> list[tuple[int, float]]:
        """One point a step: the last one written. `since` is a time in milliseconds."""
        points = sorted(self.client.get_metric_history(run_id, key), key=lambda point: point.timestamp)
        return sorted({point.step: point.value for point in points if point.timestamp >= since}.items())

    def reopen(self, run_id: str) -> None:
        record = self.get(run_id)
        change = RunState(phase="queued", home=str(transduce_home()), attempt="", result={}, stopped_early=False)
        change |= RunState(error="", cause="", halt="", stop="") | opening(record.seconds)
        if record.result and record.state.latest:  # it is no longer done, and its workers will say how far it is
            change |= RunState(latest=record.state.latest | {"progress": 0.0})
        self.update(run_id, change)
        self.client.update_run(run_id, status="RUNNING")

    def request_halt(self, run_id: str, reason: str, cause: Cause = "") -> None:
        """Its workers see this within seconds, save a checkpoint, and the run closes as stopped."""
        if not self.state(run_id).halt:
            self.update(run_id, RunState(halt=reason, halt_cause=cause))

    def stop_request(self, record: Record) -> str:
        """Why the user is having it ended, if they are. Whatever then goes wrong in it is no failure."""
        return self.job_of(record).state.stop

    def close(self, run_id: str, status: Status, reason: str = "", cause: Cause = "") -> None:
        if status == "failed" and (request := self.stop_request(self.get(run_id))):
            status, reason, cause = "stopped", request, ""
        self.update(run_id, RunState(error=without_credentials(reason), cause=cause, phase=""))
        self.client.set_terminated(run_id, RUN_STATUS[status])

    def get(self, job_id: str) -> Record:
        """By its id, or by a unique beginning of at least six characters."""
        matches = []
        if len(job_id) == 32 and JOB_ID.fullmatch(job_id):
            with unless_missing():
                matches = [Record.of(self.client.get_run(job_id), self)]
        elif JOB_ID.fullmatch(job_id):
            matches = self.search(f"attributes.run_id LIKE '{job_id}%'", 2)
        if len(matches) == 1 and matches[0].state.format_version > FORMAT_VERSION:
            raise BadInput(f"Job {job_id} was recorded by a later release. Upgrade Transduce.")
        if len(matches) != 1 or not matches[0].state.kind:
            problem = "More than one job's id starts with" if len(matches) > 1 else "No job has the id"
            raise BadInput(f"{problem} {job_id!r}. `transduce jobs list` shows the jobs.")
        return matches[0]

    def job_of(self, record: Record) -> Record:
        return self.get(record.state.sweep) if record.state.sweep else record

    def jobs(self, limit: int = 50_000) -> list[Record]:
        """Newest first."""
        return self.search(JOBS, limit)

    def search(self, condition: str = OURS, limit: int = 50_000, deleted: bool = False) -> list[Record]:
        if self._experiment_id is None:
            return []
        view = ViewType.DELETED_ONLY if deleted else ViewType.ACTIVE_ONLY
        return self.ours(self.client.search_runs([self._experiment_id], condition, view, limit))

    def ours(self, runs: Iterable[Any]) -> list[Record]:
        return [record for run in runs if (record := Record.of(run, self)).state.kind]

    def children(self, run_id: str) -> list[Record]:
        return self.search(where(RunState(sweep=run_id)))
