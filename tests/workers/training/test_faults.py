"""Damage, full disks, losses that are not finite, and early stopping, on plain ranks."""

import math
import shutil
import subprocess
from dataclasses import replace

import pytest
import torch.distributed as dist
from safetensors.torch import load_file
from torch.testing import assert_close

from model.loss import Objective
from tests.needs import need_program
from tests.toy import toy_pairs, write_tsv
from tests.training import Recorder, checkpoint_folder, kept_steps, toy_plan, train_on_rank, weights
from workers.base.errors import BadInput, Diverged, Halted, Superseded, WorkFailed
from workers.base.locations import Location
from workers.tokenizers.subwords import Tokenizer
from workers.training.run_storage import claim

pytestmark = pytest.mark.slow

DAMAGE = {
    "truncated": lambda folder: (path := folder / "weights.safetensors").write_bytes(path.read_bytes()[:-9]),
    "flipped": lambda folder: (path := folder / "optimizer.safetensors").write_bytes(path.read_bytes()[:-1] + b"!"),
    "missing": lambda folder: (folder / "optimizer.safetensors").unlink(),
    "unsealed": lambda folder: (folder / "state.json").unlink(),
    "garbled": lambda folder: (folder / "state.json").write_text("[]"),
}


@pytest.fixture(scope="module")
def straight_and_short(ranks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undamaged")
    plans = toy_plan(folder, "straight", steps=5), toy_plan(folder, "short", steps=4, checkpoint_every=2)
    for planned in plans:
        ranks(2).run(train_on_rank, planned)
    return plans


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_is_passed_over_with_a_notice(ranks, straight_and_short, damage):
    straight, short = straight_and_short
    damaged = toy_plan(short.run_folder.cached().parent, damage, steps=5, checkpoint_every=2)
    shutil.copytree(short.run_folder.cached(), damaged.run_folder.path)
    DAMAGE[damage](checkpoint_folder(damaged, 4))
    _, recorder = ranks(2).run(train_on_rank, damaged)
    assert "step-000000004 is damaged" in recorder.notices[0]
    assert min(recorder.points) == 3
    assert_close(weights(damaged), weights(straight), rtol=0, atol=0)


def test_averaging_leaves_a_damaged_checkpoint_out_and_says_so(ranks, plan):
    planned = plan(steps=6, checkpoint_every=2, average_last=3)
    ranks(1).run(train_on_rank, planned)
    DAMAGE["missing"](checkpoint_folder(planned, 4))
    _, recorder = ranks(1).run(train_on_rank, planned)
    assert ["step-000000004 is damaged" in notice for notice in recorder.notices] == [False, True, False]
    first, last = weights(planned, 2), weights(planned, 6)
    assert_close(weights(planned), {name: (first[name] + last[name]) / 2 for name in last})


class HaltingAt(Recorder):
    def __init__(self, step):
        super().__init__()
        self.step = step

    def wants_halt(self):
        return self.step - 1 in self.points


def test_a_halt_between_checkpoints_does_not_change_the_average(ranks, plan):
    straight, halted = (plan(run, checkpoint_every=4, average_last=3) for run in ("straight", "halted"))
    ranks(1).run(train_on_rank, straight)
    with pytest.raises(Halted, match="step 10"):
        ranks(1).run(train_on_rank, halted, HaltingAt(10))
    ranks(1).run(train_on_rank, halted)
    assert_close(weights(halted), weights(straight), rtol=0, atol=0)


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run([need_program("mount"), "-t", "tmpfs", "-o", "size=3m", "none", folder]).returncode:
        pytest.skip("needs the right to mount a small disk")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_stops_all_ranks_in_plain_words_and_spoils_nothing(ranks, plan, small_disk):
    straight = plan("straight", zero_stage=2)
    ranks(2).run(train_on_rank, straight)
    cramped = replace(plan(zero_stage=2, checkpoint_every=4), run_folder=Location(str(small_disk / "run")))
    ranks(2).run(train_on_rank, replace(cramped, train=cramped.train.model_copy(update={"steps": 4})))
    filler = small_disk / "filler"
    filler.write_bytes(bytes(shutil.disk_usage(small_disk).free - 200_000))
    with pytest.raises(WorkFailed, match="disk is full: the checkpoint of step 8"):
        ranks(2).run(train_on_rank, cramped)
    assert kept_steps(cramped) == [4]
    filler.unlink()
    ranks(2).run(train_on_rank, cramped)
    assert_close(weights(cramped), weights(straight), rtol=0, atol=0)


SPOILERS = [
    lambda loss: loss + math.inf,  # whose gradient is as finite as ever
    lambda loss: loss + (loss - loss.detach()).sqrt(),  # finite, but its gradient is not
]


def train_spoiled(plan, steps):
    """The last rank's loss is spoiled at these steps, in each way in turn."""
    forward, recorder = Objective.forward, Recorder()

    def spoiled(self, source, target):
        loss, step = forward(self, source, target), max(recorder.points, default=0) + 1
        return SPOILERS[step % 2](loss) if step in steps and dist.get_rank() == dist.get_world_size() - 1 else loss

    Objective.forward = spoiled
    try:
        return train_on_rank(plan, recorder)
    finally:
        Objective.forward = forward


@pytest.mark.parametrize(("stage", "precision"), [(0, "fp32"), (1, "bf16"), (2, "fp32"), (3, "bf16")])
def test_one_ranks_bad_steps_are_skipped_by_all_and_leave_no_trace(ranks, plan, stage, precision):
    keys = {"zero_stage": stage, "precision": precision}
    before, skipping = plan("before", steps=1, **keys), plan("skipping", steps=3, **keys)
    ranks(2).run(train_on_rank, before)
    _, recorder = ranks(2).run(train_spoiled, skipping, [2, 3])
    assert "skipped step 2" in recorder.notices[0] and "skipped step 3" in recorder.notices[1]
    assert (recorder.points[3]["skipped_steps"], "loss" in recorder.points[3]) == (2, False)
    for name in ("weights.safetensors", "optimizer.safetensors"):
        files = checkpoint_folder(before, 1) / name, checkpoint_folder(skipping, 3) / name
        assert_close(*map(load_file, files), rtol=0, atol=0)

    # Going straight on must equal a fresh start from that state, which has no stale gradient and counts 1 update.
    onward, resumed = plan("onward", steps=4, **keys), plan("skipping", steps=4, **keys)
    ranks(2).run(train_spoiled, onward, [2, 3])
    ranks(2).run(train_on_rank, resumed)
    assert_close(weights(onward), weights(resumed), rtol=0, atol=0)


def test_a_run_of_bad_steps_ends_the_job_and_its_state_is_never_used(ranks, plan):
    keys = {"zero_stage": 2, "checkpoint_every": 1, "validate_every": 1, "average_last": 12}
    planned = plan(**keys)
    with pytest.raises(Diverged, match=r"step 8: 5 steps in a row.*Lower train\.learning_rate"):
        ranks(2).run(train_spoiled, planned, range(4, 13))
    assert kept_steps(planned) == [1, 2, 3]
    assert not planned.model_folder.exists()
    _, recorder = ranks(2).run(train_on_rank, plan(**keys | {"steps": 4}))
    assert "diverged" in recorder.notices[0]
    assert list(recorder.points) == [3, 4]


def test_a_checkpoint_that_falls_on_a_skipped_step_is_made_up_for(ranks, plan):
    planned = plan(checkpoint_every=4, average_last=3)
    ranks(1).run(train_spoiled, planned, [4])
    assert kept_steps(planned) == [5, 8, 12]


def test_an_attempt_that_was_replaced_leaves_its_successors_checkpoints_alone(ranks, plan):
    planned = plan(steps=8, checkpoint_every=4)
    earlier, later = (replace(planned, owner=claim(planned.run_folder)) for _ in range(2))
    ranks(2).run(train_on_rank, later)
    with pytest.raises(Superseded):
        ranks(2).run(train_on_rank, replace(earlier, train=plan(steps=16, checkpoint_every=2).train))
    assert kept_steps(planned) == [4, 8]


def train_with_one_rank_short_of_data(plan):
    own = replace(plan, data_folder=plan.run_folder / "nothing") if dist.get_rank() else plan
    return train_on_rank(own)


def test_one_ranks_damaged_data_ends_all_ranks_with_its_message(ranks, plan):
    with pytest.raises(BadInput, match="nothing/manifest"):
        ranks(2).run(train_with_one_rank_short_of_data, plan())


def test_data_that_was_prepared_again_with_another_vocabulary_is_refused(ranks, plan):
    ranks(1).run(train_on_rank, plan(steps=2))
    planned = plan()
    other = Tokenizer.learn([side for pair in toy_pairs(50, seed=9) for side in pair], 300)
    (planned.data_folder / "tokenizer.model").write_bytes(other.serialized)
    with pytest.raises(BadInput, match="the vocabulary changed"):
        ranks(1).run(train_on_rank, planned)


def test_weights_that_blow_up_deliver_nothing(ranks, plan):
    planned = plan(learning_rate=1e30, zero_stage=2)
    with pytest.raises(Diverged):
        ranks(2).run(train_on_rank, planned)
    assert not planned.model_folder.exists()


def test_early_stopping_remembers_its_patience_and_delivers_the_best(ranks, plan, tmp_path):
    # References in the wrong language get less likely as the model learns.
    dev = write_tsv(tmp_path / "wrong.tsv", [(source, source) for source, _ in toy_pairs(8, seed=1)])
    keys = {"dev": dev, "steps": 500, "validate_every": 4, "patience": 3, "best_metric": "dev_perplexity"}
    straight, broken = plan("straight", checkpoint_every=3, **keys), plan("broken", checkpoint_every=3, **keys)
    delivery, recorder = ranks(2).run(train_on_rank, straight)
    end = delivery.position.step
    curve = {step: scores["dev_perplexity"] for step, scores in recorder.validations.items() if step < end}
    best = min(curve, key=curve.get)
    assert end == best + 3 * 4 < 500
    assert delivery.metrics["dev_perplexity"] == curve[best] < delivery.metrics["last_dev_perplexity"]
    assert (kept_steps(straight)[0], len(kept_steps(straight))) == (best, 3)
    assert_close(weights(straight), weights(straight, best), rtol=0, atol=0)

    with pytest.raises(Halted):
        ranks(2).run(train_on_rank, broken, HaltingAt(best + 9))
    assert ranks(2).run(train_on_rank, broken)[0].position.step == end
    last = replace(broken, train=broken.train.model_copy(update={"deliver": "last"}))
    assert not ranks(2).run(train_on_rank, last)[1].points
    assert_close(weights(last), weights(straight, end), rtol=0, atol=0)
