"""Spares the tests' own clusters and commands their imports, with the fork server of the embedded stack."""

import os
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

import orchestrator.tracking  # noqa: F401  It sets what MLflow reads at import.
from orchestrator.cluster import warm
from tests.command import eventually

HOOK_FOLDER = Path(__file__).with_name("warm")


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def use_server(patch, folder):
    """For the programs that are started with `patch`'s environment."""
    patch.setenv("WARM_STARTS_FOLDER", str(folder))
    patch.setenv("PYTHONPATH", str(HOOK_FOLDER), prepend=os.pathsep)


@contextmanager
def warm_starts(patch):
    with tempfile.TemporaryDirectory(prefix="warm-", dir="/tmp") as private:  # a socket's path must be short
        folder = Path(private, "warm")
        server = warm.start_server(folder, Path(private, "log"), os.environ, HOOK_FOLDER / "in_mounts.py").process()
        try:
            eventually((folder / "server").exists)
            use_server(patch, folder)
            yield
        finally:
            kill([server, *server.children(recursive=True)])
            server.wait()
