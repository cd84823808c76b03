"""How long the dashboard's pages take over a large MLflow store, with no Ray running."""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx
from playwright.sync_api import Page, sync_playwright
from tabulate import tabulate

from benchmarks.dashboard_store import fill
from orchestrator.stack.embedded import EmbeddedStack
from orchestrator.stack.processes import LOOPBACK, free_port

DRAWN = "() => [...document.querySelectorAll('[data-chart]')].every((chart) => chart.querySelector('.trace'))"


@contextmanager
def _dashboard(tracking_uri: str) -> Iterator[str]:
    url = f"http://{LOOPBACK}:{(port := free_port())}"
    command = [sys.executable, "-m", "dashboards", f"--port={port}"]
    with subprocess.Popen(command, env=os.environ | {"MLFLOW_TRACKING_URI": tracking_uri}) as server:
        try:
            while server.poll() is None:
                with suppress(httpx.HTTPError):
                    httpx.get(f"{url}/health", trust_env=False)
                    break
                time.sleep(0.2)
            yield url
        finally:
            server.terminate()


def _fetch(client: httpx.Client, path: str, with_curves: bool) -> None:
    """A page that says it is still working does not count."""
    while "data-pending" in (page := client.get(path).raise_for_status().text):
        time.sleep(0.05)
    if "MLflow is not answering" in page or "MLflow could not be read" in page:
        raise RuntimeError(f"{path} could not read MLflow.")
    for chart in map(json.loads, re.findall("data-chart='([^']*)'", page) if with_curves else []):
        if "source" in chart and not all(client.get(chart["source"]).raise_for_status().json()):
            raise RuntimeError(f"{path} has an empty curve.")


def _draw(page: Page, url: str) -> None:
    page.goto(url)
    page.wait_for_function(DRAWN, polling=25)


def _seconds(work: Callable[[], None]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _measure(url: str, paths: dict[str, str], repeats: int, with_browser: bool) -> str:
    with ExitStack() as stack:
        client = stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=120))
        ways: dict[str, Callable[[str], None]] = {
            "page": partial(_fetch, client, with_curves=False),
            "page and curves": partial(_fetch, client, with_curves=True),
        }
        first = {name: _seconds(partial(ways["page"], path)) for name, path in paths.items()}
        if with_browser:
            browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(base_url=url)
            ways["drawn in Chromium"] = partial(_draw, page)
            _draw(page, "/")  # so that Plotly is in its cache
        rounds = [
            {(name, way): _seconds(partial(work, path)) for way, work in ways.items() for name, path in paths.items()}
            for _ in range(repeats)
        ]
    rows = [[name, first[name], *(statistics.median(r[name, way] for r in rounds) for way in ways)] for name in paths]
    return tabulate(rows, ["seconds", "first visit", *ways], floatfmt=".2f")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--store", type=Path, help="Keeps the store here, or uses the one that is.")
    parser.add_argument("--browser", action="store_true", help="Also time Chromium until each chart is drawn.")
    parser.add_argument("--server", action="store_true", help="Read through an MLflow server, not its database.")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        home = (arguments.store or Path(stack.enter_context(tempfile.TemporaryDirectory()))).absolute()
        for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS", "TRANSDUCE_API_KEY"):
            os.environ.pop(name, None)
        os.environ["TRANSDUCE_HOME"] = str(home)
        if not (listing := home / "pages.json").exists():
            listing.write_text(json.dumps(fill(arguments.runs, arguments.steps)))
        embedded = EmbeddedStack()
        if arguments.server:
            embedded.up(with_ray=False, dashboard_command=None, say=lambda text: None)
            stack.callback(embedded.down)
        url = stack.enter_context(_dashboard(embedded.url("mlflow") or ""))
        print(_measure(url, json.loads(listing.read_text()), arguments.repeats, arguments.browser))


if __name__ == "__main__":
    main()
