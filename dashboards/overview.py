"""What the first page shows. It is read afresh each time, and a source that is away becomes a notice."""

from dataclasses import dataclass, field
from typing import Any

from orchestrator.cluster import running_cluster
from orchestrator.serving.control import endpoint_url, served_models
from orchestrator.stack.embedded import EmbeddedStack
from orchestrator.status import recent_jobs
from orchestrator.tracking import is_mlflow_error
from orchestrator.tracking.location import mlflow_url
from orchestrator.tracking.records import Records
from workers.errors import BadInput, WorkFailed

MAX_JOBS = 50
MAX_CHARTED_JOBS = 8
MAX_POINTS = 400
CURVES = ("loss", "dev_bleu")


@dataclass
class Overview:
    jobs: list[dict[str, Any]] = field(default_factory=list)
    curves: list[dict[str, Any]] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    endpoint: str | None = None
    models: list[dict[str, Any]] | None = None
    problems: list[str] = field(default_factory=list)


def read_overview(address: str | None) -> Overview:
    overview = Overview()
    try:
        _add_jobs(overview)
    except Exception as error:
        if not (isinstance(error, WorkFailed) or is_mlflow_error(error)):
            raise
        overview.problems.append(str(error))
    try:
        _add_cluster(overview, address)
    except (BadInput, WorkFailed) as error:
        overview.problems.append(str(error))
    return overview


def thinned(points: list[tuple[int, float]]) -> list[tuple[int, float]]:
    """At most MAX_POINTS, counted from the end so that the newest is among them."""
    return points[::-1][:: len(points) // MAX_POINTS + 1][::-1]


def _add_jobs(overview: Overview) -> None:
    if (url := mlflow_url(EmbeddedStack().url("mlflow"))) and url.startswith("http"):
        overview.links["MLflow"] = url
    overview.jobs = recent_jobs(MAX_JOBS)
    if charted := [job for job in overview.jobs if job["step"]][:MAX_CHARTED_JOBS]:
        records = Records()
        for job in charted:
            curves = {key: thinned(records.history(job["run_id"], key)) for key in CURVES}
            overview.curves.append({"id": job["job_id"], "name": job["name"], **curves})


def _add_cluster(overview: Overview, address: str | None) -> None:
    cluster = running_cluster(address)
    if cluster is None:
        raise WorkFailed("Ray is not running. Start it with: transduce up")
    overview.links["Ray"] = cluster.url
    overview.endpoint = endpoint_url(cluster)
    overview.models = served_models(overview.endpoint) if overview.endpoint else None
