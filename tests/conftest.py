import os
import socket
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from hypothesis import settings

from tests.command import transduce, transduce_json

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """For `--dist loadgroup`. One process takes all tests that use Ray, since two busy stacks starve a small machine.

    Those with a stack of their own come first, so that they need not run beside the quickstart's.
    """
    items.sort(key=lambda item: not item.get_closest_marker("own_stack"))
    for item in items:
        uses_ray = "quickstart" in item.fixturenames or item.get_closest_marker("own_stack")
        item.add_marker(pytest.mark.xdist_group("ray" if uses_ray else item.path.stem))


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the real corpora in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keeps the tests away from the developer's own state, cluster and tracking server."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("TRANSDUCE_")]:
            patch.delenv(name)
        for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI"):
            patch.delenv(name, raising=False)
        home = tmp_path_factory.mktemp("home")
        patch.setenv("TRANSDUCE_HOME", str(home))
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        yield home


@pytest.fixture(scope="session")
def quickstart(private_home, tmp_path_factory):
    """The result of one real quickstart. Its stack and model serve every test that needs either.

    It runs beside a model.py of the user's, with the usual ports taken.
    """
    folder = tmp_path_factory.mktemp("users-folder")
    (folder / "model.py").write_text("raise SystemExit('the user\\'s model.py was imported')\n")
    with ExitStack() as stack:
        for port in (5000, 5001, 6379, 8265, 8300, 10001, 52365):
            with suppress(OSError):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
        stack.callback(transduce, "down")
        yield transduce_json("quickstart", cwd=folder) | {"folder": folder}


@pytest.fixture(scope="session")
def ranks(tmp_path_factory):
    from tests.ranks import Ranks  # imports PyTorch

    groups = {}

    def group(count, device="cpu"):
        if (count, device) not in groups:
            groups[count, device] = Ranks(count, tmp_path_factory.mktemp("ranks") / "rendezvous", device)
        return groups[count, device]

    yield group
    for started in groups.values():
        started.close()
