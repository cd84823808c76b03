"""Rounded batches, and the compiled layers that take them. Tensors without data take the GPU's path through both."""

import random
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch._dynamo.testing import CompileCounterWithBackend
from torch._dynamo.utils import counters
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from model.kernels.compiled_parts import call_compiled
from model.kernels.packing import Packed
from model.kernels.ragged import never_pads
from model.kernels.rounding import rounded_batch
from model.loss import Objective
from tests.model.reference import CPU, tiny_network
from tests.needs import need_program
from workers.dataset.batches import BatchPlan

META = torch.device("meta")


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 9)), min_size=1, max_size=80), st.integers(1, 40))
def test_filler_sentences_cover_all_spare_rows_and_every_query_has_a_key(pairs, repeats):
    sides = [[[7] * pair[side] for pair in pairs] * repeats for side in (0, 1)]
    batch = rounded_batch(*sides, 9, CPU)
    source, target = (each.layout.starts.diff() for each in batch)
    assert (source > 0).equal(target > 0)
    for packed, lengths, sentences in zip(batch, (source, target), sides, strict=True):
        assert lengths[: len(sentences)].tolist() == list(map(len, sentences))
        assert (lengths.sum(), len(lengths)) == (len(packed.ids), packed.layout.batch) and lengths.max() <= 9
        assert packed.layout.positions.tolist() == [place for length in lengths.tolist() for place in range(length)]
    assert batch[1].counted.equal(batch[1].ids == 7)


def test_a_sentence_longer_than_the_bound_is_refused():
    with pytest.raises(ValueError, match="more than the 2 tokens"):
        rounded_batch([[3]], [[3, 3, 3]], 2, CPU)


@pytest.mark.parametrize(
    "variant",
    [
        {},
        {"norm": "pre", "positions": "learned", "max_positions": 9},
        {"output_bias": True, "tied_output": False, "activation": "gated_gelu", "norm_kind": "rms"},
        {"guide": "open_phrase", "output_size": 20},
    ],
)
@pytest.mark.parametrize("consistency", [0, 1])
def test_filler_changes_neither_the_loss_nor_a_gradient(variant, consistency):
    need_program("cc")
    draw, network = random.Random(0), tiny_network(**variant).train()
    sides = [[draw.choices(range(3, 19), k=draw.randint(1, 9)) for _ in range(20)] for _ in range(2)]
    pointers = [draw.choices(range(20), k=5) for target in sides[1] for _ in target]

    def loss_and_gradients(*batch):
        loss = Objective(network, 1, 0.1, consistency)(*batch)
        return [each.float() for each in (loss, *torch.autograd.grad(loss, list(network.parameters())))]

    padded = loss_and_gradients(Packed.of(sides[0], CPU), Packed.of(sides[1], CPU, pointers))
    assert never_pads(network.float().config, 9, CPU, torch.float32)
    assert_close(loss_and_gradients(*rounded_batch(*sides, 9, CPU, pointers)), padded, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "variant", [{"attention": "additive"}, {"positions": "relative"}, {"attention_dropout": 0.1}, {"d_k": 8, "d_v": 4}]
)
def test_a_network_that_pads_is_known_beforehand(variant):
    assert not never_pads(tiny_network(**variant).config, 9, CPU, torch.float32)


def epoch(pairs):
    """The paper's batches, of pairs whose lengths are spread like those of news."""
    generator = np.random.default_rng(0)
    targets = generator.lognormal(3.2, 0.55, pairs).clip(2, 250)
    lengths = [each.clip(2, 250).astype(int) for each in (targets * generator.lognormal(0, 0.2, pairs), targets)]
    plan = BatchPlan(*lengths, 25_000, 1, [pairs])
    for step in range(1, plan.steps_per_epoch + 1):
        yield [[[3] * length for length in side[plan.batch(step)].tolist()] for side in lengths]


def test_an_epoch_has_few_shapes_and_little_filler():
    batches = [(sides, rounded_batch(*sides, 250, META)) for sides in epoch(60_000)]
    assert len(batches) > 60
    assert len({(len(source.ids), len(target.ids), source.layout.batch) for _, (source, target) in batches}) <= 16
    real = sum(len(sentence) for sides, _ in batches for side in sides for sentence in side)
    assert sum(len(side.ids) for _, batch in batches for side in batch) < 1.03 * real


class Operators(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.calls.append((operator.__name__.removesuffix(".default"), args))
        return operator(*args, **kwargs or {})


def test_a_pass_reads_no_number_and_gives_flash_attention_what_it_takes():
    """A tensor without data raises an error when it is read. The conditions are those of FlashAttention's API."""
    network = tiny_network(heads=2, dropout=0.1).train().to(META, torch.bfloat16)
    batch = rounded_batch([[3, 4, 2], [5, 2]], [[6, 2], [7, 8, 9, 2]], 40, META)
    with Operators() as operators:
        Objective(network, 1, 0.1)(*batch).backward()
    attending = [(name, args) for name, args in operators.calls if "attn" in name or "attention" in name]
    assert Counter(name for name, _ in attending) == {"_varlen_attn": 6, "_varlen_attn_backward": 6}
    for *parts, own, seen, longest_query, longest_key in (args[:7] for name, args in attending[:6]):
        assert {(*each.shape, each.stride(2), each.dtype) for each in parts} == {(64, 2, 8, 1, torch.bfloat16)}
        assert {(*each.shape, each.dtype) for each in (own, seen)} == {(65, torch.int32)}
        assert longest_query == longest_key == 40
    assert [args[7] for _, args in attending[:6]] == [False, False, True, False, True, False]  # which are causal


@pytest.mark.slow
@pytest.mark.parametrize("consistency", [0, 1])
def test_an_epoch_compiles_three_whole_graphs_and_none_again(consistency):
    network = tiny_network(heads=2, dropout=0.1, vocab_size=37_000).train().to(META, torch.bfloat16)
    network.call, compiler, shapes = call_compiled, CompileCounterWithBackend("eager"), set()
    torch.compiler.reset()
    counters.clear()
    with torch.compiler.set_stance(force_backend=compiler):
        for sides in epoch(14_000):
            source, target = rounded_batch(*sides, 250, META)
            if (shape := (len(source.ids), len(target.ids), source.layout.batch)) not in shapes:
                Objective(network, 1, 0.1, consistency)(source, target).backward()
            shapes.add(shape)
    assert all(len(set(sizes)) > 1 for sizes in list(zip(*shapes, strict=True))[::2])
    assert (compiler.frame_count, dict(counters["graph_break"])) == (3, {})
