import json
import math
from dataclasses import replace

import pytest
from torch.testing import assert_close

import workers
from tests.toy import toy_pairs, write_tsv
from tests.training import kept_steps, train_on_rank, weights
from workers.base.errors import BadInput
from workers.tasks.evaluation import measure, summarize

pytestmark = pytest.mark.slow


def test_a_tiny_model_learns_and_its_folder_gives_the_reported_scores(ranks, plan):
    planned = plan(steps=300, dropout=0.0, schedule="linear", learning_rate=0.01, validate_every=150)
    delivery, recorder = ranks(2).run(train_on_rank, planned)
    translator = workers.load(planned.model_folder.path)
    again = summarize(measure(translator, toy_pairs(30, seed=1), translator.decode), "de").metrics("dev")
    assert again["dev_bleu"] > 70
    assert again == pytest.approx({key: delivery.metrics[key] for key in again}, rel=1e-5)
    assert list(recorder.validations) == [150, 300]


@pytest.mark.parametrize("stage", range(4))
def test_a_resumed_run_equals_an_unbroken_one_with_dropout_on(ranks, plan, stage):
    straight, broken = (plan(run, zero_stage=stage, steps=5) for run in ("straight", "broken"))
    _, whole = ranks(2).run(train_on_rank, straight)
    ranks(2).run(train_on_rank, plan("broken", zero_stage=stage, steps=2))
    _, rest = ranks(2).run(train_on_rank, broken)
    assert list(rest.points) == [3, 4, 5]
    assert [point["loss"] for point in rest.points.values()] == [whole.points[step]["loss"] for step in rest.points]
    assert_close(weights(broken), weights(straight), rtol=0, atol=0)


@pytest.mark.parametrize(("before", "after"), [((2, 2), (1, 0)), ((2, 3), (1, 1)), ((1, 0), (2, 3))])
def test_a_checkpoint_resumes_on_another_worker_count_and_stage(ranks, plan, before, after):
    exact = {"dropout": 0.0, "adam_epsilon": 1e-4}
    straight = plan("straight", steps=4, **exact)
    moved = plan("moved", zero_stage=after[1], micro_batch_tokens=60, steps=4, **exact)
    ranks(1).run(train_on_rank, straight)
    ranks(before[0]).run(train_on_rank, plan("moved", zero_stage=before[1], steps=2, **exact))
    ranks(after[0]).run(train_on_rank, moved)
    assert_close(weights(moved), weights(straight), rtol=0, atol=2e-5)


def test_subword_dropout_changes_the_run_alike_on_any_worker_count_and_across_a_resume(ranks, plan):
    exact = {"dropout": 0.0, "adam_epsilon": 1e-4}
    plain = plan("plain", **exact)
    straight, moved = (plan(name, subword_dropout=0.3, **exact) for name in ("straight", "moved"))
    for planned in (plain, straight, plan("moved", subword_dropout=0.3, steps=5, **exact)):
        ranks(1).run(train_on_rank, planned)
    ranks(2).run(train_on_rank, moved)
    assert_close(weights(moved), weights(straight), rtol=0, atol=2e-5)
    assert (weights(plain)["embedding.weight"] - weights(straight)["embedding.weight"]).abs().max() > 1e-3


def test_the_delivered_model_is_the_mean_of_the_last_checkpoints_with_one_shared_matrix(ranks, plan):
    planned = plan(zero_stage=3, steps=7, checkpoint_every=2, average_last=3)
    ranks(2).run(train_on_rank, planned)
    delivered, last = weights(planned), [weights(planned, step) for step in (4, 6, 7)]
    assert_close(delivered, {name: sum(each[name] for each in last) / 3 for name in delivered})
    assert kept_steps(planned) == [2, 4, 6, 7]
    assert [name for name, weight in delivered.items() if len(weight) == planned.model.vocab_size] == [
        "embedding.weight"
    ]


@pytest.mark.parametrize("stage", [2, 3])
def test_ranks_stay_in_step_with_one_sentence_batches_and_dev_set(ranks, plan, tmp_path, stage):
    dev = write_tsv(tmp_path / "one.tsv", [("one", "eins")])
    planned = plan(dev=dev, zero_stage=stage, steps=3, batch_tokens=1, checkpoint_every=1, validate_every=1)
    assert list(ranks(2).run(train_on_rank, planned)[1].validations) == [1, 2, 3]


def test_a_dev_pair_too_long_for_learned_positions_is_refused_at_once_on_all_ranks(ranks, plan, tmp_path):
    planned = plan(dev=write_tsv(tmp_path / "long.tsv", [*toy_pairs(9), ("one " * 60, "eins")]))
    planned = replace(planned, model=replace(planned.model, positions="learned", max_positions=32))
    with pytest.raises(BadInput, match=r"data\.dev: pair 10 "):
        ranks(2).run(train_on_rank, planned)
    assert not planned.run_folder.exists()


def test_resuming_with_another_seed_is_refused(ranks, plan):
    ranks(1).run(train_on_rank, plan(steps=2))
    with pytest.raises(BadInput, match=r"train\.seed changed from 1 to 2"):
        ranks(1).run(train_on_rank, plan(seed=2))


def test_a_time_limit_ends_the_run_and_its_schedule(ranks, plan):
    delivery, recorder = ranks(2).run(train_on_rank, plan(steps=None, minutes=0.03, schedule="linear", warmup=1))
    assert recorder.points[delivery.position.step]["progress"] == 1
    assert recorder.points[1]["learning_rate"] == 0.005 >= recorder.points[delivery.position.step]["learning_rate"]


def test_fine_tuning_starts_from_the_parent_and_scores_it_first(ranks, plan):
    parent = plan("parent", steps=40)
    trained, _ = ranks(1).run(train_on_rank, parent)
    child = replace(plan("child", steps=1, learning_rate=1e-9), parent_folder=parent.model_folder)
    tuned, recorder = ranks(2).run(train_on_rank, child)
    assert math.isclose(tuned.metrics["parent_dev_perplexity"], trained.metrics["dev_perplexity"], rel_tol=1e-5)
    assert list(recorder.validations) == [0, 1]
    assert_close(weights(child), weights(parent))
    assert json.loads((child.model_folder / "model.json").read_bytes())["origin"]["metrics"] == tuned.metrics
