import os
import socket
from contextlib import ExitStack, suppress

import httpx
import pytest

from orchestrator.cluster.embedded import EmbeddedStack
from tests.clusters.embedded.tutorial_commands import run_tutorial
from tests.clusters.warm_starts import use_server
from tests.command import transduce, transduce_json
from tests.dashboards.conftest import browser, page  # noqa: F401

USUAL_PORTS = (5000, 5001, 6379, 8265, 8300, 10001, 52365)
PRIVACY_SETTINGS = ("RAY_USAGE_", "RAY_ENABLE_", "RAY_AUTH_", "MLFLOW_", "GLOO_", "NCCL_")


@pytest.fixture(scope="package", autouse=True)
def quickstart(tmp_path_factory):
    """The result of one real quickstart, whose stack all these tests share.

    It runs beside a model.py of the user's, with the usual ports taken, in a home that is open to all and has a long
    path with spaces. It gets none of the settings that a careful user might have made.
    """
    folder, home = tmp_path_factory.mktemp("users-folder"), tmp_path_factory.mktemp("a") / ("a long name " * 8).strip()
    (folder / "model.py").write_text("raise SystemExit('the user\\'s model.py was imported')\n")
    home.mkdir(0o755)
    with pytest.MonkeyPatch.context() as patch, ExitStack() as cleanup:
        patch.setenv("TRANSDUCE_HOME", str(home))
        for port in USUAL_PORTS:
            with suppress(OSError):
                cleanup.enter_context(socket.create_server(("127.0.0.1", port)))
        cleanup.callback(transduce, "down")
        with patch.context() as careless:
            for name in [name for name in os.environ if name.startswith(PRIVACY_SETTINGS)]:
                careless.delenv(name)
            result = transduce_json("quickstart", cwd=folder, executable=True)
        use_server(patch, EmbeddedStack().private_folder / "warm")
        yield result | {"folder": folder}


@pytest.fixture(scope="module")
def client(quickstart):
    with httpx.Client(base_url=quickstart["urls"]["endpoint"], timeout=120) as client:
        yield client


@pytest.fixture(scope="package")
def tutorial(quickstart, tmp_path_factory):
    """What the tutorial's commands print. They start the endpoint anew, and leave it open and serving their model."""
    transduce("serve", "--stop")
    return run_tutorial(tmp_path_factory.mktemp("clone"))
