import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from model import TransformerConfig
from model.attention import SelfAttention
from model.attention_maps import attention_maps
from model.kernels.packing import Layout, Packed
from model.search.cache import STEPS_BETWEEN_COMPACTIONS
from model.search.stepwise import CachedDecoder
from tests.model.reference import CPU, tiny_network


def under_a_band_mask(attention, x, window, causal):
    queries, keys, values = (
        part.unflatten(1, (2, -1)).transpose(0, 1) for part in attention.query_key_value(x).chunk(3, 1)
    )
    allowed = torch.ones(len(x), len(x), dtype=torch.bool).tril(0 if causal else window).triu(-window)
    scores = attention.additive(queries[None], keys[None])[0] if attention.additive else queries @ keys.mT / 2
    return attention.output((scores.where(allowed, -torch.inf).softmax(-1) @ values).transpose(0, 1).flatten(1))


@given(
    lengths=st.lists(st.integers(1, 150), min_size=1, max_size=3),
    window=st.sampled_from([1, 5, 32, 40]),
    causal=st.booleans(),
    kind=st.sampled_from(["scaled_dot", "additive"]),
)
def test_a_window_equals_full_attention_under_a_band_mask(lengths, window, causal, kind):
    torch.manual_seed(0)
    config = TransformerConfig(vocab_size=2, d_model=8, heads=2, attention_window=window, attention=kind)
    attention = SelfAttention(config, causal).double()
    x = torch.randn(sum(lengths), 8, dtype=torch.float64, requires_grad=True)
    ours = attention(x, Layout.of(torch.tensor(lengths), CPU))
    plain = torch.cat([under_a_band_mask(attention, part, window, causal) for part in x.split(lengths)])
    inputs, weights = [x, *attention.parameters()], torch.randn_like(ours)
    assert_close(ours, plain)
    assert_close(torch.autograd.grad(ours, inputs, weights), torch.autograd.grad(plain, inputs, weights))


def test_the_cache_keeps_only_the_window_and_gives_the_same_scores():
    network, window = tiny_network(attention_window=3), 3
    source, target = torch.randint(23, (1, 9)), torch.randint(23, (2, 50))
    expected = network(source.expand(2, -1), target).log_softmax(-1)
    decoder, order = CachedDecoder([network], Packed.of(source.tolist(), CPU)), torch.arange(2)
    for position in range(50):
        assert_close(decoder.advance(target[None, order, position])[0], expected[order, position])
        decoder.keep(torch.tensor([1, 0]), None)
        order = order.flip(0)
        assert decoder.caches[0].capacity <= 2 * (window + STEPS_BETWEEN_COMPACTIONS)


class Sizes(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        self.elements += sum(each.numel() for each in [result] if isinstance(each, torch.Tensor))
        return result


@pytest.mark.parametrize("causal", [False, True])
def test_what_a_window_computes_grows_with_the_length_and_not_its_square(causal):
    # Dropout makes PyTorch write the scores down, so that they are counted.
    config = TransformerConfig(vocab_size=2, d_model=8, heads=2, attention_window=16, attention_dropout=0.1)
    attention, counted = SelfAttention(config, causal), []
    for length in (1000, 16_000):
        with Sizes() as sizes:
            attention(torch.randn(length, 8), Layout.of(torch.tensor([length]), CPU)).sum().backward()
        counted.append(sizes.elements)
    assert 15 < counted[1] / counted[0] < 16.5


def test_the_attention_shown_is_within_the_window():
    maps = attention_maps(tiny_network(attention_window=1), [3, 4, 5, 2], [6, 7, 8, 2], 1)
    assert ((maps.encoder > 0) == torch.ones(4, 4).tril(1).triu(-1)).all()
    assert ((maps.decoder > 0) == torch.ones(4, 4).tril(0).triu(-1)).all()
    assert (maps.cross > 0).all()
