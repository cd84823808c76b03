import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from dashboards.overview import MAX_POINTS, thinned
from orchestrator.tracking.records import Records

MARKUP = "</script><img src=x onerror=alert(1)><b>name</b>"


def test_long_curves_are_thinned_and_keep_their_newest_point():
    points = [(step, 1.0) for step in range(10_001)]
    assert MAX_POINTS / 2 < len(thinned(points)) <= MAX_POINTS
    assert thinned(points)[-1] == points[-1]


@pytest.fixture
def page():
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=browser).new_page()


@pytest.mark.slow
def test_the_page_shows_jobs_curves_and_the_endpoint_and_keeps_itself_current(quickstart, page):
    problems, requested = [], []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: requested.append(request.url))
    page.goto(quickstart["urls"]["dashboard"])
    expect(page.locator("#endpoint")).to_contain_text("synthetic-en-de/1")
    expect(page.get_by_role("row", name=quickstart["job_id"][:8])).to_contain_text("succeeded")
    for chart in ("#loss", "#dev_bleu"):
        expect(page.locator(f"{chart} .scatterlayer .trace").first).to_be_attached()
    drawn = page.evaluate("document.getElementById('dev_bleu').data.map((trace) => trace.y.at(-1))")
    assert quickstart["metrics"]["dev_bleu"] in drawn

    records = Records()
    run_id = records.create(MARKUP, "train", {})
    records.log(run_id, 1, {"step": 1, "loss": 2.0})
    records.close(run_id, "failed", MARKUP)
    expect(page.locator("#jobs")).to_contain_text(MARKUP, timeout=30_000)
    expect(page.locator("#loss .legend")).to_contain_text(MARKUP[:30])
    assert page.locator("main img, main b").count() == 0
    assert problems == []
    assert all(url.startswith(quickstart["urls"]["dashboard"]) for url in requested)


@pytest.mark.slow
def test_a_foreign_host_header_is_refused(quickstart):
    assert httpx.get(quickstart["urls"]["dashboard"], headers={"Host": "elsewhere.example"}).status_code == 400
