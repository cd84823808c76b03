"""The pages in Chromium, over the store in which every user's text is hostile."""

import base64
import json
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import expect

import workers
from jobs.commands.shared.connection import DASHBOARD_COMMAND
from orchestrator.cluster.embedded import EmbeddedStack
from tests.command import transduce, transduce_json
from tests.dashboards.reading import every_page
from tests.dashboards.store import MARKUP
from tests.toy import untrained_model

pytestmark = pytest.mark.slow

DRAWN = """() => !document.querySelector('[data-pending]')
    && [...document.querySelectorAll('[data-chart]')].every((chart) => chart.querySelector('.trace'))"""


@pytest.fixture(scope="module")
def url(filled_store, tmp_path_factory):
    """A dashboard that is pointed at another home's MLflow server, as at a user's own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRANSDUCE_HOME", str(filled_store.home))
        theirs = EmbeddedStack()
        theirs.up(False, None, print)
        patch.setenv("MLFLOW_TRACKING_URI", theirs.url("mlflow"))
        patch.setenv("TRANSDUCE_HOME", str(tmp_path_factory.mktemp("watching-home")))
        ours = EmbeddedStack()
        try:
            ours.up(False, DASHBOARD_COMMAND, print)
            patch.undo()
            yield ours.url("dashboard")
        finally:
            ours.down()
            theirs.down()


def show(page, address):
    page.goto(address)
    page.wait_for_function(DRAWN, polling=100)


def test_every_page_draws_and_fits_a_narrow_screen_with_hostile_text_left_as_text(page, url, filled_store):
    page.set_viewport_size({"width": 360, "height": 740})
    for path in every_page(filled_store):
        show(page, url + path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
        assert page.locator("u, [onerror]").count() == 0, path
        assert "MLflow" not in page.inner_text("#problems"), path


def test_a_sweep_is_sorted_and_its_commands_copied_by_keyboard(page, url, filled_store):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    show(page, f"{url}/sweeps/{filled_store.sweep}")
    assert page.locator("#chart-loss .legendtext").all_text_contents() == [
        "base",
        "worse",
        f"{MARKUP[:23]}…{MARKUP[-12:]}",
    ]
    assert page.evaluate("document.querySelector('#chart-loss > div').data.map(({ y }) => y)") == [[3, 2]] * 6
    page.keyboard.press("Tab")
    expect(page.get_by_text("Skip to the content")).to_be_in_viewport()
    heading = page.locator("#table thead a", has_text="BLEU")
    for first in (MARKUP, "worse"):
        heading.press("Enter")
        expect(page.locator("#table tbody th").first).to_contain_text(first)
        expect(heading).to_be_focused()
    page.go_back()
    expect(page.locator("#table tbody th").first).to_contain_text(MARKUP)
    page.locator("#cause [data-copy]").press("Enter")
    expect(page.locator("#cause [data-copy]")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == f"transduce jobs resume {filled_store.sweep}"


def test_the_theme_follows_the_system_until_it_is_chosen(page, url):
    def is_dark():
        return page.evaluate("Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]) < 64")

    page.goto(f"{url}/models")
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.locator("#theme").press("Enter")
    page.reload()
    assert not is_dark()


def test_a_page_keeps_what_it_had_while_the_dashboard_is_out_of_reach(page, url):
    page.goto(f"{url}/models")
    for offline, notice in ((True, "The dashboard is not answering"), (False, "Ray is not running")):
        page.context.set_offline(offline)
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        expect(page.locator("#problems")).to_contain_text(notice)
        expect(page.locator("tbody tr")).to_have_count(3)
    page.faults[:] = [fault for fault in page.faults if "ERR_INTERNET_DISCONNECTED" not in fault]


@pytest.mark.filterwarnings("ignore:text [01]")  # an untrained model never ends a sentence
def test_the_attention_command_writes_an_explorer_that_needs_no_server(page, tmp_path):
    folder = untrained_model(tmp_path / "model", decoder_layers=2)
    assert ".html" in transduce("attention", folder, "one", "--output", tmp_path / "a.svg", expect=2).stderr
    written = transduce_json("attention", folder, "one two three. Four <u>five</u>", cwd=tmp_path)
    assert written["translations"] == workers.load(folder).translate(["one two three.", "Four <u>five</u>"])
    page.goto((tmp_path / "attention.html").as_uri())
    assert page.locator("u").count() == 0

    view = json.loads(page.get_attribute("#explorer", "data-view"))["sentences"][0]
    cells = page.locator(".heatMap rect[data-query]")
    page.locator(".heads [value='1']").click()
    for kind, layer in (("encoder", 0), ("decoder", 1), ("cross", 0)):
        page.locator(f".attention [value='{kind}']").check()
        page.locator(f".layer [value='{layer}']").check()
        maps = view[kind]
        weights = np.frombuffer(base64.b64decode(maps["weights"]), "<u2").reshape(-1, 2, cells.count()) / 65_535
        shades = cells.evaluate_all("(cells) => cells.map((cell) => Number(cell.getAttribute('fill-opacity')))")
        np.testing.assert_allclose(shades, weights[layer, 1], atol=0.001)

    cells.nth(1).hover()
    readout = f"“{maps['queries'][0]}” draws on “{maps['keys'][1]}” {weights[0, 1, 1]:.3f}"
    expect(page.locator(".readout")).to_have_text(readout)
    page.mouse.move(0, 0)
    for key in ("ArrowDown", "ArrowRight", "ArrowRight"):
        page.locator(".heatMap").press(key)
    expect(page.locator(".readout")).to_have_text(readout)
    for figure in ("Linked words", "Heat map"):
        with page.expect_download() as download:
            page.get_by_label(f"Export SVG: {figure}").click()
        drawing = ElementTree.parse(download.value.path())
        assert drawing.findtext("{*}title") == "Cross attention, layer 1, heads 2"
        assert [word.text for word in drawing.iterfind(".//{*}text")] == maps["queries"] + maps["keys"]
