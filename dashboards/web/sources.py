"""Ray, MLflow and the endpoint as pages ask them: briefly, and with `Away` for an answer if they give none."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from dashboards.web.background import Background, Late
from orchestrator.base.credentials import without_credentials
from orchestrator.client.submission import Submitted
from orchestrator.cluster.embedded import EmbeddedStack
from orchestrator.cluster.job_status import address_of, checked, cluster_of
from orchestrator.cluster.ray_api import Cluster, running_cluster
from orchestrator.cluster.usage import NodeUse, node_use
from orchestrator.kinds.diagnosis import Remains
from orchestrator.kinds.job_kinds import remains_of
from orchestrator.serving.deploy.control import endpoint_health, endpoint_url, served_models
from orchestrator.tracking.records import Record, Records
from orchestrator.tracking.store import SQLITE, anything_recorded, mlflow_url
from workers.base.errors import BadInput, WorkFailed

Answer = TypeVar("Answer")

PATIENCE_SECONDS = 1.5
# For a database on this machine, which may be busy but is hardly ever gone.
FILE_PATIENCE_SECONDS = 10
WEB = ("http://", "https://")


class Away(Exception):
    def __init__(self, headline: str, detail: str = "", command: str = "") -> None:
        super().__init__(headline)
        self.headline, self.detail, self.command = headline, without_credentials(detail)[:500], command


@dataclass(frozen=True)
class Deployment:
    url: str
    health: dict[str, Any] | None  # Ray Serve's view
    models: list[dict[str, Any]] | None  # None if it does not answer


class Sources:
    """A method that returns a function has begun to read, so that several can be waited for together."""

    def __init__(self, address: str | None) -> None:
        self.address = address
        self.results = Background()
        self._states = Background()

    def records(self) -> Records | None:
        """None if nothing was ever recorded, since looking would create the database."""
        if not anything_recorded():
            return None
        seconds = FILE_PATIENCE_SECONDS if (mlflow_url(None) or SQLITE).startswith(SQLITE) else PATIENCE_SECONDS
        try:
            return self._states.current("mlflow", Records, seconds, stale=False)()
        except Late:
            raise Away("MLflow is not answering", f"{mlflow_url(None) or 'Its database'} has not replied.") from None
        except Exception as error:  # each kind of store fails in its own way
            raise Away("MLflow is not answering", str(error)) from error

    def nodes(self) -> Callable[[], list[NodeUse]]:
        return self._from_ray("nodes", lambda: node_use(self._cluster()))

    def deployment(self) -> Callable[[], Deployment | None]:
        def read() -> Deployment | None:
            cluster = self._cluster()
            url = endpoint_url(cluster)
            return Deployment(url, endpoint_health(cluster), served_models(url)) if url else None

        return self._from_ray("deployment", read)

    def log_end(self, records: Records, record: Record, characters: int) -> str:
        return self._from_ray(("log", record.run_id), lambda: self.whole_log(records, record)[-characters:])()

    def whole_log(self, records: Records, record: Record) -> str:
        try:
            cluster_of(record)
        except WorkFailed as error:
            raise Away("The log is on another cluster", str(error)) from error
        return Submitted(records, record.run_id).logs()

    def checked(self, records: Records, found: Sequence[Record]) -> list[Record]:
        """With `interrupted` for jobs that nothing runs. If Ray cannot say, MLflow's word stands."""
        running = [record for record in found if record.status == "running"]
        key = tuple((record.run_id, record.state.attempt, record.state.attempts) for record in running)
        lost: dict[str, Record] = {}

        def read() -> dict[str, Record]:
            verdicts = (checked(records, record) for record in running)
            return {record.run_id: record for record in verdicts if record.status == "interrupted"}

        if running:
            with suppress(Away):
                lost = self._from_ray(key, read)()
        return [lost.get(record.run_id, record) for record in found]

    def remains(self, records: Records, record: Record) -> Remains:
        """A job's storage may be slow or out of reach."""
        key = ("remains", record.run_id, record.state.opened)
        with suppress(Late):
            return self._states.current(key, lambda: remains_of(records, record), PATIENCE_SECONDS, stale=True)()
        return Remains()

    def links(self) -> dict[str, str]:
        """Ray's and MLflow's own pages, where they have any."""
        urls = {"Ray": None, "MLflow": mlflow_url(EmbeddedStack().url("mlflow"))}
        with suppress(Away, BadInput):
            urls["Ray"] = without_credentials(self._cluster().url)
        return {name: url.rstrip("/") for name, url in urls.items() if url and url.startswith(WEB)}

    def ray_page(self, record: Record) -> str | None:
        """Of the job's latest attempt, on the cluster that it was sent to."""
        stack = EmbeddedStack()
        url = address_of(record) or (record.state.cluster == stack.name and stack.url("ray"))
        if not (url and url.startswith(WEB) and record.state.attempt):
            return None
        return f"{without_credentials(url)}/#/jobs/{record.state.attempt}"

    def _cluster(self) -> Cluster:
        if cluster := running_cluster(self.address):
            return cluster
        raise Away("Ray is not running", "Runs and models can still be read.", "transduce up")

    def _from_ray(self, key: Hashable, read: Callable[[], Answer]) -> Callable[[], Answer]:
        pending = self._states.current(key, read, PATIENCE_SECONDS, stale=True)

        def answer() -> Answer:
            try:
                return pending()
            except Late:
                raise Away("Ray is not answering", "It has not replied yet. This page keeps asking.") from None
            except (BadInput, WorkFailed) as error:
                raise Away("Ray is not answering", str(error)) from error
            except (ValueError, KeyError) as error:
                raise Away("Ray is not answering", "The reply from its address is not Ray's.") from error

        return answer
