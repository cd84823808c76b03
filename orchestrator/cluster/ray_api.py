"""A Ray cluster, through its Jobs, State and Serve REST APIs.

Ray's own client is not used: it lets environment variables override the address it is given, keeps one token per
process, and leaves out files that a .gitignore names.
"""

import hashlib
import os
import shlex
import signal
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from orchestrator.base.code_archive import code_archive, code_hash
from orchestrator.base.credentials import runtime_env, without_credentials
from orchestrator.cluster import warm
from orchestrator.cluster.embedded import EmbeddedStack
from orchestrator.cluster.resources import Node
from orchestrator.tracking.store import tracking_uri
from workers.base.errors import BadInput, WorkFailed
from workers.base.home import transduce_home
from workers.base.locations import NO_METADATA_CALLS, Location
from workers.base.program_output import last_words

STOP_SECONDS = 60
TIMEOUT = httpx.Timeout(120, connect=5)

JOB_SETTINGS = {
    # Each report from a worker waits for the next health check, 2 s away by default.
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
    **warm.ALLOCATOR_SETTINGS,
    # A trial that fails, or ends before its first validation, has reported no metric. That must not end its sweep.
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "PYTHONUNBUFFERED": "1",
}
S3_SETTINGS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    *NO_METADATA_CALLS,
)


@dataclass(frozen=True)
class Attempt:
    """One Ray job."""

    submission_id: str
    status: str
    message: str
    metadata: dict[str, str]
    exit_code: int | None = None  # negative for a signal
    entrypoint: str = ""

    @property
    def is_live(self) -> bool:
        return self.status in ("PENDING", "RUNNING")

    @staticmethod
    def of(job: Mapping[str, Any]) -> "Attempt":
        message, metadata = job["message"] or "", job["metadata"] or {}
        return Attempt(
            job["submission_id"], job["status"], message, metadata, job.get("driver_exit_code"), job["entrypoint"]
        )

    @property
    def ending(self) -> str:
        """Why it is no longer live. Ray's message ends with the log, which knows nothing of a kill."""
        code = self.exit_code or 0
        # A shell between Ray and the process adds 128 to a signal's number.
        if (number := -code if code < 0 else code - 128) in set(signal.Signals):
            hint = " The system does that when memory runs out." if number == signal.SIGKILL else ""
            return f"Its process was ended by {signal.Signals(number).name}.{hint}"
        return last_words(self.message) if self.status == "FAILED" else f"Its Ray job has {self.status.lower()}."


