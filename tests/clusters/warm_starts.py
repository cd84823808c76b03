"""Spares a cluster's processes their imports, which would be most of these tests' time. warm/server.py says how."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

import orchestrator.tracking  # noqa: F401  It sets what MLflow reads at import.
from tests.command import eventually

HOOK_FOLDER = Path(__file__).with_name("warm")
# Pools of threads would not survive a fork.
SERVER_SETTINGS = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "DS_ACCELERATOR": "cpu"}


class WarmStarts:
    def __init__(self, folder):
        self._folder, self._server = folder, None

    def begin(self):
        """Until now, every process has started as it does for a user."""
        command = [sys.executable, "-P", "-u", HOOK_FOLDER / "server.py", self._folder]
        self._server = psutil.Popen(
            command, env=os.environ | SERVER_SETTINGS, stdin=subprocess.DEVNULL, start_new_session=True
        )
        eventually((self._folder / "server").exists)

    def forks(self):
        """With all that they have started. They belong to the cluster, though they do not descend from it."""
        return [process for branch in self._server.children() for process in branch.children(recursive=True)]

    def end(self):
        if self._server:
            kill([self._server, *self._server.children(recursive=True)])
            self._server.wait()


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@contextmanager
def warm_starts(patch):
    """For the clusters that are started with `patch`'s environment."""
    with tempfile.TemporaryDirectory(prefix="warm-", dir="/tmp") as folder:  # a socket's path must be short
        patch.setenv("WARM_STARTS_FOLDER", folder)
        patch.setenv("PYTHONPATH", str(HOOK_FOLDER), prepend=os.pathsep)
        # Ray's workers would otherwise give way to the tests that run beside them.
        patch.setenv("RAY_worker_niceness", "0")
        warm = WarmStarts(Path(folder))
        try:
            yield warm
        finally:
            warm.end()
