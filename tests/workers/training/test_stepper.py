"""A step as a GPU takes it, and memory that runs out, on plain ranks."""

import operator
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import pytest
import torch
import torch.distributed as dist
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from model import Transformer
from model.loss import Objective
from tests.needs import need_program
from tests.training import toy_plan, train_on_rank, weights
from tests.workers.training.tapes import SYNCHRONISING, Tape, as_on_a_gpu
from workers.base.errors import WorkFailed
from workers.dataset.prepared import PreparedData
from workers.training.micro_batches import Feed
from workers.training.run_storage import claim

pytestmark = pytest.mark.slow

EXACT = {"dropout": 0.0, "adam_epsilon": 1e-4, "steps": 4}


def train_replaying(plan, replays):
    with as_on_a_gpu(), patch("workers.training.passes.can_record", lambda *about: replays):
        Tape.replays = 0
        assert not any("compiled" in notice for notice in train_on_rank(plan)[1].notices)
    return Tape.replays


def test_replayed_passes_give_the_same_weights_through_validations_and_a_resume(ranks, plan):
    need_program("cc")
    keys = {"compile": True, "micro_batch_tokens": 70, "validate_every": 4, "precision": "bf16"}
    assert ranks(2).run(train_replaying, plan("run", steps=8, **keys), False) == 0
    replays = [ranks(2).run(train_replaying, plan("replayed", steps=steps, **keys), True) for steps in (6, 8)]
    assert sum(replays) >= 10
    assert_close(weights(plan("replayed")), weights(plan("run")), rtol=0, atol=0)


