"""A real job, watched in Chromium from its submission to a translation in the playground."""

import re
import shlex

import httpx
import pytest
from playwright.sync_api import expect

import orchestrator
from orchestrator.tracking.records import Records
from tests.command import transduce, transduce_json, write_yaml
from tests.toy import toy_job
from tests.trees import parsing_job

POINTS = "document.querySelector('#chart-loss > div')?.data?.[0].x.length"


@pytest.fixture
def urls(tutorial):
    return transduce_json("status")["urls"]


def run_command_in(page, pattern):
    """As a person would who copied it."""
    program, *arguments = shlex.split(page.locator("code", has_text=re.compile(pattern)).first.inner_text())
    assert program == "transduce"
    transduce(*arguments)


def test_a_fine_tuning_from_python_is_followed_from_submission_to_the_playground(quickstart, urls, page, tmp_path):
    page.goto(dashboard := urls["dashboard"])
    expect(page.locator("#nodes")).to_contain_text(re.compile("1 alive.*head.*Memory.*CPUs held by jobs", re.DOTALL))
    expect(page.locator("#endpoint .badge")).to_have_text("healthy")
    job = toy_job(
        tmp_path, init_from="synthetic-en-de", learning_rate=0.002, steps=None, minutes=0.3, validate_every=40
    )
    del job["model"], job["data"]["vocab_size"]
    submitted = orchestrator.submit(job | {"name": "<u>numbers</u>"})
    job_id = submitted.job_id

    # Nothing is reloaded: each page must follow by itself.
    row = page.locator(f"#job-{job_id}")
    expect(row.locator(".badge")).to_have_text("running")
    row.get_by_role("link", name="<u>numbers</u>").click()
    assert page.get_by_role("link", name="In Ray").get_attribute("href").endswith(f"/#/jobs/{job_id}-1")
    expect(page.locator("#progress")).to_contain_text(f"transduce jobs stop {job_id}")
    expect(page.locator("#progress")).to_contain_text(re.compile(r"about \d+ s left"), timeout=240_000)
    assert httpx.post(f"{urls['endpoint']}/translate", json={"q": "The dog sleeps."}, timeout=60).is_success
    drawn = page.wait_for_function(f"() => {POINTS}").json_value()
    page.wait_for_function(f"() => {POINTS} > {drawn}")
    expect(page.locator("#samples tbody tr")).to_have_count(8)
    expect(page.locator("h1 .badge")).to_have_text("succeeded", timeout=240_000)
    expect(page.locator("#curves .js-plotly-plot")).to_have_count(5)
    finished = submitted.wait(timeout=60)
    assert finished["metrics"]["dev_perplexity"] < finished["metrics"]["parent_dev_perplexity"]
    child, parent = (Records().get(run_id).state for run_id in (job_id, quickstart["run_id"]))
    assert (child.parent_model, child.tokenizer_sha256) == ("synthetic-en-de/1", parent.tokenizer_sha256)
    expect(page.locator("#figures dd").first).to_have_text(f"{finished['metrics']['dev_bleu']:.2f}")

    expect(page.locator("#scores th")).to_have_text(["Dev before", "Dev", "General before", "General"])
    page.get_by_role("link", name="Corpus").click()
    expect(page.locator(".stat").first).to_have_text("Pairs read400")
    page.get_by_role("link", name="Log", exact=True).click()
    expect(page.locator("#log")).to_contain_text("Started training worker group")
    page.get_by_role("link", name="Configuration").click()
    expect(page.locator("#configuration")).to_contain_text("d_model96")

    run_command_in(page, "^transduce serve")
    page.get_by_role("link", name="Models").click()
    page.locator("#unnamed").get_by_role("link", name="<u>numbers</u>").click()
    transduce("promote", job_id, "--name", "journey")
    page.locator("#heading").get_by_role("link", name="journey/1").click()
    expect(page.locator("tbody")).to_contain_text(re.compile("serving.*<u>numbers</u>", re.DOTALL))
    page.get_by_role("link", name="Overview").click()
    page.locator("#endpoint li", has_text=job_id).get_by_role("link", name="Try it").click()

    page.locator("#text").fill("three one two")
    page.keyboard.press("Enter")
    question = {"q": "three one two", "alternatives": 3}
    served = httpx.post(f"{urls['endpoint']}/translate", json=question, timeout=60).json()
    assert served["translatedText"]
    expect(page.locator("#translation")).to_have_text(served["translatedText"])
    expect(page.locator("#latency")).to_have_text(re.compile(rf"{job_id}/model · [\d,]+ ms"))
    expect(page.locator("#alternatives span")).to_have_text(served["alternatives"])
    expect(page.locator(".heatMap svg")).to_be_visible(timeout=240_000)
    assert (
        re.sub("[·␣]", "", "".join(page.locator(".heatMap text[data-key]").all_text_contents())) == "threeonetwo⟨end⟩"
    )
    page.get_by_label("Beam size").fill("1")
    page.keyboard.press("Enter")
    expect(page.locator("#alternatives li")).to_have_count(0)
    expect(page.locator("#attention")).to_have_attribute("aria-busy", "false")

    # Only what is served can be asked for, so no request has the dashboard load a folder.
    refusal = page.request.post(f"{dashboard}/playground/attention", data={"model": finished["model"], "text": "one"})
    assert refusal.status == 400 and "not being served" in refusal.text()
    expect(page.locator("#problems")).to_have_text("")


