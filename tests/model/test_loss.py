import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from model.kernels import chunked_loss
from model.kernels.packing import Packed
from model.loss import Objective, smoothed_cross_entropy
from model.schedule import inverse_sqrt_rate, linear_rate, paper_peak_rate
from model.search.ensemble import log_likelihoods
from tests.model.reference import CPU, reference_loss, smoothed_loss, tiny_network


@pytest.fixture(autouse=True)
def tiny_chunks(monkeypatch):
    monkeypatch.setattr(chunked_loss, "CPU_CHUNK_LOGITS", 1)
    monkeypatch.setattr(chunked_loss, "MIN_CHUNK_ROWS", 4)


@pytest.mark.parametrize("smoothing", [0.0, 0.1, 0.4])
def test_chunked_loss_equals_the_formula_and_pytorch(smoothing):
    torch.manual_seed(0)
    states = torch.randn(11, 8, dtype=torch.float64, requires_grad=True)
    weight = torch.randn(13, 8, dtype=torch.float64, requires_grad=True)
    labels = torch.randint(13, (11,))
    ours = smoothed_cross_entropy(states, weight, labels, smoothing)
    plain = smoothed_loss(states @ weight.T, labels, smoothing).sum()
    assert_close(ours, plain)
    # PyTorch spreads its smoothing over all 13 tokens, the right one included.
    assert_close(ours, F.cross_entropy(states @ weight.T, labels, label_smoothing=smoothing * 13 / 12, reduction="sum"))
    assert_close(torch.autograd.grad(0.3 * ours, [states, weight]), torch.autograd.grad(0.3 * plain, [states, weight]))


def test_consistency_adds_the_divergence_of_two_passes_to_their_mean_loss():
    network, targets = tiny_network(dropout=0.3, output_bias=True).train(), [[7, 8, 9, 10, 11, 2], [2]]
    source, target = Packed.of([[3, 2], [4, 5, 6, 2]], CPU), Packed.of(targets, CPU)
    torch.manual_seed(1)
    ours = Objective(network, 1, 0.1, consistency=3.0)(source, target)
    torch.manual_seed(1)
    a, b = (network.logits(network.states(source, target.shifted(1))).log_softmax(-1) for _ in range(2))
    divergence = sum(F.kl_div(*pair, log_target=True, reduction="sum") for pair in [(a, b), (b, a)]) / 2
    plain = (smoothed_loss(a, target.ids, 0.1) + smoothed_loss(b, target.ids, 0.1)).sum() / 2 + 3 * divergence
    assert divergence > 1
    assert_close(*([loss, *torch.autograd.grad(loss, list(network.parameters()))] for loss in (ours, plain)))


def test_log_likelihoods_are_unsmoothed_and_per_sentence():
    network = tiny_network()
    sources, targets = [[3, 2], [4, 5, 6, 2]], [[7, 8, 9, 10, 11, 2], [2]]
    expected = [-reference_loss(network, [s], [t], 1, 0.0) for s, t in zip(sources, targets, strict=True)]
    assert_close(log_likelihoods([network], Packed.of(sources, CPU), Packed.of(targets, CPU), 1), torch.stack(expected))


@pytest.mark.parametrize("step", [1, 100, 3999, 4000, 4001, 100_000])
def test_the_schedule_is_the_papers(step):
    rate = inverse_sqrt_rate(step, paper_peak_rate(512, 4000), 4000)
    assert rate == pytest.approx(512**-0.5 * min(step**-0.5, step * 4000**-1.5))


def test_the_linear_schedule_rises_holds_and_falls_to_zero():
    rates = [linear_rate(step, 2.0, 10, step / 100) for step in (5, 10, 40, 70, 100, 110)]
    assert rates == pytest.approx([1, 2, 2, 1, 0, 0])


def test_a_label_too_unlikely_for_a_float_still_has_its_exact_loss():
    states, weight = torch.tensor([[200.0]]), torch.tensor([[1.0], [0.0], [-1.0]])
    assert smoothed_cross_entropy(states, weight, torch.tensor([2]), 0.0).item() == 400
