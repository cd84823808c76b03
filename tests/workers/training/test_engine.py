"""DeepSpeed's gradients against plain PyTorch's on the whole batch."""

from contextlib import closing

import pytest
import torch
import torch.distributed as dist
from torch.testing import assert_close

from model.kernels.ragged import kernel_is_sound
from model.loss import Objective
from tests.model.reference import reference_loss, tiny_network
from tests.needs import need_program
from tests.ranks import Ranks
from workers.training.micro_batches import MicroBatch
from workers.training.train_config import TrainConfig

pytestmark = pytest.mark.slow

GENERATOR = torch.Generator().manual_seed(0)
SOURCES = [torch.randint(3, 23, (length,), generator=GENERATOR).tolist() for length in (3, 30, 7, 2, 11, 5)]
TARGETS = [torch.randint(3, 23, (length,), generator=GENERATOR).tolist() for length in (2, 40, 9, 4, 6, 13)]
TOKENS = sum(map(len, TARGETS))
# By rank. The token counts all differ, and one micro-batch is empty.
MICRO_BATCHES = {1: [[[0], [1, 2], [3, 4, 5]]], 2: [[[0], [1, 2], [5]], [[3], [], [4]]]}


def train_on_rank(config, shape, rates, device_type="cpu"):
    from workers.training.sharded_engine import ShardedEngine

    device = torch.device("cuda", dist.get_rank()) if device_type == "cuda" else torch.device("cpu")
    engine = ShardedEngine(Objective(tiny_network(**shape).float(), 1, 0.1, config.consistency), config, device)
    torch.manual_seed(dist.get_rank())
    batches = [
        MicroBatch.of(*([side[index] for index in part] for side in (SOURCES, TARGETS)), device)
        for part in MICRO_BATCHES[dist.get_world_size()][dist.get_rank()]
    ]
    for rate in rates:
        engine.accumulate(batches, TOKENS)
        engine.update(rate)
    return engine.weights(), engine.moments()


def train_plainly(config, shape, rates):
    network = tiny_network(**shape).float()
    adam = torch.optim.Adam(network.parameters(), betas=(0.9, 0.98), eps=config.adam_epsilon)
    for rate in rates:
        adam.zero_grad()
        (reference_loss(network, SOURCES, TARGETS, 1, 0.1) / TOKENS).backward()
        if config.clip_norm:
            assert torch.nn.utils.clip_grad_norm_(network.parameters(), config.clip_norm) > config.clip_norm
        adam.param_groups[0]["lr"] = rate
        adam.step()
    return network


def gradient_error(group, config, shape, device="cpu"):
    """Relative. After one step Adam's first moment is a tenth of the gradient, where weights would hide its scale."""
    _, moments = group.run(train_on_rank, config, shape, [0.0], device)
    plain = dict(train_plainly(config, shape, [0.0]).named_parameters())
    ours = torch.cat([10 * moments[f"{name}/exp_avg"].flatten() for name in plain])
    expected = torch.cat([parameter.grad.flatten() for parameter in plain.values()])
    return float((ours - expected).abs().max() / expected.abs().max())


@pytest.mark.parametrize("stage", range(4))
@pytest.mark.parametrize(
    ("workers", "clip", "shape"), [(1, None, {}), (2, 0.1, {"norm": "pre", "positions": "learned"})]
)
def test_gradients_equal_plain_pytorchs(ranks, workers, stage, clip, shape):
    assert gradient_error(ranks(workers), TrainConfig(zero_stage=stage, clip_norm=clip), shape) < 1e-5


@pytest.mark.parametrize("stage", [2, 3])
def test_two_passes_without_dropout_have_the_gradient_of_one(ranks, stage):
    assert gradient_error(ranks(2), TrainConfig(zero_stage=stage, consistency=1), {}) < 1e-5


def gradient_of_unequal_shares():
    from workers.training.sharded_engine import ShardedEngine

    cpu, repeats = torch.device("cpu"), 1 if dist.get_rank() else 9
    config = TrainConfig(zero_stage=2)
    engine = ShardedEngine(Objective(tiny_network().float(), 1, 0.1), config, cpu)
    engine.accumulate([MicroBatch.of(SOURCES * repeats, TARGETS * repeats, cpu)], 10 * TOKENS)
    engine.update(0.0)
    return engine.moments()


def test_ranks_whose_products_go_to_different_libraries_add_up_the_same_parameters(ranks):
    """One has over 256 rows, and the other fewer."""
    moments = ranks(2).run(gradient_of_unequal_shares)
    for name, parameter in train_plainly(TrainConfig(), {}, [0.0]).named_parameters():
        assert_close(10 * moments[f"{name}/exp_avg"], parameter.grad, atol=1e-5, rtol=1e-3)


def has_cpu_kernel():
    return kernel_is_sound(torch.device("cpu"), 8, torch.float32)


def test_these_ranks_use_our_attention_kernel(ranks):
    need_program("cc")
    assert ranks(2).run(has_cpu_kernel)


def test_gradients_are_the_same_without_a_compiler(monkeypatch, tmp_path):
    monkeypatch.setenv("CC", "no-such-compiler")
    with closing(Ranks(1, tmp_path / "rendezvous", "cpu")) as group:
        assert not group.run(has_cpu_kernel)
        assert gradient_error(group, TrainConfig(zero_stage=2), {}) < 1e-5


def test_additive_attention_gets_the_same_gradients_when_its_vector_is_sharded(ranks):
    shape = {"attention": "additive"}
    plain, sharded = (ranks(n).run(train_on_rank, TrainConfig(zero_stage=z), shape, [0.0]) for n, z in ((1, 0), (2, 3)))
    assert_close(sharded[1], plain[1], atol=1e-7, rtol=1e-4)


@pytest.mark.parametrize(("stage", "precision"), [(0, "fp32"), (1, "bf16"), (2, "fp32"), (3, "bf16")])
def test_recomputed_layers_give_the_same_gradients_with_dropout_on(ranks, stage, precision):
    configs = (TrainConfig(zero_stage=stage, precision=precision, activation_checkpointing=on) for on in (False, True))
    kept, recomputed = (ranks(2).run(train_on_rank, config, {"dropout": 0.3}, [0.0, 0.0])[1] for config in configs)
    assert_close(recomputed, kept, atol=1e-7, rtol=1e-4)


@pytest.mark.parametrize("stage", range(4))
def test_several_updates_equal_plain_adams(ranks, stage):
    # A key's bias has no true gradient, and with the paper's epsilon Adam would blow its rounding error up.
    config, rates = TrainConfig(zero_stage=stage, adam_epsilon=1e-4), [0.001, 0.003, 0.002]
    weights, _ = ranks(2).run(train_on_rank, config, {}, rates)
    assert_close(weights, dict(train_plainly(config, {}, rates).state_dict()), atol=1e-5, rtol=0)


@pytest.mark.parametrize("stage", range(4))
def test_mixed_precision_gradients_are_near_but_not_equal(ranks, stage):
    assert 1e-4 < gradient_error(ranks(2), TrainConfig(zero_stage=stage, precision="bf16"), {}) < 0.1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("stage", range(4))
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("bf16", 0.1)])
def test_gradients_on_a_gpu(ranks, stage, precision, tolerance):
    group = ranks(min(2, torch.cuda.device_count()), "cuda")
    assert gradient_error(group, TrainConfig(zero_stage=stage, precision=precision), {}, "cuda") < tolerance
