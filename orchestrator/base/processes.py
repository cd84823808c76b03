"""Starts background processes, and ends them by the ids recorded at their start."""

import errno
import gc
import os
import random
import socket
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain, cycle, islice
from pathlib import Path

import psutil

LOOPBACK = "127.0.0.1"
GRACE_SECONDS = 8
# Not the system's own range, from which any new connection may take a port before our server has bound it.
SPARE_PORTS = range(20_000, 30_000)


@dataclass(frozen=True)
class Started:
    pid: int
    # Ids are reused, so the start time is what makes this one ours. It counts from boot, as clocks get set.
    uptime: float
    url: str

    def process(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            if abs(_uptime_at_start(process) - self.uptime) < 2 and _is_alive(process):
                return process
        return None

    def works_elsewhere(self, folder: Path) -> bool:
        """If so, the record of it in `folder` is a copy, made while it was running."""
        with suppress(psutil.Error, OSError):
            return (process := self.process()) is not None and not folder.samefile(process.cwd())
        return False


def _uptime_at_start(process: psutil.Process) -> float:
    return process.create_time() - psutil.boot_time()


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def start(command: Sequence[str], url: str, folder: Path, log: Path, environment: Mapping[str, str]) -> Started:
    """In a session of its own, out of reach of the terminal's Ctrl-C."""
    with log.open("wb") as output:
        child = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    return Started(child.pid, _uptime_at_start(psutil.Process(child.pid)), url)


def end(services: Iterable[Started], folders: Sequence[Path]) -> None:
    """Ends services and all they started. An orphan counts if it came from them and works in `folders`."""
    services = list(services)
    leaders = [process for service in services if (process := service.process())]
    doomed = members(services, folders)
    for process in leaders or doomed:
        with suppress(psutil.Error):
            process.terminate()
    _wait(leaders or doomed, GRACE_SECONDS)
    # Looked up again, since a dying Ray may still start workers.
    while doomed := _family(list(filter(_is_alive, doomed)), services, folders):
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()
        if not _wait(doomed, GRACE_SECONDS):
            break


def members(services: Iterable[Started], folders: Sequence[Path]) -> list[psutil.Process]:
    """All that `end` would end."""
    services = list(services)
    return _family([process for service in services if (process := service.process())], services, folders)


def _family(known: list[psutil.Process], services: list[Started], folders: Sequence[Path]) -> list[psutil.Process]:
    sessions = {service.pid for service in services}
    found = set(known)
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if not any(map(Path(process.cwd()).is_relative_to, folders)):
                continue
            # A job's driver starts a session of its own, but inherits the folder that only this Ray was given.
            if os.getsid(process.pid) in sessions or Path(process.environ().get("RAY_TMPDIR", "")) in folders:
                found.add(process)
    for process in list(found):
        with suppress(psutil.Error):
            found.update(process.children(recursive=True))
    return list(filter(_is_alive, found))


def _wait(processes: list[psutil.Process], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while any(map(_is_alive, processes)):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


@contextmanager
def importing() -> Iterator[None]:
    """For large imports, a third of whose time would go into searching the new modules for garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def free_port(preferred: int = 0, host: str = LOOPBACK) -> int:
    """`preferred` if nothing listens there, and otherwise a spare one that this process has not given out lately."""
    for port in chain([preferred] if preferred else [], islice(_spare_ports(), len(SPARE_PORTS))):
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            # As servers do, so that connections left over from the last run do not count.
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((host, port))
                return port
            except OSError as error:
                if error.errno not in (errno.EADDRINUSE, errno.EACCES):
                    raise
    raise OSError(errno.EADDRINUSE, f"All ports from {SPARE_PORTS[0]} to {SPARE_PORTS[-1]} are taken.")


@cache
def _spare_ports() -> Iterator[int]:
    return cycle(random.SystemRandom().sample(SPARE_PORTS, len(SPARE_PORTS)))
