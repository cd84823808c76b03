"""Each page over a real MLflow store, against answers worked out apart from it."""

import hashlib
from dataclasses import asdict, replace
from statistics import mean

import pytest
import sacrebleu

from dashboards.web.pages import overview
from dashboards.web.pages import sweep_page as sweep
from orchestrator.base.validation import overridden
from orchestrator.tracking.run_state import RunState
from tests.dashboards.reading import chart, client_of, commands, every_page, part, rows, text, visit
from tests.dashboards.store import MARKUP, PAIRS, bleu_of, dev_set, finished_run

pytestmark = pytest.mark.slow


def snapshot(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*") if path.is_file()}


def test_every_page_keeps_users_text_as_text_and_changes_nothing(store, client):
    before = snapshot(store.home)
    for path in every_page(store):
        page = visit(client, path)
        assert page.find(".//u") is None and page.find(".//*[@onerror]") is None, path
        assert MARKUP in text(page) or path == "/playground", path
        assert "MLflow" not in text(part(page, "problems")), path
    assert snapshot(store.home) == before


def test_with_nothing_run_the_pages_say_how_to_start_and_create_nothing(empty_home):
    client = client_of()
    assert commands(visit(client, "/")) == ["transduce up", "transduce quickstart", "transduce train cpu-quick"]
    assert "No model to compare yet" in text(visit(client, "/compare"))
    assert "No model is registered yet" in text(visit(client, "/models"))
    assert "No job has run yet" in text(visit(client, "/runs/abcdef", 404))
    assert not list(empty_home.rglob("*"))


def test_the_overview_lists_jobs_without_trials_and_finds_them(store, client):
    def listed(query):
        return [link.text for link in part(visit(client, f"/{query}"), "jobs").iterfind(".//tbody/tr/th/a")]

    assert listed("") == ["failed", "ablation", MARKUP, "weak", MARKUP]
    assert listed("?status=stopped") == ["ablation"]
    assert listed("?name=WEA") == ["weak"]
    assert listed("?name=%27%22%25") == [MARKUP, MARKUP]
    assert listed(f"?name=+{store.weak[:8].upper()}") == listed(f"?name={store.weak}") == ["weak"]
    assert listed(f"?name={store.weak}&status=failed") == []
    trial = store.records.children(store.sweep)[0]
    assert listed(f"?name={trial.run_id[:8]}") == [trial.name]
    assert listed("?name=w_ak") == listed("?name=%27+OR+%27") == []


def test_legends_and_tables_give_a_runs_id_with_its_name(store, client):
    page = visit(client, "/")
    assert chart(page, "loss")["series"][1]["label"] == f"weak {store.weak[:8]}"
    for listing in (part(page, "jobs"), visit(client, "/models")):
        assert f"weak {store.weak[:8]}" in text(listing)


def test_paging_reaches_each_job_once(store, client, monkeypatch):
    monkeypatch.setattr(overview, "PAGE_SIZE", 3)
    first = visit(client, "/")
    second = visit(client, part(first, "older").get("href"))
    found = [row.get("id") for page in (first, second) for row in part(page, "jobs").iterfind(".//tbody/tr")]
    assert found == [f"job-{run_id}" for run_id in (store.failed, store.sweep, store.strong, store.weak, store.batch)]


def test_a_run_shows_its_figures_curves_samples_and_restarts(store, client):
    page = visit(client, f"/runs/{store.strong[:8]}")
    assert f"Dev BLEU {bleu_of(dev_set(0.1)):.2f}" in text(part(page, "figures"))
    curves = {
        key: client.get(chart(page, key)["source"]).json()
        for key in ("loss", "learning_rate", "tokens_per_second", "dev_perplexity", "dev_bleu")
    }
    assert curves["loss"] == [[[10, 3.0], [40, 2.0]]]
    assert curves["dev_perplexity"] == [[[40, 4.0]]]
    assert chart(page, "loss")["marks"] == [{"step": 20, "label": "restart"}]
    assert "2 workers started again from step 20" in text(part(page, "restarts"))

    source, reference = PAIRS[0]
    assert rows(part(page, "samples"))[1] == [source, reference, reference]
    earlier = visit(client, part(page, "earlier").get("href"))
    assert rows(part(earlier, "samples"))[1] == [source, " ".join("null" for _ in source.split()), reference]


def test_a_run_shows_its_corpus_and_configuration(store, client):
    corpus = text(visit(client, f"/runs/{store.strong}/corpus"))
    assert f"Pairs read {len(PAIRS) + 1} Kept {len(PAIRS)}" in corpus
    assert "Pairs read 20 Kept 20" in corpus.partition("Corpus 2")[2]  # as the first release stored it
    assert "Pairs mended: 1,200 formatting removed" in corpus
    assert f"data.clean.drop_copies on 1 1 {MARKUP}" in corpus
    assert "d_model 512" in text(visit(client, f"/runs/{store.strong}/configuration"))


def test_a_batch_shows_its_counts_and_output_and_offers_no_model(store, client):
    page = visit(client, f"/runs/{store.batch}")
    assert "12,000" in text(part(page, "figures")) and f"/out/{MARKUP}" in text(part(page, "notices"))
    assert commands(page) == []
    assert "12,000 lines" in text(part(visit(client, "/"), f"job-{store.batch}"))


def test_a_failed_run_gives_its_cause_and_its_unknown_cluster_is_not_trusted(store, client):
    cause = part(visit(client, f"/runs/{store.failed}"), "cause")
    assert text(cause).startswith("The job ran out of memory")
    assert commands(cause) == [f"transduce jobs resume {store.failed}"]
    assert "has not submitted to" in text(part(visit(client, f"/runs/{store.failed}/log"), "problems"))
    assert "The log is on another cluster" in text(visit(client, f"/runs/{store.failed}/log.txt", 503))


def test_a_sweeps_table_has_means_over_seeds_and_sorts(store, client):
    means = {name: mean(bleu_of(dev_set(rate, seed)) for seed in (1, 2)) for name, rate in store.errors.items()}
    page = visit(client, f"/runs/{store.sweep}")
    assert [row[1].split()[0] for row in rows(part(page, "table"))] == [*(f"{m:.2f}" for m in means.values()), "–"]
    for point in chart(page, "differences")["series"]:
        assert point["value"] == pytest.approx(means[point["name"]] - means["base"])
        assert point["interval"][0] < point["value"] < point["interval"][1]
    costs = {point["name"]: (point["score"], point["flops"]) for point in chart(page, "cost")["series"]}
    assert costs == {name: (pytest.approx(bleu), 1e12) for name, bleu in means.items()}
    assert [series["colour"] for series in chart(page, "loss")["series"]] == [0, 1, 2, 0, 1, 2]
    assert len(rows(part(page, "trials"))) == 6

    for query, order in (("descending=1", [MARKUP, "base", "worse"]), ("", ["worse", "base", MARKUP])):
        table = rows(part(visit(client, f"/sweeps/{store.sweep}?sort=bleu&{query}"), "table"))
        assert [row[0].partition(" dropout")[0] for row in table] == [*order, "unrun"]


def test_a_sweep_says_which_seed_compare_opens_and_so_does_compare(store, client):
    link = next(link for link in part(visit(client, f"/sweeps/{store.sweep}"), "table").iterfind(".//td/a"))
    assert text(link) == "Compare seed 1"
    settings = part(visit(client, link.get("href")), "settings")
    assert text(settings).count("(seed 1)") == text(settings).count("One seed only") == 2


def test_a_sweep_with_more_trials_than_curves_still_draws_its_baseline(store, client, monkeypatch):
    monkeypatch.setattr(sweep, "MAX_RUNS", 2)
    series = chart(visit(client, f"/sweeps/{store.sweep}"), "loss")["series"]
    assert [each["label"] for each in series] == ["base", MARKUP]


def test_compare_agrees_with_sacrebleu_and_sorts_by_gain_or_loss(store, client):
    weak, strong = dev_set(0.4), dev_set(0.1)

    def score(sentence):
        return sacrebleu.sentence_bleu(sentence.output, [sentence.reference]).score

    gains = sorted(score(b) - score(a) for a, b in zip(weak, strong, strict=True) if a.output != b.output)
    for order, expected in (("gain", gains[::-1]), ("loss", gains)):
        page = visit(client, f"/compare?a=en-de/1&b=en-de@champion&order={order}")
        shown = [float(item.find("p").text.replace("−", "-")) for item in part(page, "sentences").iter("li")]
        assert shown == pytest.approx(expected[:25], abs=0.051)
    assert f"BLEU of A {bleu_of(weak):.2f} BLEU of B {bleu_of(strong):.2f}" in text(part(page, "summary"))
    assert text(part(page, "verdict")).startswith("B is better than A")
    groups = chart(page, "lengths")["series"]
    assert sum(group["sentences"] for group in groups) == len(weak)
    group = groups[1]
    members = [each for each in weak[1:] if group["shortest"] <= len(each.source.split()) <= group["longest"]]
    assert (group["sentences"], group["scores"][0]) == (len(members), pytest.approx(bleu_of(members)))


def test_compare_counts_every_sentence_once_and_shows_settings_and_curves(store, client, scratch):
    first = dev_set(0.4)
    second = [replace(each, output=each.output.replace("null", "nichts")) for each in first]
    second[1:4] = dev_set(0.0)[1:4]
    changes = {"model.dropout": 0.3, "train.adam_betas": [0.8, 0.9]}
    other = finished_run(scratch, "weak", second, changes, data_hash="other")
    page = visit(client, f"/compare?a={store.weak}&b={other}")
    identical = sum(a.output == b.output for a, b in zip(first, second, strict=True))
    better = sum("null" in each.output for each in first[1:4])
    counts = [int(text(each)) for each in part(page, "counts").iter("dd")]
    assert counts == [better, 0, len(first) - identical - better, identical] and counts[2] > 10
    assert rows(part(page, "settings")) == [
        ["model.dropout", "0.1", "0.3"],
        ["train.adam_betas", "[0.9, 0.98]", "[0.8, 0.9]"],
        ["Data hash", "h", "other"],
    ]
    loss = chart(page, "loss")
    assert [each["label"] for each in loss["series"]] == [f"A: weak {store.weak[:8]}", f"B: weak {other[:8]}"]
    assert client.get(loss["source"]).json() == [[[10, 3.0], [40, 2.0]]] * 2


def test_models_with_no_sentence_in_common_still_show_their_settings_and_curves(store, client, scratch):
    other = finished_run(scratch, "other", [replace(dev_set(0.1)[1], source="seven")], {"train.seed": 7})
    page = visit(client, f"/compare?a={store.weak}&b={other}")
    assert "scored on different sentences" in text(page)
    assert rows(part(page, "settings")) == [["train.seed", "1", "7"]] and len(chart(page, "dev_bleu")["series"]) == 2


@pytest.mark.parametrize("is_first_release", [False, True])
def test_a_model_is_compared_with_the_settings_it_had_before_its_run_was_resumed(client, scratch, is_first_release):
    run_id = finished_run(scratch, "twice", dev_set(0.4), {"train.steps": 10})
    config = scratch.config(run_id)
    if not is_first_release:
        scratch.save_json(run_id, "configs/model.json", config)
    scratch.save_json(run_id, "model/artifacts/model/model.json", {"origin": {"averaged_steps": [5, 10]}})
    scratch.save_config(run_id, overridden(config, {"train.steps": 40}))
    scratch.save_json(run_id, "dev/model-2.json", list(map(asdict, dev_set(0.1))))
    scratch.update(run_id, RunState(model_artifact="model-2"))
    page = visit(client, f"/compare?a={run_id}/model&b={run_id}")
    assert rows(part(page, "settings")) == [["train.steps", "10", "40"], ["Steps trained", "10", "40"]]
    assert ("first submitted with" in text(page)) == is_first_release
    assert {each["group"]: each["last_step"] for each in chart(page, "loss")["series"]} == {"A": 10, "B": 40}


def test_compare_says_why_it_cannot(store, client):
    assert "has delivered no model" in text(visit(client, f"/compare?a={store.weak}&b={store.failed}"))
    assert "neither a run id nor a name" in text(visit(client, "/compare?a=/etc&b=en-de"))
    assert "has no model called" in text(visit(client, f"/compare?a={store.weak}/model-7&b=en-de"))


def test_models_shows_versions_their_origin_and_commands(store, client):
    page = visit(client, "/models")
    by_hand, champion, earlier = rows(page)
    assert (by_hand[0], by_hand[2]) == ("3", "–")
    assert (champion[0], champion[2]) == ("2 champion", f"{bleu_of(dev_set(0.1)):.2f}")
    assert (earlier[0], earlier[1].split()[0]) == ("1", "weak")
    assert {"transduce promote en-de/1 --name en-de", "transduce rollback en-de"} <= set(commands(page))


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/runs/" + "0" * 32, 404),
        ("/runs/%3Cu%3E", 404),
        ("/nowhere", 404),
        ("/static/1/app.py", 404),
        ("/?page=nonsense", 400),
        ("/?status=%3Cu%3E", 400),
        ("/compare?page=0", 400),
        ("/curves/loss?run=x", 400),
        ("/curves/loss?" + "&".join(["run=" + "0" * 32] * 31), 400),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_so(client, path, status):
    page = visit(client, path, status)
    assert "Go to the overview" in text(page) and page.find(".//u") is None
