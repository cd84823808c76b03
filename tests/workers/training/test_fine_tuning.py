"""Public parents, and several directions, on plain ranks."""

import pytest
import torch
from sacrebleu import corpus_bleu
from safetensors.torch import load_file

import workers
from jobs.files.job_files import load_job
from orchestrator.spec.job import job_from
from tests.public_models import ENGLISH, GERMAN, tiny_model
from tests.toy import toy_job, toy_pairs, write_tsv
from tests.training import plan_of, train_on_rank, weights
from workers.base.errors import BadInput

pytestmark = pytest.mark.slow


def finetune(folder, parent, *keys, pairs=None):
    pairs = pairs or [(f"{source} ñ", f"Œ {target}") for source, target in zip(ENGLISH, GERMAN, strict=True)]
    files = (
        f"data.train={write_tsv(folder / 'own.tsv', pairs[4:])}",
        f"data.dev={write_tsv(folder / 'dev.tsv', pairs[:4])}",
    )
    quick = "decode.beam=1", "decode.extra_length=0", "train.precision=fp32", "train.best_metric=dev_perplexity"
    general = f"data.general={write_tsv(folder / 'general.tsv', [('Good day', 'Guten Tag')])}"
    return load_job(
        "finetune", [f"train.init_from={parent}", "data.source=en", "data.target=de", *files, general, *quick, *keys]
    )


@pytest.mark.parametrize("family", ["marian", "m2m_100", "t5-1.1"])
def test_a_public_model_learns_new_characters_alike_in_every_layout(ranks, tmp_path, family):
    tiny_model(family, tmp_path / "parent")
    keys = (
        "train.epochs=2",
        "train.batch_tokens=600",
        "model.dropout=0",
        "train.deliver=last",
        "train.adam_epsilon=1e-4",
    )
    plans = [
        plan_of(finetune(tmp_path, tmp_path / "parent", *keys, f"train.zero_stage={stage}"), tmp_path, str(stage))
        for stage in (0, 3)
    ]
    (delivery, recorder), _ = (ranks(count).run(train_on_rank, plan) for count, plan in enumerate(plans, 1))
    torch.testing.assert_close(weights(plans[0]), weights(plans[1]), atol=1e-4, rtol=0)
    assert recorder.points[delivery.position.step]["epoch"] == 2 and len(recorder.validations) > 3
    parent, child = (
        workers.load(each, source="en", target="de") for each in (tmp_path / "parent", plans[0].model_folder.cached())
    )
    assert child.cue == parent.cue and str(child.directions) == "en to de"
    assert child.tokenizer.decode(child.target_ids("Œ")) == "Œ" and parent.tokenizer.unknown_id in parent.target_ids(
        "Œ"
    )
    for name, model in (("parent_general", parent), ("general", child)):
        surprise = -model.score("Good day", "Guten Tag")[0] / len(model.target_ids("Guten Tag"))
        assert delivery.metrics[f"{name}_perplexity"] == pytest.approx(torch.tensor(surprise).exp().item(), rel=1e-3)
    assert delivery.metrics["dev_perplexity"] < delivery.metrics["parent_dev_perplexity"]


def test_a_model_that_got_worse_gives_way_to_its_parent(ranks, tmp_path):
    tiny_model("t5", tmp_path / "parent")
    plan = plan_of(
        finetune(tmp_path, tmp_path / "parent", "train.learning_rate=30", "train.warmup=1", "train.batch_tokens=600"),
        tmp_path,
    )
    delivery, recorder = ranks(1).run(train_on_rank, plan)
    assert (
        delivery.metrics["dev_perplexity"]
        == delivery.metrics["parent_dev_perplexity"]
        < delivery.metrics["last_dev_perplexity"]
    )
    assert any("the parent's weights" in notice for notice in recorder.notices)
    parent, child = (workers.load(each, target="de") for each in (tmp_path / "parent", plan.model_folder.cached()))
    assert child.score(ENGLISH, GERMAN) == parent.score(ENGLISH, GERMAN)


def test_a_frozen_encoder_stays_through_a_resume(ranks, tmp_path):
    tiny_model("t5", tmp_path / "parent")
    for epochs in (1, 2):
        keys = (
            "train.freeze=encoder",
            f"train.epochs={epochs}",
            "train.deliver=last",
            "train.zero_stage=2",
            "train.patience=null",
        )
        plan = plan_of(
            finetune(tmp_path, tmp_path / "parent", *keys, pairs=list(zip(ENGLISH, GERMAN, strict=True))), tmp_path
        )
        ranks(2).run(train_on_rank, plan)
    before = load_file(plan.parent_folder.cached() / "weights.safetensors")
    kept = {name for name, weight in weights(plan).items() if torch.equal(weight, before[name])}
    assert kept == {name for name in before if name.startswith(("encoder", "source_positions"))}


def test_a_direction_that_the_parent_lacks_may_need_a_new_letter_in_its_cue(ranks, tmp_path):
    tiny_model("t5", tmp_path / "parent")
    job = finetune(
        tmp_path, tmp_path / "parent", "data.target=nb", "train.steps=1", pairs=[(s, f"å {s}") for s in ENGLISH]
    )
    plan = plan_of(job, tmp_path)
    ranks(1).run(train_on_rank, plan)
    child = workers.load(plan.model_folder.cached())
    assert "Bokmål" in child.tokenizer.decode(child.cue.source)


def test_the_preset_asks_for_what_it_cannot_know(tmp_path):
    tiny_model("t5", tmp_path / "parent")
    with pytest.raises(BadInput, match=r"train\.init_from is missing"):
        load_job("finetune", ["data.name=multi30k", "data.source=en", "data.target=de"])
    given = ["data.name=multi30k", f"train.init_from={tmp_path / 'parent'}"]
    with pytest.raises(BadInput, match=r"en to de/fr\. Set data\.target, or"):
        load_job("finetune", given)
    assert load_job("finetune", [*given, "data.target=fr"]).languages == "en to fr"


def test_one_model_learns_to_write_the_language_that_it_is_asked_for(ranks, tmp_path):
    raw = toy_job(tmp_path, steps=250, batch_tokens=300, label_smoothing=0.0, schedule="linear", learning_rate=0.01)
    raw["model"] = raw["model"] | {"dropout": 0.0, "norm": "pre"}
    for split, count in (("train", 400), ("dev", 30)):
        capitals = write_tsv(
            tmp_path / f"{split}-fr.tsv", [(source, source.upper()) for source, _ in toy_pairs(count, 5)]
        )
        raw["data"][split] = [{"files": raw["data"][split]}, {"files": capitals, "source": "en", "target": "fr"}]
    raw["data"] |= {"directions": ["en-de", "en-fr", "de-en"], "vocab_size": 380}
    plan = plan_of(job_from(raw), tmp_path)
    delivery, _ = ranks(1).run(train_on_rank, plan)
    model, scores = workers.load(plan.model_folder.cached()), []
    for direction in plan.directions.fitting():
        own = [each for each in delivery.dev_sentences if each.direction == str(direction)]
        outputs = [each.text for each in model.towards(*direction).search([each.source for each in own], model.decode)]
        assert set(" ".join(outputs).split()) <= set(" ".join(each.reference for each in own).split())
        scores.append(corpus_bleu(outputs, [[each.reference for each in own]]).score)
        assert delivery.metrics[f"dev_bleu_{direction}"] == pytest.approx(scores[-1])
    assert delivery.metrics["dev_bleu"] == pytest.approx(sum(scores) / 3)
