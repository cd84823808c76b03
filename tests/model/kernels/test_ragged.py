"""FlashAttention needs a GPU. Elsewhere its formula stands in, which tests everything around it."""

import warnings
from functools import partial
from itertools import pairwise

import pytest
import torch
from torch.nn.attention import varlen
from torch.testing import assert_close

import model.kernels.ragged
from model.kernels.packing import Packed
from model.loss import Objective
from tests.model.reference import CPU, tiny_network

SOURCES = [[3, 4, 5, 6, 7, 8, 9, 2], [8, 2], [9, 10, 11, 2]]
TARGETS = [[12, 2], [13, 14, 15, 16, 17, 18, 2], [17, 18, 2]]
VARIANTS = [{}, {"attention_window": 2}, {"attention": "dot", "norm": "pre"}]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def formula(queries, keys, values, query_starts, key_starts, longest_query, longest_key, *, scale, window_size):
    assert query_starts.dtype == key_starts.dtype == torch.int32
    assert (longest_query, longest_key) == (query_starts.diff().max(), key_starts.diff().max())
    left, right = (torch.inf if reach == -1 else reach for reach in window_size)
    attended = []
    for own, seen in zip(pairwise(query_starts), pairwise(key_starts), strict=True):
        scores = torch.einsum("qhd,khd->hqk", queries[slice(*own)], keys[slice(*seen)]) * scale
        offsets = torch.arange(scores.size(2)) - torch.arange(scores.size(1))[:, None]
        weights = scores.where((offsets >= -left) & (offsets <= right), -torch.inf).softmax(-1)
        attended.append(torch.einsum("hqk,khd->qhd", weights, values[slice(*seen)]))
    return torch.cat(attended)


def gradient(network, device=CPU, bf16=False):
    with torch.autocast(device.type, torch.bfloat16, bf16):
        loss = Objective(network, 1, 0.1)(Packed.of(SOURCES, device), Packed.of(TARGETS, device))
    return torch.cat([each.flatten() for each in torch.autograd.grad(loss, list(network.parameters()))])


def counting(monkeypatch, kernel):
    calls = []
    monkeypatch.setattr(varlen, "varlen_attn", lambda *args, **keys: calls.append(1) or kernel(*args, **keys))
    return calls


@pytest.mark.parametrize(
    ("variant", "ragged_layers"),
    [*((variant, 6) for variant in VARIANTS), ({"attention": "additive"}, 0), ({"d_k": 8, "d_v": 4}, 0)],
)
def test_packed_attention_gives_the_padded_gradients(monkeypatch, variant, ragged_layers):
    network = tiny_network(**variant).train()
    padded = gradient(network)
    calls = counting(monkeypatch, formula)
    monkeypatch.setattr(model.kernels.ragged, "has_kernel", lambda *about: True)
    assert_close(gradient(network), padded)
    assert len(calls) == ragged_layers


def test_a_kernel_is_trusted_only_if_it_agrees_with_plain_attention(monkeypatch):
    # float64 is not for our CPU kernel, so it takes the GPU's path.
    is_sound = partial(model.kernels.ragged.kernel_is_sound.__wrapped__, dtype=torch.float64)
    with pytest.warns(UserWarning, match="will be padded"):
        assert not is_sound(CPU, 16)
    counting(monkeypatch, formula)
    assert is_sound(CPU, 16)
    counting(monkeypatch, lambda *args, **keys: formula(*args, **keys | {"window_size": (-1, -1)}))
    with pytest.warns(UserWarning, match="will be padded"):
        assert not is_sound(CPU, 16)


@needs_gpu
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_real_kernel_gives_the_padded_gradients(monkeypatch, variant):
    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("FlashAttention needs an Ampere card or later")
    network, gpu = tiny_network(heads=2, **variant).train(), torch.device("cuda")
    expected = gradient(network).float()
    calls = counting(monkeypatch, varlen.varlen_attn)
    with warnings.catch_warnings(action="error", category=UserWarning):
        ours = gradient(network.float().to(gpu), gpu, bf16=True).cpu()
    assert len(calls) >= 6
    assert (ours - expected).norm() < 0.1 * expected.norm()


@needs_gpu
def test_a_pass_never_waits_for_the_gpu():
    network, gpu = tiny_network(heads=2, dropout=0.1).train().float().cuda(), torch.device("cuda")
    gradient(network, gpu, bf16=True)  # fills the table of positions, and tries the kernel
    torch.cuda.set_sync_debug_mode("error")
    try:
        result = gradient(network, gpu, bf16=True)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert result.isfinite().all()
