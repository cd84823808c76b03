"""Our CPU kernels for rows, against PyTorch's operations in float64."""

import pytest
import torch
import torch.nn.functional as F
from torch.distributions import Categorical, kl_divergence
from torch.testing import assert_close

from model.config import Architecture
from model.kernels import cpu_rows
from model.kernels.chunked_loss import softmax_gradient, twin_softmax_gradient
from model.kernels.dropout import dropout
from model.kernels.norms import Norm
from model.kernels.products import Linear
from tests.needs import need_program

LIBRARIES = {}
TYPES = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])


@pytest.fixture(autouse=True, params=["", "-mno-avx512f", "-mno-avx"])
def kernels_run(request, monkeypatch):
    """Each test runs on vectors of 16, 8 and 4 lanes, as far as the processor has them."""
    if request.param and not torch.cpu.get_capabilities().get("avx2"):
        pytest.skip("the flags are for x86")
    need_program("cc")
    if request.param not in LIBRARIES:
        monkeypatch.setenv("CC", f"cc {request.param}")
        LIBRARIES[request.param] = cpu_rows.library.__wrapped__()
    names, run = [], cpu_rows.run
    monkeypatch.setattr(cpu_rows, "library", lambda: LIBRARIES[request.param])
    monkeypatch.setattr(cpu_rows, "run", lambda name, *arguments: names.append(name) or run(name, *arguments))
    torch.manual_seed(0)
    yield
    assert names


def assert_near(ours, exact, dtype):
    rounding = 2**-8 if dtype == torch.bfloat16 else 2e-6
    for result, truth in zip(ours, exact, strict=True):
        assert_close(result.double(), truth.double(), rtol=rounding, atol=rounding * truth.abs().max().item())


@TYPES
@pytest.mark.parametrize("kind", ["layer", "rms"])
def test_norms_and_their_gradients_equal_pytorchs(kind, dtype):
    norm = Norm(Architecture(d_model=48, norm_kind=kind, norm_epsilon=0.01), feeds_products=True)
    inputs = [(3 + 2 * torch.randn(131, 48)).requires_grad_(), *norm.parameters()]
    for parameter in norm.parameters():
        parameter.data.normal_()
    with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
        ours = norm(inputs[0])
    x, *weights = (each.double() for each in inputs)
    exact = (F.layer_norm if kind == "layer" else F.rms_norm)(x, [48], *weights, 0.01)
    upstream = torch.randn_like(ours)
    assert ours.dtype == dtype
    assert_near([ours], [exact], dtype)
    assert_near(
        torch.autograd.grad(ours, inputs, upstream), torch.autograd.grad(exact, inputs, upstream), torch.float32
    )


@TYPES
@pytest.mark.parametrize("rate", [0.0, 0.1, 0.9])
def test_dropout_keeps_the_mean_and_its_gradient_has_the_same_mask(rate, dtype):
    x, onto = (torch.rand(300, 32) + 1).to(dtype).requires_grad_(), torch.randn(300, 32, requires_grad=True)
    ours = dropout(x, rate, True, onto)
    factor = (ours != onto) / (1 - rate)
    assert (ours == onto).float().mean().item() == pytest.approx(rate, abs=0.01)
    assert_near([ours], [onto + x.double() * factor], torch.float32)
    upstream = torch.randn_like(ours)
    assert_near(torch.autograd.grad(ours, [x, onto], upstream), [upstream * factor, upstream], dtype)


def test_dropouts_draws_are_independent_across_places_and_calls_and_follow_the_seed():
    def signs():
        return dropout(torch.ones(4096, 64), 0.5, True) - 1

    first, second = signs(), signs()
    torch.manual_seed(0)
    assert signs().equal(first)
    assert first.mean(0).abs().max() < 4.5 / 4096**0.5
    for other in (first, second):
        spectra = torch.fft.rfft(first.flatten()) * torch.fft.rfft(other.flatten()).conj()
        correlations = torch.fft.irfft(spectra)[other is first :] / first.numel()  # at every distance
        assert correlations.abs().max() < 5.5 / first.numel() ** 0.5


@TYPES
@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(70, 16, 32), (320, 48, 16), (320, 16, 80)])
def test_a_rectified_layer_and_its_gradients_equal_pytorchs(rows, inputs, outputs, dtype):
    layer, x = Linear(inputs, outputs), torch.randn(rows, inputs, requires_grad=True)
    leaves = [x, layer.weight, layer.bias]
    for leaf in leaves:  # so that rounding them moves nothing across the ReLU's corner
        leaf.data = leaf.data.bfloat16().float()
    with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
        ours = layer(x, rectified=True)
    exact, upstream = F.linear(*(each.double() for each in leaves)).relu(), torch.randn_like(ours)
    assert_near([ours], [exact], dtype)
    assert_near(torch.autograd.grad(ours, leaves, upstream), torch.autograd.grad(exact, leaves, upstream), dtype)


def test_a_transposed_matrix_is_laid_out_anew():
    matrix = torch.randn(80, 48).T
    assert cpu_rows.contiguous(matrix).is_contiguous() and cpu_rows.contiguous(matrix).equal(matrix)


@TYPES
@pytest.mark.parametrize("width", [2, 16, 53])
def test_the_losss_rows_follow_the_formula_and_a_bad_one_spoils_only_itself(width, dtype):
    logits, labels = (30 * torch.randn(9, width)).to(dtype), torch.randint(width, (9,))
    exact = logits.double().requires_grad_()
    losses = exact.logsumexp(1) - 0.9 * exact[range(9), labels.clone()]
    logits[6, -1], logits[7, 0], labels[8] = torch.nan, torch.inf, width
    ours, gradient = softmax_gradient(logits, labels, 0.9)
    assert_near([ours[:6]], [losses[:6]], torch.float32)
    assert_near([gradient[:6]], [torch.autograd.grad(losses.sum(), exact)[0][:6]], dtype)
    assert ours[6:].isnan().all() and gradient[6:8].isnan().all()


@TYPES
@pytest.mark.parametrize("width", [2, 16, 53])
def test_twin_rows_share_their_divergence_and_a_bad_pair_spoils_only_itself(width, dtype):
    logits, labels = (3 * torch.randn(10, width)).to(dtype), torch.randint(width, (5,)).repeat_interleave(2)
    exact = logits.double().requires_grad_()
    p, q = (Categorical(logits=exact[twin::2]) for twin in (0, 1))
    shared = 0.7 * (kl_divergence(p, q) + kl_divergence(q, p)).repeat_interleave(2) / 2
    losses = exact.logsumexp(1) - 0.9 * exact[range(10), labels.clone()] + shared
    logits[6, -1], labels[8:] = torch.nan, width
    ours, gradient = twin_softmax_gradient(logits, labels, 0.9, 0.7)
    assert_near([ours[:6]], [losses[:6]], torch.float32)
    assert_near([gradient[:6]], [torch.autograd.grad(losses.sum(), exact)[0][:6]], dtype)
    assert ours[6:].isnan().all()


def test_the_number_of_threads_changes_no_bit():
    x, norm, layer = torch.randn(200, 16), Norm(Architecture(d_model=16)), Linear(16, 16)
    results, before = [], torch.get_num_threads()
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            torch.manual_seed(0)
            y = norm(dropout(layer(x), 0.2, True, x))
            losses, gradient = softmax_gradient(y.detach().clone(), torch.zeros(200, dtype=torch.long), 0.9)
            results.append([losses, *torch.autograd.grad(y, [*norm.parameters(), layer.bias], gradient)])
    finally:
        torch.set_num_threads(before)
    assert_close(*results, rtol=0, atol=0)
