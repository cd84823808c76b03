"""The playground in Chromium, over a real endpoint that runs without Ray."""

import pytest
from playwright.sync_api import expect

import workers
from dashboards.web.app import create_app
from dashboards.web.sources import Deployment
from orchestrator.serving.replica.messages import MAX_FILE_BYTES
from orchestrator.serving.replica.served_models import ServedModel
from orchestrator.tracking.model_folders import locate_model
from tests.orchestrator.serving.local import endpoint, served, serving
from tests.toy import model_of_directions, untrained_model

pytestmark = pytest.mark.slow

SUBTITLES = "1\n00:00:01,000 --> 00:00:03,500\nEins zwei fünf.\n".encode()


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("playground")
    many = locate_model(str(model_of_directions(folder / "many", "en-de", "en-fr", "de-en")))
    models = {ServedModel.of(many): workers.load(many.folder, "cpu", "pytorch")}
    models[served("single")] = workers.load(untrained_model(folder / "single"), "cpu", "pytorch")
    with pytest.MonkeyPatch.context() as patch, endpoint(models) as client:
        patch.setenv("TRANSDUCE_HOME", str(folder / "home"))
        # Only Ray could tell the dashboard where the endpoint is.
        app, deployment = create_app(), Deployment(str(client.base_url), None, client.get("/models").json())
        app.state.sources.deployment = lambda: lambda: deployment
        with serving(app) as dashboard:
            yield client, dashboard


@pytest.fixture
def playground(page, servers):
    page.goto(str(servers[1].base_url.join("/playground")))
    return page


def choose_file(page, name, content):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload a file").click()
    chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": content})


def test_from_and_into_offer_the_models_directions_and_the_chosen_one_is_translated(playground, servers):
    source, target = (playground.get_by_label(name, exact=True) for name in ("From", "Into"))
    expect(source.locator("option")).to_have_text(["en", "de"])
    expect(target.locator("option")).to_have_text(["de", "fr"])
    playground.locator("#text").fill("one two")
    for selector, choice, direction in ((target, "fr", ("en", "fr")), (source, "de", ("de", "en"))):
        selector.select_option(choice)
        with playground.expect_response("**/playground/translate") as reply:
            playground.locator("#text").press("Enter")
        fields = {"q": "one two", "source": direction[0], "target": direction[1], "scores": True}
        direct = servers[0].post("/translate", json=fields).json()
        assert reply.value.json()["scores"][0] == pytest.approx(direct["scores"][0])
        expect(playground.locator("#translation")).to_have_text(direct["translatedText"])
        expect(playground.locator("#attention")).to_have_attribute("aria-busy", "false")
    expect(target).to_be_hidden()
    playground.get_by_label("Model", exact=True).select_option("single/1")
    expect(source).to_be_hidden()


def test_a_file_is_translated_and_saved_and_a_bad_one_is_explained(playground, servers):
    playground.get_by_label("From", exact=True).select_option("de")
    choose_file(playground, "<u>fünf.srt", SUBTITLES)
    with playground.expect_download() as saved:
        playground.get_by_role("link", name="Download <u>fünf.en.srt").click()
    direct = servers[0].post("/translate_file", data={"source": "de"}, files={"file": ("a.srt", SUBTITLES)}).json()
    assert saved.value.path().read_bytes() == servers[0].get(direct["translatedFileUrl"]).content != SUBTITLES
    assert saved.value.suggested_filename.endswith(".en.srt")
    expect(playground.locator("#warnings p")).to_have_count(len(direct["warnings"]))

    choose_file(playground, "<u>a.json", b"{" + b" " * 100_000)
    expect(playground.locator("#warnings")).to_contain_text("<u>a.json, line 1")
    expect(playground.locator("#download")).to_be_hidden()
    assert playground.locator("u").count() == 0
    playground.faults[:] = [fault for fault in playground.faults if "status of 400" not in fault]


def test_a_dropped_file_past_the_limit_is_refused_by_the_page_and_by_the_dashboard(playground, servers):
    drop = """(form, size) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(size)], "large.docx"));
        form.dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    playground.locator("#question").evaluate(drop, MAX_FILE_BYTES + 1)
    expect(playground.locator("#warnings")).to_have_text("large.docx is over the limit of 10,000,000 bytes.")
    assert servers[1].post("/playground/file", content=bytes(MAX_FILE_BYTES + 1)).status_code == 413
