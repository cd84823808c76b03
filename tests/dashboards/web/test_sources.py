"""What the pages do when Ray or MLflow is away, or slow."""

import socket
import threading
from types import SimpleNamespace

import pytest

from dashboards.__main__ import IMPATIENT_MLFLOW
from dashboards.web import sources
from dashboards.web.background import Background, Late
from orchestrator.cluster.usage import node_use
from tests.dashboards.reading import client_of, part, rows, text, visit


@pytest.mark.slow
def test_with_ray_away_the_page_says_so_and_shows_the_jobs(store, closed_url):
    page = visit(client_of(address=closed_url.replace("//", "//me:secret@")), "/")
    assert "Ray is not answering" in text(part(page, "problems"))
    assert len(rows(part(page, "jobs"))) == 5
    assert "secret" not in text(page) + "".join(link.get("href") for link in page.iter("a"))


@pytest.mark.slow
def test_a_ray_that_hangs_does_not_hold_up_the_page(store, monkeypatch):
    monkeypatch.setattr(sources, "PATIENCE_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        page = visit(client_of(address=f"http://127.0.0.1:{silent.getsockname()[1]}"), "/models")
    assert "It has not replied yet" in text(part(page, "problems"))
    assert len(rows(page)) == 3


def test_with_mlflow_away_the_pages_say_so(empty_home, closed_url, monkeypatch):
    for name, value in (IMPATIENT_MLFLOW | {"MLFLOW_TRACKING_URI": closed_url}).items():
        monkeypatch.setenv(name, value)
    client = client_of()
    for path, status in (("/", 200), ("/models", 200), ("/compare", 503), ("/runs/abcdef", 503)):
        page = visit(client, path, status)
        assert "MLflow is not answering" in text(part(page, "problems"))
        assert "Nothing has run yet" not in text(page)


def test_requests_share_a_slow_read_and_a_recent_answer_stands_in():
    background, gate, reads = Background(), threading.Event(), []

    def read():
        reads.append(gate.wait(60))
        return len(reads)

    for _ in range(3):
        with pytest.raises(Late):
            background.current("key", read, 0.01, stale=True)()
    waiting = background.current("key", read, 60, stale=True)
    gate.set()
    assert waiting() == 1
    gate.clear()
    assert background.current("key", read, 60, stale=True)() == 1
    gate.set()


def test_a_table_stays_until_the_next_one_is_worked_out():
    background, gate = Background(), threading.Event()
    assert background.lasting("sweep", 1, lambda: "first", 60) == ("first", True)
    assert background.lasting("sweep", 1, lambda: "again", 60) == ("first", True)
    for state in (2, 3):
        assert background.lasting("sweep", state, lambda: gate.wait(60) and "second", 0.01) == ("first", False)
    gate.set()
    assert background.lasting("sweep", 2, lambda: "again", 60) == ("second", True)
    assert background.lasting("sweep", 3, lambda: "third", 60) == ("third", True)


def test_gpus_and_dead_nodes_are_read_from_rays_summary():
    """The reply is made up in Ray's shape, since the stack that other tests start has neither."""
    gpu = {"name": "H100", "utilizationGpu": 93, "memoryUsed": 1024, "memoryTotal": 81920}
    raylet = {"nodeId": "b", "state": "ALIVE", "resourcesTotal": {"CPU": 8.0, "GPU": 1.0}}
    summary = [
        {"raylet": {"nodeId": "a", "state": "DEAD", "nodeManagerHostname": "gone"}},
        {"raylet": raylet, "hostname": "worker", "cpu": 12.5, "mem": [100, 60, 40.0, 35], "gpus": [gpu]},
    ]
    held = {"b": "2.0/8.0 CPU (2.0 used of 2.0 reserved in placement groups)\n1.0/1.0 GPU\n0B/9GiB memory"}
    worker, gone = node_use(SimpleNamespace(node_summary=lambda: {"summary": summary, "nodeLogicalResources": held}))
    assert (worker.reserved, worker.memory) == ({"CPU": (2, 8), "GPU": (1, 1)}, (40, 100))
    assert (worker.gpus[0].percent, worker.gpus[0].memory) == (93, (2**30, 80 * 2**30))
    assert (gone.name, gone.is_alive) == ("gone", False)
