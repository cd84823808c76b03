"""The gate, with real models and real MLflow, and no Ray."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest
import sacrebleu
import torch

import workers
from model import Transformer
from model.kernels.packing import Packed
from model.loss import Objective
from orchestrator.cluster.job_status import describe
from orchestrator.promotion.champions import promote, promote_delivered, serving_engine
from orchestrator.promotion.gate import Gate
from orchestrator.serving.deploy.served_record import ServedSet, remember
from orchestrator.serving.settings import EndpointSettings, Member
from orchestrator.spec.job import job_from
from orchestrator.tracking import turns
from orchestrator.tracking.logged_models import log_model
from orchestrator.tracking.model_folders import locate_model
from orchestrator.tracking.records import Records
from orchestrator.tracking.registry import Registry
from orchestrator.tracking.run_state import RunState
from tests.command import transduce, transduce_json
from tests.homes import use_home_with_mlflow
from tests.toy import model_of_directions, toy_job, toy_pairs, untrained_model, write_tsv
from tests.trees import untrained_parser
from workers.base.directions import Direction, Directions, Example
from workers.base.errors import BadInput
from workers.base.home import transduce_home
from workers.dataset.preparation import prepare
from workers.metrics.scores import Measured
from workers.models.networks import save_model

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:text [0-9]+")]

CORPUS = toy_pairs(400)
UNSEEN = [pair for pair in dict.fromkeys(toy_pairs(400, seed=1)) if pair not in CORPUS]
DEV, OTHER_DEV = UNSEEN[:60], UNSEEN[60:120]


@dataclass
class Models:
    poor: Path
    fair: Path
    good: Path


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        use_home_with_mlflow(patch, tmp_path_factory.mktemp("home"))
        yield Records()


@pytest.fixture(scope="module")
def models(records, tmp_path_factory):
    """Three stages of one training on `CORPUS`."""
    folder = tmp_path_factory.mktemp("models")
    raw = toy_job(folder)
    job = job_from(raw | {"model": raw["model"] | {"norm": "pre", "dropout": 0.0}})
    data = prepare(job.data, transduce_home() / "prepared")
    tokenizer, stages = data.tokenizer, {1: "poor", 40: "fair", 200: "good"}
    torch.manual_seed(0)
    network = Transformer(job.network_config(tokenizer.size))
    objective, optimizer = Objective(network, tokenizer.start_id, 0.1), torch.optim.Adam(network.parameters())
    for step in range(1, 201):
        optimizer.param_groups[0]["lr"] = 0.02 * min(step / 20, 1 - step / 201)
        sides = zip(*CORPUS[step % 10 :: 10], strict=True)
        objective(
            *(Packed.of([*map(tokenizer.encode_sentence, side)], torch.device("cpu")) for side in sides)
        ).backward()
        optimizer.step()
        optimizer.zero_grad()
        if step in stages:
            origin = {"data_hash": data.fingerprint}
            save_model(folder / stages[step], network, tokenizer, job.decode, Directions.of("en", "de"), origin)
    return Models(**{stage: folder / stage for stage in stages.values()})


def deliver(records, run_id, folder, dev=DEV):
    """Every stored translation is perfect, so a gate that went by them would pass any model."""
    log_model(records, run_id, folder, [Measured(source, target, target, [], -1, 2) for source, target in dev])
    records.update(run_id, RunState(languages="en to de", result={"dev_bleu": 100}))
    records.close(run_id, "succeeded")
    return run_id


def run_of(records, folder, dev=DEV):
    return deliver(records, records.create("run", "train", {}), folder, dev)


def with_origin(folder, copy, origin):
    description = shutil.copytree(folder, copy) / "model.json"
    description.write_text(json.dumps(json.loads(description.read_bytes()) | {"origin": origin}))
    return copy


def challenge(records, model, name, **options):
    return promote(records, locate_model(str(model)), name, **options)


def served_bleu(folder, pairs):
    outputs = workers.load(folder, engine="auto").translate([source for source, _ in pairs])
    return sacrebleu.corpus_bleu(outputs, [[target for _, target in pairs]]).score


def test_a_worse_model_is_refused_on_any_dev_set_unless_forced_and_rollback_walks_back(records, models):
    registry = Registry(records)
    fair, good, poor = (
        run_of(records, models.fair),
        run_of(records, models.good),
        run_of(records, models.poor, OTHER_DEV),
    )
    assert [challenge(records, run, "guarded").version for run in (fair, fair, good)] == ["1", "1", "2"]
    refused = challenge(records, poor, "guarded")
    assert (refused.version, refused.champion, registry.pin("guarded")) == (None, "2", "guarded/2")
    for comparison, pairs in zip(refused.verdict.comparisons, (OTHER_DEV, DEV), strict=True):
        bleu = comparison.scores[0]
        assert (comparison.engine, comparison.finding) == ("native-int8", "worse")
        assert (bleu.champion, bleu.candidate) == pytest.approx(
            [served_bleu(m, pairs) for m in (models.good, models.poor)]
        )
    assert challenge(records, "guarded/1", "guarded", engine="pytorch").verdict.comparisons[0].engine == "pytorch"
    assert challenge(records, poor, "guarded", force=True).version == "3"
    assert [registry.roll_back("guarded") for _ in range(2)] == ["2", "1"]
    with pytest.raises(BadInput, match="no earlier champion"):
        registry.roll_back("guarded")


def test_a_model_that_wins_on_its_own_sentences_passes_with_a_warning_of_what_it_forgot(records, models):
    sources = [source for source, _ in OTHER_DEV]
    domain = list(zip(sources, workers.load(models.fair).translate(sources), strict=True))
    challenge(records, run_of(records, models.good), "tuned")
    done = challenge(records, run_of(records, models.fair, domain), "tuned")
    assert (done.champion, [each.finding for each in done.verdict.comparisons]) == ("2", ["passed", "worse"])
    assert "clearly worse on tuned/1's dev set" in done.verdict.warnings[0]


def test_a_model_that_has_forgotten_and_gained_nothing_is_refused(records, models):
    beyond_both = [(source, "ж ж ж ж") for source, _ in OTHER_DEV]
    challenge(records, run_of(records, models.good), "overcooked")
    done = challenge(records, run_of(records, models.fair, beyond_both), "overcooked")
    assert (done.champion, [each.finding for each in done.verdict.comparisons]) == ("1", ["passed", "worse"])
    assert "not clearly better on its dev set" in done.verdict.refusal


def test_a_model_whose_run_was_deleted_to_free_space_can_still_be_promoted(records, models):
    run = run_of(records, models.good)
    challenge(records, run, "freed")
    challenge(records, run_of(records, models.fair), "freed", force=True)
    records.client.delete_run(run)
    assert [challenge(records, "freed/1", name).champion for name in ("freed", "freed-anew")] == ["1", "1"]


@pytest.mark.parametrize(
    ("settings", "engine"),
    [({"engine": "ctranslate2"}, "ctranslate2"), ({"gpus_per_replica": 1}, "pytorch"), ({}, "auto")],
)
def test_the_engine_is_that_of_the_endpoint_to_be_restored_also_inside_a_job(tmp_path, monkeypatch, settings, engine):
    monkeypatch.setenv("TRANSDUCE_HOME", str(tmp_path))
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:6379")  # as Ray gives it to a job
    (tmp_path / "stack").mkdir()
    remember(ServedSet(members=[Member(reference="en-de")], settings=EndpointSettings(**settings)))
    assert serving_engine(None) == engine


def test_a_sweep_for_another_pair_than_its_names_is_refused_before_it_trains(records, models, tmp_path):
    challenge(records, run_of(records, models.good), "german")
    raw = toy_job(tmp_path)
    sweep = {"job": raw | {"data": raw["data"] | {"target": "fr"}}, "variants": {"a": {"train.steps": 2}}}
    (tmp_path / "sweep.yaml").write_text(json.dumps(sweep | {"promote": "german"}))
    assert "german translates en to de" in transduce("sweep", tmp_path / "sweep.yaml", expect=2).stderr


def test_sentences_too_few_or_trained_on_decide_nothing(records, models, tmp_path):
    challenge(records, run_of(records, models.poor, DEV[:3]), "tiny")
    assert "cannot show" in challenge(records, run_of(records, models.good, DEV[:3] * 20), "tiny").verdict.refusal
    known = challenge(records, run_of(records, models.good, CORPUS[:50] + DEV), "tiny").verdict
    assert (known.refusal, known.comparisons[0].sentences, known.comparisons[0].left_out) == (None, len(DEV), 50)
    # With nothing new, sentences that both know count, and those that only one knows still do not.
    stranger = with_origin(models.poor, tmp_path / "model", {})
    for name, champion, refused in (("both", models.poor, False), ("one", stranger, True)):
        challenge(records, run_of(records, champion, []), name)
        assert bool(challenge(records, run_of(records, models.good, CORPUS[:50]), name).verdict.refusal) == refused
    child = with_origin(models.fair, tmp_path / "child", {"parent": "both/1"})
    assert (
        challenge(records, child, "one", data=[Example(*pair, Direction("en", "de")) for pair in CORPUS[:50]])
        .verdict.comparisons[0]
        .sentences
        == 0
    )
    # The champion's dev set speaks where the candidate's cannot.
    challenge(records, run_of(records, models.fair), "small")
    assert challenge(records, run_of(records, models.poor, DEV[:1]), "small").champion == "1"
    assert challenge(records, run_of(records, models.good, DEV[:1]), "small").champion == "2"


def test_a_colleagues_folder_is_judged_kept_and_rolled_back_to(records, models, tmp_path):
    theirs = shutil.copytree(models.fair, tmp_path / "theirs")
    (theirs / "notes.txt").write_text("private")
    assert [challenge(records, theirs, "shared").version for _ in range(2)] == ["1", "1"]
    shutil.rmtree(theirs)
    refusal = challenge(records, models.good, "shared").verdict.refusal
    assert "Neither this model nor shared/1 has a dev set" in refusal
    test_set = write_tsv(tmp_path / "test.tsv", DEV)
    done = transduce_json("promote", models.good, test_set, "--name", "shared")
    assert (done["version"], done["promoted"], done["comparisons"][0]["sentences"]) == ("2", True, len(DEV))
    jobs = len(records.jobs())
    assert challenge(records, models.poor, "shared").verdict.comparisons[0].data == "shared/2's dev set"
    assert len(records.jobs()) == jobs
    assert Registry(records).roll_back("shared") == "1"
    restored = locate_model("shared")
    assert restored.description == locate_model(str(models.fair)).description
    assert not (restored.folder / "notes.txt").exists()


def test_a_job_registers_a_worse_model_but_leaves_the_alias_also_when_it_is_resumed(records, models):
    challenge(records, run_of(records, models.fair), "jobs")
    job = records.create("job", "train", {}, RunState(force=True))
    found = []
    for folder in (models.poor, models.good, models.fair):
        deliver(records, job, folder)
        assert describe(records.get(job))["registered"] is None
        promote_delivered(records, job, "jobs")
        status = describe(records.get(job))
        found.append((status["registered"], status["promotion"]["promoted"], Registry(records).pin("jobs")))
    assert found == [("jobs/2", True, "jobs/2"), ("jobs/3", True, "jobs/3"), ("jobs/4", False, "jobs/3")]
    assert "transduce promote jobs/4 --name jobs --force" in status["notices"][-1]
    weights = locate_model(str(models.poor)).description.weights_sha256
    assert locate_model("jobs/2").description.weights_sha256 == weights
    assert records.client.get_model_version("jobs", "2").tags == {"transduce.weights_sha256": weights}
    challenge(records, "jobs/2", "jobs", force=True)
    assert describe(records.get(job))["registered"] == "jobs/4"


def test_another_task_a_damaged_champion_and_a_run_without_a_model_are_refused(records, models, tmp_path):
    challenge(records, run_of(records, untrained_model(tmp_path / "model")), "other")
    parser = untrained_parser(tmp_path / "parser")
    assert "en to de, and this model en to tree" in challenge(records, parser, "other").verdict.refusal
    (locate_model("other").folder / "weights.safetensors").write_bytes(b"")
    assert "other/1 cannot be compared with" in challenge(records, models.good, "other").verdict.refusal
    with pytest.raises(BadInput, match="delivered no model"):
        challenge(records, records.create("unfinished", "train", {}), "other")


def test_a_champion_that_changes_during_the_comparison_is_met_too(records, models, monkeypatch):
    poor, fair, good = (run_of(records, folder) for folder in (models.poor, models.fair, models.good))
    registry, judge = Registry(records), Gate.verdict
    registry.promote(poor, "raced")

    def overtaken(gate, name, version):
        if version == "1":
            registry.promote(good, name)
        return judge(gate, name, version)

    monkeypatch.setattr(Gate, "verdict", overtaken)
    assert "raced/2 is better" in challenge(records, fair, "raced").verdict.refusal
    assert registry.pin("raced") == "raced/2"


def test_moves_made_at_once_lose_none_and_outlast_a_mover_that_died(records, monkeypatch):
    registry = Registry(records)
    runs = [records.create("run", "train", {}, RunState(model_artifact="model")) for _ in range(9)]
    for run_id in runs[:4]:
        registry.promote(run_id, "busy")
    with ThreadPoolExecutor(8) as pool:
        moves = [pool.submit(registry.promote, run_id, "busy") for run_id in runs[4:]]
        moves += [pool.submit(registry.roll_back, "busy") for _ in range(3)]
    assert sorted(move.result() for move in moves[:5]) == ["5", "6", "7", "8", "9"]
    assert len({registry.champion_number("busy"), *(registry.roll_back("busy") for _ in range(4))}) == 5

    monkeypatch.setattr(turns, "ABANDONED_SECONDS", 0.1)
    records.client.set_registered_model_tag("busy", f"{turns.TURN_TAG}dead", "")
    assert registry.register(runs[0], "busy") == "1"
    monkeypatch.undo()
    assert registry.roll_back("busy") == "1"
    assert records.client.get_registered_model("busy").tags == {"transduce.past_champions": "[]"}


def test_a_name_keeps_its_directions_unless_it_is_called_after_one(records, models, tmp_path):
    many = model_of_directions(tmp_path / "many", "en-de", "en-fr")
    for name in ("general", "EN-deu"):
        assert challenge(records, many, name).version == "1"
    better = run_of(records, models.good)
    assert (
        "general translates en to de, en to fr, and this model en to de"
        in challenge(records, better, "general").verdict.refusal
    )
    assert challenge(records, better, "EN-deu").champion == "2"


def test_a_model_of_several_directions_must_pass_in_each(records, tmp_path):
    first, second = (model_of_directions(tmp_path / str(seed), "en-de", "de-en", seed=seed) for seed in (0, 1))
    challenge(records, first, "either-way")
    forth = [Example(*pair, Direction("en-US", "de-DE")) for pair in DEV]
    back = [Example(target, source, Direction("de", "en")) for source, target in DEV[:20]]
    challenge(records, first, "partly")
    assert (
        "no sentences to compare them in 'de-en'"
        in challenge(records, second, "partly", data=forth).verdict.warnings[-1]
    )
    challenge(records, first, "en-deu")
    assert "does not stand for" in challenge(records, second, "en-deu", data=back).verdict.refusal
    found = challenge(records, second, "either-way", data=forth + back).verdict.comparisons
    assert [(each.data, each.sentences) for each in found] == [
        ("the given data for en-de", 60),
        ("the given data for de-en", 20),
    ]


def test_a_logged_model_takes_each_rows_direction(records, tmp_path):
    import mlflow.pyfunc
    import pandas

    folder = model_of_directions(tmp_path / "many", "en-de", "en-fr")
    logged = mlflow.pyfunc.load_model(f"{records.get(run_of(records, folder)).artifact_uri}/model")
    table = pandas.DataFrame({"text": ["one two", "three", "one two"], "target": ["fr", "de", "de"]})
    assert logged.predict(table) == [
        workers.load(folder, target=row.target).translate(row.text) for row in table.itertuples()
    ]