class Cluster:
    def __init__(self, url: str, token: str | None, embedded: bool) -> None:
        # Only `address` has the password of a proxy in front of Ray. The others are shown and recorded.
        self.address, self.url, self.embedded = url, without_credentials(url), embedded
        self.name = EmbeddedStack().name if embedded else self.url
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # Loading certificates takes longer than a request, and a follower makes a client for each.
        self._http = httpx.Client(
            base_url=url, headers=headers, timeout=TIMEOUT, trust_env=not embedded, verify=url.startswith("https")
        )

    def nodes(self) -> list[Node]:
        nodes = self._request("GET", "/api/v0/nodes?limit=10000").json()["data"]["result"]["result"]
        return [node["resources_total"] for node in nodes if node["state"] == "ALIVE"]

    def node_summary(self) -> dict[str, Any]:
        """Each node's load, as Ray's own dashboard shows it."""
        return dict(self._request("GET", "/nodes?view=summary").json()["data"])

    def serve_details(self) -> dict[str, Any]:
        """Where Ray Serve listens and what it runs."""
        return dict(self._request("GET", "/api/serve/applications/").json())

    def submit(
        self,
        submission_id: str,
        program: str,
        arguments: Sequence[str],
        metadata: Mapping[str, str] | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        """Runs a module of `orchestrator.entrypoints` on the code of this very process."""
        package = f"_ray_pkg_{code_hash()}.zip"
        if self._request("GET", f"/api/packages/gcs/{package}", missing_ok=True).is_error:
            self._request("PUT", f"/api/packages/gcs/{package}", content=code_archive())
        python = sys.executable if self.embedded else "python"
        variables = self._job_environment() | dict(environment or {})
        private_folder = EmbeddedStack().private_folder if self.embedded else None
        job = {
            "submission_id": submission_id,
            "entrypoint": shlex.join([python, "-m", f"orchestrator.entrypoints.{program}", *arguments]),
            "runtime_env": {"working_dir": f"gcs://{package}"} | runtime_env(variables, private_folder),
            "metadata": dict(metadata or {}),
        }
        self._request("POST", "/api/jobs/", json=job)

    def attempt(self, submission_id: str) -> Attempt | None:
        reply = self._request("GET", f"/api/jobs/{submission_id}", missing_ok=True)
        return Attempt.of(reply.json()) if reply.is_success else None

    def attempts(self) -> list[Attempt]:
        return [Attempt.of(job) for job in self._request("GET", "/api/jobs/").json() if job["submission_id"]]

    def logs(self, submission_id: str) -> str | None:
        reply = self._request("GET", f"/api/jobs/{submission_id}/logs", missing_ok=True)
        return str(reply.json()["logs"]) if reply.is_success else None

    def stop(self, submission_id: str) -> None:
        self._request("POST", f"/api/jobs/{submission_id}/stop", missing_ok=True)
        self.wait(submission_id, STOP_SECONDS)

    def wait(self, submission_id: str, seconds: float) -> Attempt | None:
        deadline = time.monotonic() + seconds
        while (attempt := self.attempt(submission_id)) and attempt.is_live:
            if time.monotonic() > deadline:
                raise WorkFailed(f"Ray job {submission_id} has not ended after {seconds:.0f} s. See {self.url}.")
            time.sleep(0.25)
        return attempt

    def _job_environment(self) -> dict[str, str]:
        passed_on = {name: value for name, value in os.environ.items() if name.startswith("MLFLOW_")}
        passed_on["MLFLOW_TRACKING_URI"] = tracking_uri()
        mirror = os.environ.get("TRANSDUCE_DATA_MIRROR")
        if mirror or self.embedded:  # another cluster's nodes may have their own
            passed_on["TRANSDUCE_DATA_MIRROR"] = str(Path(mirror).expanduser().resolve()) if mirror else ""
        if self.embedded:  # whose own HOME is private
            passed_on |= {"HOME": str(Path.home()), "TRANSDUCE_HOME": str(transduce_home())}
            passed_on[warm.SWITCH] = str(int(warm.are_wanted()))
        return JOB_SETTINGS | passed_on

    def _request(self, method: str, path: str, missing_ok: bool = False, **content: Any) -> httpx.Response:
        try:
            reply = self._http.request(method, path, **content)
            # A cluster with authentication off refuses a token, such as one left over from another cluster.
            if reply.status_code == 401 and "Authorization" in self._http.headers:
                del self._http.headers["Authorization"]
                reply = self._http.request(method, path, **content)
        except httpx.HTTPError as error:
            raise WorkFailed(f"Ray does not answer at {self.url}: {error}") from error
        if reply.status_code in (401, 403):
            raise BadInput(f"Ray at {self.url} wants its token. Set RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH.")
        if reply.is_error and not (missing_ok and reply.status_code == 404):
            raise WorkFailed(f"Ray at {self.url} refused {method} {path}: {last_words(reply.text)}")
        return reply


def storage_environment(*locations: Location) -> dict[str, str]:
    """What a job needs for these, if any is in S3. `Cluster.submit` keeps the secrets among it from Ray."""
    if all(location.is_local for location in locations):
        return {}
    return NO_METADATA_CALLS | {name: os.environ[name] for name in S3_SETTINGS if name in os.environ}


def running_cluster(address: str | None = None) -> Cluster | None:
    """The user's cluster if they name one, and otherwise the embedded one if it is up."""
    if address := address or os.environ.get("RAY_ADDRESS"):
        if not address.startswith(("http://", "https://")):
            raise BadInput(
                f"The Ray address {without_credentials(address)!r} (--address or RAY_ADDRESS) must be its "
                "dashboard's, such as http://head:8265. Unset it to use the embedded stack."
            )
        return Cluster(_with_password(address.rstrip("/")), _users_token(), embedded=False)
    return embedded_cluster()


def cluster_at(address: str | None) -> Cluster | None:
    """No address means the embedded stack, whatever RAY_ADDRESS says: inside a job, Ray sets that for itself."""
    return running_cluster(address) if address else embedded_cluster()


def embedded_cluster() -> Cluster | None:
    stack = EmbeddedStack()
    url = stack.url("ray")
    return Cluster(url, stack.token_file.read_text(), embedded=True) if url else None


def _cluster_mark(url: str) -> Path:
    return transduce_home(create=False) / "clusters" / hashlib.sha256(url.encode()).hexdigest()[:20]


def remember_cluster(address: str) -> None:
    transduce_home()
    Location(str(_cluster_mark(without_credentials(address)))).write_bytes(address.encode())


def _with_password(url: str) -> str:
    """A run records its cluster's address without one."""
    named = os.environ.get("RAY_ADDRESS", "").rstrip("/")
    if without_credentials(named) == url:
        return named
    return mark.read_text() if (mark := _cluster_mark(url)).exists() else url


def is_users_cluster(url: str) -> bool:
    return url == without_credentials(os.environ.get("RAY_ADDRESS", "").rstrip("/")) or _cluster_mark(url).exists()


def _users_token() -> str | None:
    path = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or "~/.ray/auth_token").expanduser()
    return os.environ.get("RAY_AUTH_TOKEN") or (path.read_text().strip() if path.is_file() else None)
