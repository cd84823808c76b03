import os
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """For `--dist loadgroup`. A folder's tests share fixtures, so they go to one process.

    Folders with many slow tests come early, so that the processes end together.
    """
    ungrouped = [item for item in items if not item.get_closest_marker("xdist_group")]
    slow = Counter(item.path.parent for item in ungrouped if item.get_closest_marker("slow"))
    ungrouped.sort(key=lambda item: (-slow[item.path.parent], item.path.parent))
    items[:] = [item for item in items if item.get_closest_marker("xdist_group")] + ungrouped
    for item in ungrouped:
        item.add_marker(pytest.mark.xdist_group("-".join(item.path.parts[-3:-1])))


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
