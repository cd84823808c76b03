"""Brings the embedded stack up and down, and remembers which processes are its own."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import httpx
import psutil
from filelock import FileLock

from orchestrator.base import processes
from orchestrator.base.access import KEY_VARIABLE
from orchestrator.base.processes import Started
from orchestrator.cluster import warm
from orchestrator.cluster.crashes import keep_logs
from orchestrator.cluster.services import Service, dashboard_service, mlflow_service, ray_service
from orchestrator.tracking.store import embedded_artifacts, embedded_database, users_tracking_uri
from workers.base.errors import BadInput, WorkFailed
from workers.base.files import read_versioned_json, write_json
from workers.base.home import make_private, transduce_home

FORMAT_VERSION = 1
EMBEDDED = "embedded:"
START_SECONDS = 180
# Ray puts sockets about 73 characters deep in its temporary folder, and a socket's path may have 107.
MAX_TEMPORARY_PARENT = 12
DASHBOARD_SETTINGS = ("RAY_ADDRESS", "RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH", "MLFLOW_TRACKING_URI", KEY_VARIABLE)


class EmbeddedStack:
    def __init__(self) -> None:
        self.folder = transduce_home(create=False) / "stack"
        self.token_file = self.folder / "ray-token"
        self._state_file = self.folder / "stack.json"
        self._logs = self.folder / "logs"
        self._load()

    def _load(self) -> None:
        state = read_versioned_json(self._state_file, FORMAT_VERSION) if self._state_file.exists() else {}
        if any(Started(**service).works_elsewhere(self.folder) for service in state.get("services", {}).values()):
            state = {}  # this home is a copy, and must neither use nor end the original's stack
        self._services = {name: Started(**service) for name, service in state.get("services", {}).items()}
        self._ray_temporary = Path(state["ray_temporary"]) if state.get("ray_temporary") else None

    def _save(self) -> None:
        services = {name: asdict(service) for name, service in self._services.items()}
        temporary = self._ray_temporary and str(self._ray_temporary)
        write_json(
            self._state_file, {"format_version": FORMAT_VERSION, "services": services, "ray_temporary": temporary}
        )

    def _lock(self) -> FileLock:
        try:
            transduce_home()
            self._logs.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(f"Cannot write to {self.folder}: {error.strerror}. Set TRANSDUCE_HOME.") from error
        return FileLock(self.folder / "stack.lock")

    @property
    def name(self) -> str:
        """Tells this stack's runs from those of others that share an MLflow server."""
        token = self.token_file.read_bytes() if self.token_file.exists() else b""
        return EMBEDDED + hashlib.sha256(token).hexdigest()[:12]

    @property
    def private_folder(self) -> Path | None:
        """For what the running Ray's processes need and no other account may see. It goes when Ray ends."""
        return self._ray_temporary

    def url(self, name: str) -> str | None:
        """Of "ray", "mlflow" or "dashboard", if it is running."""
        service = self._services.get(name)
        return service.url if service and service.process() else None

    def members(self) -> list[psutil.Process]:
        """Every process of it."""
        return processes.members(self._services.values(), list(filter(None, [self.folder, self._ray_temporary])))

    def up(self, with_ray: bool, dashboard_command: Sequence[str] | None, say: Callable[[str], None]) -> None:
        """Starts whichever services are missing, and returns once they answer."""
        wanted = {"ray": with_ray, "mlflow": not users_tracking_uri(), "dashboard": dashboard_command is not None}
        with self._lock():
            self._load()
            if self._ray_temporary:  # an earlier release left it open
                make_private(self._ray_temporary)
            missing = [name for name, needed in wanted.items() if needed and not self.url(name)]
            if not missing:
                return
            say(f"Starting the embedded stack ({', '.join(missing)})...")
            self._end(missing, say)  # what a crash left behind
            try:
                starting = {}
                for name in missing:
                    service = starting[name] = self._describe(name, dashboard_command or ())
                    log = self._logs / f"{name}.log"
                    self._services[name] = processes.start(
                        service.command, service.url, self.folder, log, service.environment()
                    )
                    self._save()
                for name, service in starting.items():
                    self._wait_until_ready(name, service)
            except BaseException:
                self._end(missing)
                raise

    def end_dashboard_unless(self, command: Sequence[str]) -> None:
        """Ends one that was started with other options, or for other servers, so that `up` starts it anew."""
        with self._lock():
            self._load()
            if not (process := self._services["dashboard"].process() if "dashboard" in self._services else None):
                return
            wanted, found = dashboard_service(command), process.environ()
            # The last argument is its port.
            if process.cmdline()[1:-1] != list(wanted.command[1:-1]) or any(
                wanted.environment().get(name, "") != found.get(name, "") for name in DASHBOARD_SETTINGS
            ):
                self._end(["dashboard"])

    def down(self) -> bool:
        """Returns whether anything was running."""
        if not self._state_file.exists():
            return False
        with self._lock():
            self._load()
            was_running = any(map(self.url, self._services))
            self._end(list(self._services))
        return was_running

    def past_job_log(self, submission_id: str) -> str | None:
        path = self._logs / f"job-driver-{submission_id}.log"
        return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else None

    def _describe(self, name: str, dashboard_command: Sequence[str]) -> Service:
        if name == "ray":
            parent = tempfile.gettempdir() if len(tempfile.gettempdir()) <= MAX_TEMPORARY_PARENT else "/tmp"
            self._ray_temporary = Path(tempfile.mkdtemp(prefix="transduce-", dir=parent)).resolve()
            service = ray_service(self.folder, self.token_file, self._ray_temporary)
            return self._with_warm_starts(service, self._ray_temporary / "warm") if warm.are_wanted() else service
        if name == "mlflow":
            return mlflow_service(embedded_database(), embedded_artifacts())
        return dashboard_service(dashboard_command)

    def _with_warm_starts(self, ray: Service, folder: Path) -> Service:
        """With Ray's environment, and in its folder, the server counts as one of Ray's processes and ends with them."""
        self._save()
        warm.start_server(folder, self._logs / "warm.log", ray.environment())
        path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
        return replace(ray, settings=ray.settings | {"PYTHONPATH": path})

    def _wait_until_ready(self, name: str, service: Service) -> None:
        headers = {"Authorization": f"Bearer {self.token_file.read_text()}"} if name == "ray" else {}
        deadline = time.monotonic() + START_SECONDS
        with httpx.Client(headers=headers, timeout=5, trust_env=False) as client:
            while self.url(name) and time.monotonic() < deadline:
                with suppress(httpx.HTTPError):
                    reply = client.get(service.url + service.ready_path)
                    if reply.is_success and service.ready_text in reply.text:
                        return
                time.sleep(0.25)
        log = self._logs / f"{name}.log"
        tail = "\n".join(log.read_text(errors="replace").splitlines()[-10:])
        raise WorkFailed(f"The embedded {name} did not start. The end of {log}:\n{tail}")

    def _end(self, names: list[str], say: Callable[[str], None] = lambda text: None) -> None:
        crashed = [name for name in names if name in self._services and not self.url(name)]
        # Every process of Ray's is known by this folder, so it must be left out when Ray is to live on.
        temporary = self._ray_temporary if "ray" in names else None
        folders = [self.folder, *([temporary] if temporary else [])]
        processes.end([self._services[name] for name in names if name in self._services], folders)
        ray_logs = list(temporary.glob("**/session_latest/logs/**/*")) if temporary else []
        if crashed:
            own_logs = [self._logs / f"{name}.log" for name in crashed]
            kept = keep_logs(self._logs, own_logs, ray_logs if "ray" in crashed else [])
            say(f"The embedded {' and '.join(crashed)} had ended without `transduce down`. The logs are in {kept}")
        if temporary:
            for log in ray_logs:
                if log.match("job-driver-*.log"):
                    shutil.copyfile(log, self._logs / log.name)
            shutil.rmtree(temporary, ignore_errors=True)
            self._ray_temporary = None
        self._services = {name: service for name, service in self._services.items() if name not in names}
        self._save()