def test_a_sweep_of_parsers_ends_in_a_tree_drawn_in_the_playground(urls, page, tmp_path):
    variants = {"baseline": {"train.steps": 1}, "trained": {}}
    sweep = {"job": parsing_job(tmp_path), "variants": variants, "promote": "trees", "serve": True}
    report = transduce_json("sweep", write_yaml(tmp_path / "sweep.yaml", sweep))
    baseline, trained = report["rows"]
    assert (report["winner"], report["registered"]) == ("trained", "trees/1")
    assert trained["f1"] > 90 > baseline["f1"] and trained["test_set_p_value"] < 0.01
    assert transduce_json("jobs", "status", report["winner_run_id"])["metrics"]["dev_f1"] == trained["f1"]
    refusal = transduce("promote", baseline["trials"][0]["run_id"], "--name", "trees", expect=2)
    assert "trees/1 is better than this model" in refusal.stderr and "pytorch): F1" in refusal.stderr

    page.goto(f"{urls['dashboard']}/sweeps/{report['sweep_id']}")
    expect(page.locator("#table tbody tr").last).to_contain_text(f"{trained['f1']:.2f}")
    page.get_by_role("link", name="Compare trained with the baseline").click()
    expect(page.locator("#summary")).to_contain_text(f"F1 of B{trained['f1']:.2f}")
    page.goto(f"{urls['dashboard']}/runs/{report['winner_run_id']}")
    expect(page.locator("#figures .stat").first).to_have_text(f"Dev F1{trained['f1']:.2f}")
    page.get_by_role("link", name="Corpus").click()
    expect(page.locator(".stat").first).to_have_text("Pairs read400")
    page.goto(f"{urls['dashboard']}/models?name=trees")
    expect(page.locator("tbody")).to_contain_text(f"{trained['f1']:.2f}")

    page.goto(f"{urls['dashboard']}/playground")
    expect(page.get_by_label("Into")).to_be_hidden()
    page.get_by_label("Model").select_option("trees/1")
    page.locator("#text").fill(text := "the <b>dog sees the cat.")
    page.keyboard.press("Enter")
    expect(page.locator(".tree .word")).to_have_text(["the", "<b>dog", "sees", "the", "cat", "."])
    served = httpx.post(f"{urls['endpoint']}/parse", json={"q": text, "format": "json"}, timeout=60).json()["tree"]
    expect(page.locator("#translation")).to_have_text(served["brackets"])
    expect(page.locator(".tree .phrase")).to_have_count(1 + len(served["phrases"]))
    assert transduce("parse", "trees", stdin=text).stdout.strip() == served["brackets"]
