import pytest
import torch
from torch.testing import assert_close

import model.kernels.products
from model.attention_maps import attention_maps
from model.kernels.packing import Packed
from model.loss import Objective
from model.search.stepwise import CachedDecoder
from tests.model.reference import CPU, reference_loss, tiny_network

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this PyTorch has no oneDNN")


@pytest.fixture
def onednn_rows(monkeypatch):
    """Takes oneDNN's path on any processor, and records how many rows each forward product had."""
    rows, multiply = set(), model.kernels.products._onednn

    def recorded(x, weight, bias=None, rectified=False):
        if bias is not None:
            rows.add(len(x))
        return multiply(x, weight, bias, rectified)

    monkeypatch.setattr(model.kernels.products, "prefers_onednn", lambda: True)
    monkeypatch.setattr(model.kernels.products, "_onednn", recorded)
    return rows


def sentences(lengths, seed):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randint(3, 23, (length,), generator=generator).tolist() for length in lengths]


def loss_and_gradients(network, sources, targets):
    loss = Objective(network, 1, 0.1)(Packed.of(sources, CPU), Packed.of(targets, CPU))
    return loss, torch.autograd.grad(loss, list(network.parameters()))


@pytest.mark.parametrize("variant", [{}, {"norm": "pre"}, {"positions": "learned"}])
@pytest.mark.parametrize(
    ("source_lengths", "target_lengths", "rows"),
    [([3, 9, 14] * 10, [12, 2, 19] * 10, {320, 384}), ([9] * 30, [11] * 30, {320, 384}), ([8] * 32, [2] * 32, {256})],
)
def test_loss_and_gradients_with_filler_rows_equal_the_padded_formula(
    onednn_rows, variant, source_lengths, target_lengths, rows
):
    sources, targets = sentences(source_lengths, 0), sentences(target_lengths, 1)
    loss, gradients = loss_and_gradients(tiny_network(**variant).float(), sources, targets)
    exact = tiny_network(**variant)
    plain = reference_loss(exact, sources, targets, 1, 0.1)
    assert onednn_rows == rows
    assert_close(loss.double(), plain, rtol=1e-5, atol=0)
    expected = torch.autograd.grad(plain, list(exact.parameters()))
    assert_close([each.double() for each in gradients], expected, rtol=1e-3, atol=1e-3)


def test_filler_rows_do_not_reach_windowed_attention(onednn_rows):
    sources, targets = sentences([70, 90, 101], 0), sentences([99, 60, 110], 1)
    _, gradients = loss_and_gradients(tiny_network(attention_window=3).float(), sources, targets)
    _, expected = loss_and_gradients(tiny_network(attention_window=3), sources, targets)
    assert onednn_rows == {320}
    assert_close([each.double() for each in gradients], expected, rtol=1e-3, atol=1e-3)


def test_filler_rows_do_not_reach_decoding(onednn_rows):
    source, start = Packed.of(sentences([3, 9, 14] * 10, 0), CPU), torch.ones(30, 1, dtype=torch.long)
    found = CachedDecoder([tiny_network().float()], source).advance(start)
    assert onednn_rows == {320}
    assert_close(found.double(), CachedDecoder([tiny_network()], source).advance(start), rtol=0, atol=1e-4)


def test_filler_rows_do_not_reach_attention_maps(onednn_rows):
    source, target = sentences([200, 260], 0)
    found, expected = (attention_maps(each, source, target, 1) for each in (tiny_network().float(), tiny_network()))
    assert onednn_rows == {256, 320}
    for kind in ("encoder", "decoder", "cross"):
        assert_close(getattr(found, kind).double(), getattr(expected, kind), rtol=0, atol=1e-4)


def test_bfloat16_with_filler_rows_stays_near_the_exact_loss_and_gradient():
    sources, targets = sentences([3, 9, 14] * 10, 0), sentences([12, 2, 19] * 10, 1)
    with torch.autocast("cpu", torch.bfloat16):
        loss, gradients = loss_and_gradients(tiny_network().float(), sources, targets)
    exact, expected = loss_and_gradients(tiny_network(), sources, targets)
    ours, expected = (torch.cat([each.flatten().double() for each in side]) for side in (gradients, expected))
    assert loss.item() == pytest.approx(exact.item(), rel=2e-3)
    assert 1e-4 < (ours - expected).norm() / expected.norm() < 0.05
