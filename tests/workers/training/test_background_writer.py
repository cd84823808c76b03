"""Checkpoints that are written while training goes on, and what a validation costs, on plain ranks."""

import errno
import threading
from unittest.mock import patch

import pytest
import torch.distributed as dist
from torch.testing import assert_close

from model import Transformer
from tests.training import Recorder, kept_steps, train_on_rank, weights
from workers.base.errors import DiskFull
from workers.models.networks import save_tensors
from workers.tasks.evaluation import summarize

pytestmark = pytest.mark.slow


def train_with_a_slow_disk(plan, until_step):
    """No byte is written before that step has been taken."""
    reached = threading.Event()

    class Releasing(Recorder):
        def progressed(self, step, metrics):
            if step == until_step:
                reached.set()

    def save(tensors, path):
        assert reached.wait(30)
        save_tensors(tensors, path)

    with patch("workers.training.loop.save_tensors", save):
        train_on_rank(plan, Releasing())


def test_steps_go_on_during_a_write_and_leave_its_content_alone(ranks, plan):
    short, slow = plan("short", steps=3), plan("slow", steps=6, checkpoint_every=3)
    ranks(2).run(train_on_rank, short)
    ranks(2).run(train_with_a_slow_disk, slow, 6)
    for name in ("weights.safetensors", "optimizer.safetensors"):
        expected, found = (
            (each.run_folder / f"checkpoints/step-000000003/{name}").read_bytes() for each in (short, slow)
        )
        assert found == expected


def train_on_a_full_disk(plan):
    recorder = Recorder()
    with (
        patch("workers.training.loop.save_tensors", side_effect=OSError(errno.ENOSPC, "No space left on device")),
        pytest.raises(DiskFull, match=f"checkpoint of step {min(plan.train.checkpoint_every, plan.train.steps)}"),
    ):
        train_on_rank(plan, recorder)
    return max(recorder.points)


@pytest.mark.parametrize("steps", [2, 500])
def test_a_failed_write_ends_all_ranks_before_the_next_checkpoint(ranks, plan, steps):
    planned = plan(steps=steps, checkpoint_every=30, batch_tokens=20)
    assert ranks(2).run(train_on_a_full_disk, planned) < 60
    assert not kept_steps(planned) and not planned.model_folder.exists()


def count_networks_and_scorings(plan):
    with (
        patch.object(Transformer, "__init__", side_effect=Transformer.__init__, autospec=True) as built,
        patch("workers.training.scoring.summarize", side_effect=summarize) as scored,
    ):
        train_on_rank(plan)
    counts = [None] * dist.get_world_size()
    dist.all_gather_object(counts, (built.call_count, scored.call_count))
    return counts


def test_validation_uses_the_network_that_trains_is_scored_once_and_changes_no_weight(ranks, plan):
    validated, plain = plan("validated", steps=3, validate_every=1), plan("plain", steps=3)
    # One network trains and one is delivered. Two validations and the delivered model are scored.
    assert ranks(2).run(count_networks_and_scorings, validated) == [(2, 3), (2, 0)]
    ranks(2).run(train_on_rank, plain)
    assert_close(weights(validated), weights(plain), rtol=0, atol=0)
