"""Our CPU kernel against the paper's equation 1, in float64."""

import random

import pytest
import torch
from torch.testing import assert_close

import model.kernels.ragged
from model.kernels.cpu_attention import MAX_LENGTH, compiled
from model.kernels.packing import Layout, Packed
from model.kernels.ragged import attend_ragged, has_kernel, kernel_is_sound
from model.loss import Objective
from tests.model.reference import CPU, tiny_network
from tests.needs import need_program


@pytest.fixture(autouse=True)
def c_compiler():
    need_program("cc")


def equation(projections, query_lengths, key_lengths, scale, causal):
    queries, keys, values = (part for projection in projections for part in projection.unbind(1))
    sentences = zip(
        queries[: sum(query_lengths)].split(query_lengths),
        keys[: sum(key_lengths)].split(key_lengths),
        values[: sum(key_lengths)].split(key_lengths),
        strict=True,
    )
    attended = []
    for q, k, v in sentences:
        scores = torch.einsum("qhd,khd->hqk", q, k) * scale
        if causal:
            scores = scores.masked_fill(torch.ones(len(q), len(k)).triu(1).bool(), -torch.inf)
        attended.append(torch.einsum("hqk,khd->qhd", scores.softmax(-1), v))
    return torch.cat([*attended, torch.zeros_like(queries[sum(query_lengths) :])])


def check_random_batch(seed, size, dtype):
    draw = random.Random(seed)
    torch.manual_seed(seed)
    kind, heads, sentences = draw.choice(["self", "causal", "cross"]), draw.randint(1, 3), draw.randint(1, 5)
    own, seen = ([draw.choice([1, 2, 15, 16, 17, 33, draw.randint(1, 90)]) for _ in range(sentences)] for _ in range(2))
    layouts = [Layout.of(torch.tensor(lengths), CPU).filled(draw.choice([0, 3])) for lengths in (own, seen)]
    if kind != "cross":
        seen, layouts[1] = own, layouts[0]
    shapes = zip(layouts, [1, 2] if kind == "cross" else [3], strict=False)
    inputs = [torch.randn(len(each.positions) + each.filler, parts, heads, size).to(dtype) for each, parts in shapes]
    inputs, exact = [each.requires_grad_() for each in inputs], [each.double().requires_grad_() for each in inputs]
    scale = draw.choice([size**-0.5, 3.0])  # the second gives weights that underflow
    ours = attend_ragged(inputs, tuple(layouts), scale, kind == "causal")
    expected = equation(exact, own, seen, scale, kind == "causal")
    upstream = torch.randn_like(ours)
    gradients = torch.autograd.grad(ours, inputs, upstream), torch.autograd.grad(expected, exact, upstream.double())
    for result, truth in [(ours, expected), *zip(*gradients, strict=True)]:
        rounding = 2**-8 if dtype == torch.bfloat16 else 0
        assert_close(result.double(), truth, rtol=rounding, atol=3e-5 * truth.abs().max().item())


@pytest.mark.parametrize(
    ("size", "dtype"), [(5, torch.float32), (48, torch.float32), (64, torch.float32), (32, torch.bfloat16)]
)
def test_results_and_gradients_follow_the_equation(size, dtype):
    for seed in range(40):
        check_random_batch(seed, size, dtype)


@pytest.fixture
def compiler(monkeypatch):
    compiled.cache_clear()
    yield lambda command: monkeypatch.setenv("CC", command)
    compiled.cache_clear()


@pytest.mark.slow
@pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="the flags are for x86")
@pytest.mark.parametrize("flag", ["-mno-avx512f", "-mno-avx"])
def test_narrower_vectors_follow_it_too(compiler, flag):
    compiler(f"cc {flag}")
    for seed in range(20):
        check_random_batch(seed, 12, torch.float32)


@pytest.mark.parametrize(("command", "reason"), [("no-such-compiler", "needs a C compiler"), ("false", "status 1")])
def test_without_a_working_compiler_attention_is_padded(compiler, command, reason):
    compiler(command)
    with pytest.warns(UserWarning, match=f"will be padded.*{reason}"):
        assert not kernel_is_sound.__wrapped__(CPU, 8, torch.float32)


@pytest.mark.parametrize(("size", "dtype"), [(5, torch.float32), (32, torch.bfloat16)])
@pytest.mark.parametrize("poison", [torch.nan, torch.inf])
def test_a_number_that_is_not_finite_spoils_its_own_sentence_only(size, dtype, poison):
    layout = Layout.of(torch.tensor([20, 3]), CPU)
    inputs = torch.rand(23, 3, 1, size).to(dtype)
    inputs[7, 1] = poison
    attended = attend_ragged([inputs.requires_grad_()], (layout, layout), 1.0)
    attended.backward(torch.ones_like(attended))
    assert attended[:20].isnan().all() and inputs.grad[:20].isnan().all()
    assert attended[20:].isfinite().all() and inputs.grad[20:].isfinite().all()


def test_a_second_derivative_is_refused():
    layout, inputs = Layout.of(torch.tensor([3]), CPU), torch.randn(3, 3, 1, 5, requires_grad=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(attend_ragged([inputs], (layout, layout), 1.0).sum(), inputs, create_graph=True)


def test_the_number_of_threads_changes_no_bit():
    layout, inputs, before = Layout.of(torch.tensor([20, 3, 9]), CPU), torch.randn(32, 3, 2, 5), torch.get_num_threads()
    results = []
    try:
        for threads in (1, 2, 4):
            torch.set_num_threads(threads)
            results.append(attend_ragged([inputs], (layout, layout), 1.0))
    finally:
        torch.set_num_threads(before)
    assert results[0].equal(results[1]) and results[0].equal(results[2])


def test_long_inputs_and_windows_are_left_to_pytorch():
    x = torch.empty(0)
    assert has_kernel(x, 5, MAX_LENGTH, None) and has_kernel(x, 5, 5, 4)
    assert not has_kernel(x, 5, MAX_LENGTH + 1, None) and not has_kernel(x, 5, 6, 4)


@pytest.mark.parametrize("variant", [{}, {"attention_window": 9}, {"attention": "dot", "norm": "pre"}])
@pytest.mark.parametrize("recomputes", [False, True])
def test_a_network_gets_the_padded_gradients(monkeypatch, variant, recomputes):
    draw = random.Random(0)
    sources, targets = ([draw.choices(range(3, 19), k=draw.randint(1, n)) for _ in range(60)] for n in (10, 20))
    network, calls = tiny_network(**variant).train(), []
    network.recomputes_layers = recomputes

    def gradient():
        loss = Objective(network, 1, 0.1)(Packed.of(sources, CPU), Packed.of(targets, CPU))
        return torch.cat([each.flatten() for each in torch.autograd.grad(loss, list(network.parameters()))])

    padded = gradient()
    network.float()
    assert kernel_is_sound(CPU, network.config.key_size, torch.float32)  # now, so that its own call is not counted
    monkeypatch.setattr(model.kernels.ragged, "attend_ragged", lambda *args: calls.append(1) or attend_ragged(*args))
    assert (gradient() - padded).norm() < 1e-4 * padded.norm()
    assert len(calls) >= 4
