"""The tests that start Ray. They share the embedded stack, somebody else's two nodes, and a cluster that grows."""

from pathlib import Path

import pytest

# Later modules change what the stack serves, and the last two take it apart. Any selection works in this order.
ORDER = ("quickstart", "endpoint", "parallel", "batch", "sweeps", "swaps", "tutorial", "journey", "faults", "stack")
ORDER += ("cluster", "gpu_nodes")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """For `--dist loadgroup`: each cluster's tests go to one process, and first, as they take longest."""
    ours = [item for item in items if item.path.is_relative_to(Path(__file__).parent)]
    ours.sort(key=lambda item: ORDER.index(item.path.stem.removeprefix("test_")))
    items[:] = dict.fromkeys([*ours, *items])
    for item in ours:
        item.add_marker(pytest.mark.slow)
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.fixture(scope="package", autouse=True)
def equal_priority():
    """Ray's workers would otherwise give way to the tests that run beside them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_worker_niceness", "0")
        yield
