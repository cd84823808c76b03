"""Jobs as MLflow runs. The run holds the configuration from submission on, and outlives every Ray attempt."""

import json
import re
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.exceptions import MlflowException

from orchestrator.base.credentials import without_credentials
from orchestrator.base.validation import flattened
from orchestrator.tracking.clock import opening_tags, seconds_at_work
from orchestrator.tracking.homes import with_model_here
from orchestrator.tracking.retries import PatientClient
from orchestrator.tracking.store import EXPERIMENT, tracking_uri
from orchestrator.tracking.upgrades import upgraded
from workers.base.errors import BadInput, WorkFailed
from workers.base.home import transduce_home

FORMAT_VERSION = 1
TAG_PREFIX = "transduce."
MAX_VALUE_LENGTH = 5000  # within MLflow's limits for tags and parameters
POINTS_PER_BATCH = 50  # within its limit of 1,000 metrics
STATUS_OF_RUN = {"FINISHED": "succeeded", "FAILED": "failed", "KILLED": "stopped"}
RUN_STATUS = {status: name for name, status in STATUS_OF_RUN.items()}
JOB_ID = re.compile(r"[0-9a-f]{6,32}")


@dataclass(frozen=True)
class Record:
    run_id: str
    experiment_id: str
    name: str
    status: str
    started: float
    ended: float | None
    artifact_uri: str
    tags: dict[str, str]  # ours, without the prefix
    metrics: dict[str, float]  # the latest of each
    is_deleted: bool = False  # in MLflow, which keeps its files but takes no more writes

    @staticmethod
    def of(run: Any, records: "Records") -> "Record":
        tags = {key.removeprefix(TAG_PREFIX): v for key, v in run.data.tags.items() if key.startswith(TAG_PREFIX)}
        info = run.info
        tags = with_model_here(upgraded(run, tags, records))
        # MLflow's latest is the highest step, which may be from an attempt that a resume went back on.
        metrics = run.data.metrics | json.loads(tags.get("latest", "{}"))
        if tags.get("kind") == "sweep":  # whose scores are its result, and a resume withdraws that
            metrics = {key: value for key, value in metrics.items() if not key.startswith(("dev_", "test_"))}
        status = STATUS_OF_RUN.get(info.status, "running")
        if status != "succeeded" and not tags.get("result"):  # its scores are no longer those of the registered model
            tags |= {"registered": "", "promotion": ""}
        ended = info.end_time / 1000 if info.end_time and status != "running" else None
        return Record(
            run_id=info.run_id,
            experiment_id=info.experiment_id,
            name=info.run_name,
            status=status,
            started=info.start_time / 1000,
            ended=ended,
            artifact_uri=info.artifact_uri,
            tags=tags,
            metrics=metrics,
            is_deleted=info.lifecycle_stage == "deleted",
        )

    @property
    def seconds(self) -> float | None:
        """At work, over all attempts. None if the first release resumed it, which kept no account."""
        return seconds_at_work(self.tags, self.status, self.ended)

    @property
    def result(self) -> dict[str, Any]:
        """The delivered model's metrics, once there is one."""
        return dict(json.loads(self.tags.get("result") or "{}"))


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

    def create(self, name: str, kind: str, config: Mapping[str, Any], own_tags: Mapping[str, str] | None = None) -> str:
        self._experiment_id = self._experiment_id or self.client.create_experiment(EXPERIMENT)
        own_tags = {"format_version": str(FORMAT_VERSION), "kind": kind, **opening_tags(0), **(own_tags or {})}
        own_tags.setdefault("home", str(transduce_home()))
        tags = {TAG_PREFIX + key: value for key, value in own_tags.items()}
        if "sweep" in own_tags:
            tags["mlflow.parentRunId"] = own_tags["sweep"]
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

    def tag(self, run_id: str, **tags: object) -> None:
        entries = [RunTag(TAG_PREFIX + key, str(value)[:MAX_VALUE_LENGTH]) for key, value in tags.items()]
        self.client.log_batch(run_id, tags=entries)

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
        notices = self.get(run_id).tags.get("notices", "").splitlines()
        notice = " ".join(notice.splitlines())
        if notice not in notices:
            notices.append(notice)
            while len(notices) > 1 and len("\n".join(notices)) > MAX_VALUE_LENGTH:
                del notices[0]
            self.tag(run_id, notices="\n".join(notices))

    def history(self, run_id: str, key: str, since: int = 0) -> list[tuple[int, float]]:
        """One point a step: the last one written. `since` is a time in milliseconds."""
        points = sorted(self.client.get_metric_history(run_id, key), key=lambda point: point.timestamp)
        return sorted({point.step: point.value for point in points if point.timestamp >= since}.items())

    def reopen(self, run_id: str) -> None:
        cleared = dict.fromkeys(("error", "cause", "halt", "stop", "result", "attempt", "stopped_early"), "")
        record = self.get(run_id)
        if record.result and "latest" in record.tags:  # it is no longer done, and its workers will say how far it is
            cleared["latest"] = json.dumps(json.loads(record.tags["latest"]) | {"progress": 0.0})
        self.tag(run_id, phase="queued", home=transduce_home(), **cleared, **opening_tags(record.seconds))
        self.client.update_run(run_id, status="RUNNING")

    def request_halt(self, run_id: str, reason: str, cause: str = "") -> None:
        """Its workers see this within seconds, save a checkpoint, and the run closes as stopped."""
        if not self.get(run_id).tags.get("halt"):
            self.tag(run_id, halt=reason, halt_cause=cause)

    def stop_request(self, record: Record) -> str:
        """Why the user is having it ended, if they are. Whatever then goes wrong in it is no failure."""
        return (self.get(record.tags["sweep"]) if "sweep" in record.tags else record).tags.get("stop", "")

    def close(self, run_id: str, status: str, reason: str = "", cause: str = "") -> None:
        """`reason` is for people. `cause` is for code, and `orchestrator.causes` has words for each."""
        if status == "failed" and (request := self.stop_request(self.get(run_id))):
            status, reason, cause = "stopped", request, ""
        self.tag(run_id, error=without_credentials(reason), cause=cause, phase="")
        self.client.set_terminated(run_id, RUN_STATUS[status])

    def get(self, job_id: str) -> Record:
        """By its id, or by a unique beginning of at least six characters."""
        matches = []
        if len(job_id) == 32 and JOB_ID.fullmatch(job_id):
            with unless_missing():
                matches = [Record.of(self.client.get_run(job_id), self)]
        elif JOB_ID.fullmatch(job_id):
            matches = self.search(f"attributes.run_id LIKE '{job_id}%'", 2)
        if len(matches) != 1 or "kind" not in matches[0].tags:
            problem = "More than one job's id starts with" if len(matches) > 1 else "No job has the id"
            raise BadInput(f"{problem} {job_id!r}. `transduce jobs list` shows the jobs.")
        if int(matches[0].tags["format_version"]) > FORMAT_VERSION:
            raise BadInput(f"Job {job_id} was recorded by a later release. Upgrade Transduce.")
        return matches[0]

    def jobs(self, limit: int = 50_000) -> list[Record]:
        """What people submitted, newest first."""
        return self.search(f"tags.`{TAG_PREFIX}kind` != 'trial'", limit)

    def search(
        self, condition: str = f"tags.`{TAG_PREFIX}kind` != ''", limit: int = 50_000, deleted: bool = False
    ) -> list[Record]:
        if self._experiment_id is None:
            return []
        view = ViewType.DELETED_ONLY if deleted else ViewType.ACTIVE_ONLY
        runs = self.client.search_runs([self._experiment_id], condition, view, limit)
        return [Record.of(run, self) for run in runs]

    def children(self, run_id: str) -> list[Record]:
        return self.search(f"tags.`mlflow.parentRunId` = '{run_id}'")
