"""How long the dashboard's pages take over a large MLflow store, with the embedded Ray running."""

import argparse
import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import httpx
from playwright.sync_api import Page, sync_playwright
from tabulate import tabulate

from benchmarks.dashboard_store import fill
from benchmarks.interleaving import hardware, ratios, spread, take_turns
from jobs.commands.shared.connection import DASHBOARD_COMMAND, print_urls
from orchestrator.cluster.embedded import EmbeddedStack
from orchestrator.cluster.ray_api import embedded_cluster
from orchestrator.tracking.records import Records

DRAWN = "() => [...document.querySelectorAll('[data-chart]')].every((chart) => chart.querySelector('.trace'))"
WAYS = ("page", "page and curves", "drawn in Chromium")
# What a page would cost that asked MLflow's client for all that it is about.
PLAIN = "reading it all"


def _fetch(client: httpx.Client, path: str, with_curves: bool = False) -> None:
    """A page that says it is still working does not count."""
    while "data-pending" in (page := client.get(path).raise_for_status().text):
        time.sleep(0.25)
    if notice := re.search(r'callout warning">\s*(.*)', page):
        raise RuntimeError(f"{path} is not whole: {notice[1]}")
    for chart in map(json.loads, re.findall("data-chart='([^']*)'", page) if with_curves else []):
        if "source" in chart and not all(client.get(chart["source"]).raise_for_status().json()):
            raise RuntimeError(f"{path} has an empty curve.")


def _draw(page: Page, path: str) -> None:
    page.goto(path)
    page.wait_for_function(DRAWN, polling=25)


def _seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def _measure(url: str, paths: dict[str, str], rounds: int) -> None:
    with httpx.Client(base_url=url, trust_env=False, timeout=120) as client, sync_playwright() as playwright:
        first = {name: _seconds(_fetch, client, path) for name, path in paths.items()}
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(base_url=url)

        def draw(path: str) -> float:
            seconds = _seconds(_draw, tab, path)
            tab.goto("/health")  # or the page would go on refreshing beside the next contender
            return seconds

        fetches = [partial(_fetch, with_curves=with_curves) for with_curves in (False, True)]
        ways: list[Callable[[str], float]] = [*(partial(_seconds, fetch, client) for fetch in fetches), draw]
        contenders = {
            f"{name} {way}": partial(work, path)
            for name, path in paths.items()
            for way, work in zip(WAYS, ways, strict=True)
        }
        records = Records()
        contenders[f"overview {PLAIN}"] = partial(_seconds, records.jobs)
        contenders[f"run {PLAIN}"] = partial(_seconds, records.history, paths["run"].rpartition("/")[2], "loss")
        for path in paths.values():
            draw(path)
        seconds = take_turns(contenders, rounds, warm_up=False)
    rows = [[name, f"{first[name]:.2f}", *(spread(seconds[f"{name} {way}"]) for way in WAYS)] for name in paths]
    print(tabulate(rows, ["seconds", "first visit", *WAYS], "github", disable_numparse=True))
    for name, what in (("overview", "every job"), ("run", "every point of one curve")):
        plain, ours = seconds[f"{name} {PLAIN}"], seconds[f"{name} {WAYS[1]}"]
        print(f"Reading {what}: {median(plain):.2f} s, {spread(ratios(plain, ours), 1)} × the {name} with its curves.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--store", type=Path, help="Keeps the store here, or uses the one that is.")
    parser.add_argument("--server", action="store_true", help="Read through an MLflow server, not its database.")
    arguments = parser.parse_args()
    with ExitStack() as cleanup:
        home = (arguments.store or Path(cleanup.enter_context(tempfile.TemporaryDirectory()))).absolute()
        for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS", "TRANSDUCE_API_KEY"):
            os.environ.pop(name, None)
        os.environ["TRANSDUCE_HOME"] = str(home)
        if not (listing := home / "pages.json").exists():
            listing.write_text(json.dumps(fill(arguments.runs, arguments.steps)))
        stack = EmbeddedStack()
        cleanup.callback(stack.down)
        stack.up(True, None, print)
        if arguments.server:
            os.environ["MLFLOW_TRACKING_URI"] = str(stack.url("mlflow"))
        stack.up(True, DASHBOARD_COMMAND, print)
        print_urls(embedded_cluster())  # as `up` does. Ray takes seconds over the first question about Serve
        print(hardware())
        _measure(str(stack.url("dashboard")), json.loads(listing.read_text()), arguments.rounds)


if __name__ == "__main__":
    main()
