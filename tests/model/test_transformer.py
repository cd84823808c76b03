import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

import model.layers
import model.transformer
from model import Transformer, TransformerConfig
from model.attention import SelfAttention
from model.kernels.packing import Layout, Packed
from model.loss import Objective
from model.positions import sinusoids
from model.search.stepwise import CachedDecoder
from tests.model.reference import CPU, padded, paper_positions, reference_logits, reference_loss, tiny_network

VARIANTS = [{}, {"norm": "pre"}, {"positions": "learned"}]
ODD_HEADS = {"heads": 3, "d_k": 5, "d_v": 7}
SOURCES = [[3, 4, 5, 6, 7, 2], [8, 2], [9, 10, 11, 2]]
TARGETS = [[12, 2], [13, 14, 15, 16, 2], [17, 18, 2]]


@pytest.mark.parametrize("variant", VARIANTS)
def test_logits_equal_pytorchs_own_layers(variant):
    network = tiny_network(**variant)
    arguments = padded(SOURCES), padded(TARGETS), torch.tensor([6, 2, 4])
    assert_close(network(*arguments), reference_logits(network, *arguments))


@pytest.mark.parametrize("variant", VARIANTS)
def test_packed_loss_and_gradients_equal_the_padded_formula(variant):
    network = tiny_network(**variant)
    ours = Objective(network, 1, 0.1)(Packed.of(SOURCES, CPU), Packed.of(TARGETS, CPU))
    plain = reference_loss(network, SOURCES, TARGETS, 1, 0.1)
    parameters = list(network.parameters())
    assert_close(ours, plain)
    assert_close(torch.autograd.grad(ours, parameters), torch.autograd.grad(plain, parameters))


@pytest.mark.parametrize("kind", ["scaled_dot", "dot", "additive"])
def test_attention_with_unequal_key_and_value_sizes_follows_its_equation(kind):
    config = TransformerConfig(vocab_size=2, d_model=16, attention=kind, **ODD_HEADS)
    attention = SelfAttention(config, causal=False).double()
    x = torch.randn(6, 16, dtype=torch.float64)
    queries, keys, values = attention.query_key_value(x).split([15, 15, 21], -1)
    heads = []
    for head, (q, k, v) in enumerate(zip(queries.split(5, -1), keys.split(5, -1), values.split(7, -1), strict=True)):
        if kind == "additive":
            scores = torch.stack([(query + k).tanh() @ attention.additive.v[head] for query in q])
        else:
            scores = q @ k.T / (math.sqrt(5) if kind == "scaled_dot" else 1)
        heads.append(scores.softmax(-1) @ v)
    assert_close(attention(x, Layout.of(torch.tensor([6]), CPU)), attention.output(torch.cat(heads, -1)))


def test_estimated_flops_equal_pytorchs_count():
    network = tiny_network(**ODD_HEADS)
    with FlopCounterMode(display=False) as counter:
        Objective(network, 1, 0.1)(Packed.of([[3] * 6], CPU), Packed.of([[4] * 9], CPU)).backward()
    assert network.config.training_flops(6, 9) == counter.get_total_flops()


@pytest.mark.parametrize(
    ("shape", "count"),
    [
        ({}, 63_082_496),
        ({"d_model": 1024, "d_ff": 4096, "heads": 16}, 214_245_376),
        ({"d_k": 16}, 55_990_784),
        ({"heads": 1}, 63_082_496),
        ({"attention": "additive"}, 63_082_496 + 18 * 512),
        ({"norm": "pre"}, 63_082_496 + 4 * 512),
        ({"positions": "learned", "max_positions": 100}, 63_082_496 + 2 * 100 * 512),
    ],
)
def test_parameter_counts(shape, count):
    config = TransformerConfig(vocab_size=37_000, **shape)
    with torch.device("meta"):
        assert sum(parameter.numel() for parameter in Transformer(config).parameters()) == count
    assert config.parameter_count == count


@pytest.mark.parametrize("d_model", [2, 7, 64])
def test_sinusoids_are_interleaved(d_model):
    assert_close(sinusoids(300, d_model), paper_positions(300, d_model))


@pytest.mark.parametrize("variant", [*VARIANTS, ODD_HEADS, {"attention": "additive"}, {"attention": "dot"}])
def test_cached_decoding_equals_uncached(variant):
    network = tiny_network(**variant)
    target = torch.randint(23, (3, 9))
    decoder = CachedDecoder([network], Packed.of(SOURCES, CPU))
    cached = torch.cat([decoder.advance(target[:, position, None]) for position in range(9)], 1)
    assert_close(cached, network(padded(SOURCES), target, torch.tensor([6, 2, 4])).log_softmax(-1))


@given(
    st.lists(st.lists(st.integers(0, 22), min_size=1, max_size=9), min_size=1, max_size=4),
    st.sampled_from(["scaled_dot", "additive"]),
)
def test_logits_do_not_depend_on_neighbours(sources, kind):
    network = tiny_network(encoder_layers=1, decoder_layers=1, attention=kind)
    target = torch.tensor([[1, 5, 6]])
    together = network(padded(sources), target.expand(len(sources), -1), torch.tensor(list(map(len, sources))))
    assert_close(together, torch.cat([network(torch.tensor([source]), target) for source in sources]))


def test_dropout_falls_on_the_embedding_sums_and_each_sublayer_output_only(monkeypatch):
    calls = []
    for module in (model.layers, model.transformer):
        monkeypatch.setattr(module, "dropout", lambda x, rate, *_, onto=0: calls.append((x.size(-1), rate)) or onto + x)
    network = tiny_network(dropout=0.3).train()
    first, second = (network(padded(SOURCES), padded(TARGETS)) for _ in range(2))
    assert calls == 2 * [(16, 0.3)] * (2 + 2 * 2 + 2 * 3)
    assert torch.equal(first, second)


def test_attention_dropout_acts_in_training_only():
    network = tiny_network(attention_dropout=0.5)
    arguments = padded(SOURCES), padded(TARGETS)
    assert torch.equal(network(*arguments), tiny_network()(*arguments))
    assert not torch.allclose(network.train()(*arguments), tiny_network()(*arguments))


def test_branch_gain_scales_only_the_last_matrix_of_each_sublayer():
    scaled, plain = tiny_network(branch_gain=0.25).state_dict(), tiny_network().state_dict()
    for name, weight in plain.items():
        assert_close(scaled[name], weight * (0.25 if name.endswith(("output.weight", "contract.weight")) else 1))


def test_a_sequence_longer_than_the_learned_table_is_refused():
    with pytest.raises(ValueError, match="max_positions"):
        tiny_network(positions="learned", max_positions=8)(torch.ones(1, 9).long(), torch.ones(1, 2).long())


@pytest.mark.parametrize("change", [{"heads": 7}, {"dropout": 1.0}, {"d_ff": 0}, {"norm": "mid"}, {"vocab_size": 1}])
def test_an_impossible_shape_is_refused_by_name(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        TransformerConfig(**{"vocab_size": 10} | change)


def test_recomputing_layers_keeps_far_fewer_activations():
    def kept(recomputes):
        network, sizes = tiny_network().train(), []
        network.recomputes_layers = recomputes
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()) or t, lambda t: t):
            network.states(Packed.of(SOURCES * 20, CPU), Packed.of(TARGETS * 20, CPU))
        return sum(sizes)

    assert kept(True) < kept(False) / 5