class Launches(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function in SYNCHRONISING - {torch.ops.aten.lift_fresh.default}:
            self.counts["waits"] += 1
        elif not (function.is_view or "empty" in function.__name__):
            self.counts["operators"] += 1
        return function(*args, **kwargs or {})


def count_a_step(plan):
    from deepspeed.accelerator import get_accelerator

    from workers.training.stepper import Stepper

    launches = Launches()

    def counted(function, waits=lambda *args, **keys: True):
        return lambda *args, **keys: launches.counts.update(waits=waits(*args, **keys)) or function(*args, **keys)

    with as_on_a_gpu(), ExitStack() as patches:
        feed = Feed(plan, PreparedData.at(plan.data_folder))
        stepper = Stepper(plan, feed, Objective(Transformer(plan.model), 1, 0.1), torch.device("cpu"), pytest.fail)
        for _ in range(3):  # DeepSpeed's timer would begin after two
            stepper.take(1, 0.001)
        patches.enter_context(patch("torch.Tensor.tolist", counted(torch.Tensor.tolist)))
        patches.enter_context(patch("torch.tensor", counted(torch.tensor, lambda *_, **keys: "device" in keys)))
        patches.enter_context(patch.object(get_accelerator(), "synchronize", counted(lambda: None)))
        Tape.replays = 0
        with launches:
            stepper.take(1, 0.001)
    return launches.counts["waits"], Tape.replays, launches.counts["operators"]


@pytest.mark.parametrize(("optimizer", "stage"), [("adam", 0), ("adam", 1), ("muon", 1)])
def test_a_step_of_twelve_layers_is_one_wait_one_replay_and_few_operators(ranks, plan, optimizer, stage):
    need_program("cc")
    planned = plan(compile=True, optimizer=optimizer, zero_stage=stage)
    planned = replace(planned, model=replace(planned.model, encoder_layers=6, decoder_layers=6))
    waits, replays, operators = ranks(2).run(count_a_step, planned)
    assert (waits, replays) == (1, 1)
    # They count the optimizer, ZeRO and the next batch too.
    assert operators < (250 if optimizer == "muon" else 120)


def train_without_a_compiler(plan):
    def fail(*_, **keys):
        raise RuntimeError("no Triton")

    with patch("workers.training.passes.call_compiled", fail if dist.get_rank() == 0 else operator.call):
        return train_on_rank(plan)[1].notices


@pytest.fixture(scope="module")
def roomy(ranks, tmp_path_factory):
    planned = toy_plan(tmp_path_factory.mktemp("roomy"), **EXACT)
    ranks(1).run(train_on_rank, planned)
    return weights(planned)


def test_a_rank_that_cannot_compile_says_so_and_goes_on(ranks, plan, roomy):
    need_program("cc")
    planned = plan(compile=True, **EXACT)
    [notice] = ranks(2).run(train_without_a_compiler, planned)
    assert "could not be compiled" in notice and "no Triton" in notice
    assert_close(weights(planned), roomy, rtol=0, atol=2e-5)


def train_without_graphs(plan):
    with as_on_a_gpu(), patch("torch.cuda.graph", side_effect=RuntimeError("capture invalidated")):
        return train_on_rank(plan)[1].notices


def test_a_pass_that_cannot_be_recorded_stays_compiled_and_counts_once(ranks, plan, roomy):
    need_program("cc")
    planned = plan(compile=True, **EXACT)
    [notice] = ranks(1).run(train_without_graphs, planned)
    assert "could not be recorded" in notice and "capture invalidated" in notice
    assert_close(weights(planned), roomy, rtol=0, atol=2e-5)


def train_compiling_for(plan, seconds):
    clock, delays = time.perf_counter, []

    def slow_at_first(part, *arguments, **keys):
        delays[:] = [seconds]
        return part(*arguments, **keys)

    with (
        patch("workers.training.passes.call_compiled", slow_at_first),
        patch("time.perf_counter", lambda: clock() + sum(delays)),
    ):
        return list(train_on_rank(plan)[1].points)


def test_the_time_to_compile_is_not_taken_for_that_of_a_step(ranks, plan):
    need_program("cc")
    assert ranks(1).run(train_compiling_for, plan(compile=True, minutes=10, **EXACT), 250) == [1, 2, 3, 4]


def train_cramped(plan, room, after=0):
    """After so many passes, the last rank's memory runs out within any backward pass of more than `room` tokens."""
    decode, passes = Transformer.decode, []

    def run_out(_):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    def cramped(self, target, source):
        if self.training and dist.get_rank() == dist.get_world_size() - 1:
            passes.append(len(target.ids))
            if len(passes) > after and passes[-1] > room:
                memory = source.memories[0]
                getattr(memory, "keys_and_values", getattr(memory, "keys", None)).register_hook(run_out)
        return decode(self, target, source)

    with patch.object(Transformer, "decode", cramped):
        return train_on_rank(plan)[1]


@pytest.mark.parametrize("stage", [0, 1])
def test_memory_that_runs_out_on_one_rank_halves_the_micro_batches_of_all(ranks, plan, roomy, stage):
    planned = plan(zero_stage=stage, **EXACT)
    recorder = ranks(2).run(train_cramped, planned, 40, 2)
    assert [notice.partition(",")[0] for notice in recorder.notices] == ["Memory ran out at step 3"] * 2
    assert list(recorder.points) == [1, 2, 3, 4]
    assert_close(weights(planned), roomy, rtol=0, atol=2e-5)


def test_no_memory_for_one_pair_ends_all_ranks_with_advice(ranks, plan):
    with pytest.raises(WorkFailed, match=r"even one sentence pair\. Set train\.activation_checkpointing"):
        ranks(2).run(train_cramped, plan(batch_tokens=20), 0)


@pytest.mark.parametrize("stage", [2, 3])
def test_at_later_stages_the_worker_fails_and_its_restart_has_halved_them(ranks, plan, roomy, stage):
    planned = plan(zero_stage=stage, checkpoint_every=2, **EXACT)
    planned = replace(planned, owner=claim(planned.run_folder))
    with pytest.raises(torch.OutOfMemoryError):
        ranks(1).run(train_cramped, planned, 130, 2)
    recorder = ranks(1).run(train_cramped, planned, 130)
    assert "Memory ran out before the restart" in recorder.notices[0] and list(recorder.points) == [3, 4]
    assert_close(weights(planned), roomy, rtol=0, atol=2e-5)
    _, resumed = ranks(1).run(train_on_rank, replace(planned, owner=claim(planned.run_folder)))
    assert not any("Memory" in notice for notice in resumed.notices)
