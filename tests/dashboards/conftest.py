import socket

import pytest

from tests.dashboards.reading import client_of
from tests.homes import use_home_with_mlflow
from tests.needs import need_program


@pytest.fixture(scope="session")
def closed_url():
    """A port of ours at which nothing answers."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(scope="session")
def filled_store(tmp_path_factory, closed_url):
    from tests.dashboards.store import fill

    with pytest.MonkeyPatch.context() as patch:
        home = use_home_with_mlflow(patch, tmp_path_factory.mktemp("dashboard-home"))
        filled = fill(closed_url)
    filled.home = home
    return filled


@pytest.fixture
def store(filled_store, monkeypatch):
    """Real MLflow, and no Ray."""
    monkeypatch.setenv("TRANSDUCE_HOME", str(filled_store.home))
    return filled_store


@pytest.fixture
def scratch(store):
    """The store's records. Runs that the test adds are deleted after it."""
    before = {record.run_id for record in store.records.search()}
    yield store.records
    for record in store.records.search():
        if record.run_id not in before:
            store.records.client.delete_run(record.run_id)


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("TRANSDUCE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def client(store):
    return client_of()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    # The whole browser works too, but takes seconds to draw each window's own controls.
    chromium = need_program("chromium-headless-shell", "chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """Fails the test on a console error or warning, a dialog, or a request that leaves this machine."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        own = ("http://127.0.0.1:", "file:", "blob:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.faults = faults
        yield page
    assert faults == []
