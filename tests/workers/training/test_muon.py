"""Muon in ZeRO's shards, against PyTorch's own Muon on whole matrices."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from tests.model.reference import reference_loss, tiny_network
from tests.training import toy_plan, train_on_rank, weights
from tests.workers.training import test_engine as engine
from workers.training.muon import orthogonalised
from workers.training.train_config import TrainConfig

RATES = [0.01, 0.03, 0.02]


def train_plainly(config):
    network = tiny_network().float()
    matrices = [layer.weight for layer in network.modules() if isinstance(layer, nn.Linear)]
    settings = {"betas": (0.9, 0.98), "eps": config.adam_epsilon}
    optimizers = [
        torch.optim.AdamW(set(network.parameters()) - set(matrices), weight_decay=config.embedding_decay, **settings),
        torch.optim.Muon(matrices, weight_decay=config.weight_decay, adjust_lr_fn="match_rms_adamw")
        if config.optimizer == "muon"
        else torch.optim.AdamW(matrices, weight_decay=config.weight_decay, **settings),
    ]
    for rate in RATES:
        network.zero_grad()
        (reference_loss(network, engine.SOURCES, engine.TARGETS, 1, 0.1) / engine.TOKENS).backward()
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
    return network.state_dict()


def flat(state):
    return torch.cat([state[name].flatten().float() for name in sorted(state)])


@pytest.mark.parametrize("shape", [(3, 16, 40), (2, 40, 16)])
def test_singular_values_come_near_one_and_the_vectors_stay(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    core = left.mT @ orthogonalised(matrices) @ right.mT
    assert_close(core, torch.diag_embed(core.diagonal(0, 1, 2)), atol=1e-3, rtol=0)
    assert ((core.diagonal(0, 1, 2) - 1).abs() < 0.35).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("optimizer", "stage", "matrices", "others"),
    [
        ("muon", 0, 0.5, 0),
        ("muon", 1, 0.5, 5),
        ("muon", 2, 0.5, 0),
        ("adam", 1, 0, 0.5),
        ("adam", 1, 0.5, 0.5),
        ("adam", 2, 0.5, 0),
        ("adam", 3, 0.5, 0.2),
    ],
)
def test_sharded_updates_with_weight_decay_equal_plain_ones(ranks, optimizer, stage, matrices, others):
    config = TrainConfig(
        optimizer=optimizer, zero_stage=stage, weight_decay=matrices, embedding_decay=others, adam_epsilon=1e-4
    )
    sharded = ranks(2).run(engine.train_on_rank, config, {}, RATES)
    whole = ranks(1).run(engine.train_on_rank, config.model_copy(update={"zero_stage": 0}), {}, RATES)
    assert_close(sharded, whole, atol=2e-4, rtol=0)
    ours, plain, start = flat(sharded[0]), flat(train_plainly(config)), flat(tiny_network().state_dict())
    # PyTorch's Muon rounds to bfloat16.
    assert (ours - plain).norm() / (plain - start).norm() < (0.1 if optimizer == "muon" else 1e-3)


@pytest.mark.slow
def test_a_resumed_run_keeps_muons_momentum(ranks, tmp_path):
    options = {"optimizer": "muon", "zero_stage": 2}
    for run, steps in (("whole", 6), ("resumed", 3), ("resumed", 6)):
        ranks(2).run(train_on_rank, toy_plan(tmp_path, run, steps=steps, **options))
    assert_close(*(weights(toy_plan(tmp_path, run)) for run in ("whole", "resumed")), atol=0, rtol=0)


def test_stage_three_is_refused():
    with pytest.raises(ValueError, match="stage 0 to 2"):
        TrainConfig(optimizer="muon", zero_stage=3)
