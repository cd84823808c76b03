import pytest
import torch
from torch.testing import assert_close

from model.kernels.packing import Packed
from model.kernels.prepacked import PrepackedLinear, prepacked
from model.search.cache import STEPS_BETWEEN_COMPACTIONS
from model.search.stepwise import CachedDecoder
from tests.model.reference import CPU, tiny_network

needs_mkl = pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="only MKL prepacks")


KINDS = [
    {},
    {"attention": "dot", "d_k": 3, "norm": "pre"},
    {"attention": "additive"},
    {"attention_window": 2},
]


@pytest.mark.parametrize(("sentences", "widest"), [(3, 3), (8, 4), (3, 12)])
@pytest.mark.parametrize("kind", KINDS)
@torch.no_grad()
def test_steps_equal_whole_sentences_as_hypotheses_are_reordered_and_dropped(kind, sentences, widest):
    network = tiny_network(**kind).float()
    sources = [torch.randint(23, (1 + number % 5,)).tolist() for number in range(sentences)]
    decoder = CachedDecoder([prepacked(network)], Packed.of(sources, CPU))
    outputs = torch.randint(23, (sentences, 1, 1))
    for step in range(3 * STEPS_BETWEEN_COMPACTIONS):
        log_probs = decoder.advance(outputs[:, :, -1])
        for source, targets, found in zip(sources, outputs, log_probs, strict=True):
            expected = network(torch.tensor([source] * len(targets)), targets)[:, -1].log_softmax(-1)
            assert_close(found, expected, atol=1e-4, rtol=0)
        drops = step in (1, 2)
        kept = torch.randperm(len(sources))[int(drops) :].sort().values
        shape = (len(kept), int(torch.randint(widest - 2, widest + 1, ())))
        parents = kept[:, None] * outputs.size(1) + torch.randint(outputs.size(1), shape)
        decoder.keep(parents.flatten(), kept if drops else None)
        sources = [sources[index] for index in kept]
        outputs = torch.cat([outputs.flatten(0, 1)[parents], torch.randint(23, (*shape, 1))], 2)


def test_a_past_that_hypotheses_share_is_kept_once():
    decoder, steps, beam = CachedDecoder([tiny_network()], Packed.of([[5, 6]], CPU)), 40, 4
    for _ in range(steps):
        decoder.advance(torch.randint(23, (1, beam)))
        decoder.keep(torch.full((beam,), 2), None)
    assert decoder.caches[0].capacity <= steps + beam * STEPS_BETWEEN_COMPACTIONS


@needs_mkl
@pytest.mark.parametrize("threads", [(1, 2), (2, 1)])
@pytest.mark.parametrize("shape", [(1, 1), (7, 5), (1031, 257)])
@pytest.mark.parametrize("onednn", [False, True])
@torch.no_grad()
def test_a_prepacked_matrix_serves_any_number_of_rows_and_threads(shape, threads, onednn, monkeypatch):
    monkeypatch.setattr("model.kernels.prepacked.has_onednn_on_amd", lambda: onednn)
    layer, before = torch.nn.Linear(*shape[::-1]), torch.get_num_threads()
    try:
        torch.set_num_threads(threads[0])
        packed = PrepackedLinear(layer.weight, layer.bias)
        assert packed.uses_onednn == (onednn and shape == (1031, 257))
        torch.set_num_threads(threads[1])
        for rows in (1, 4, 127, 128, 700):
            x = torch.randn(rows, shape[1])
            assert_close(packed(x), layer(x))
    finally:
        torch.set_num_threads(before)


@needs_mkl
def test_prepacking_leaves_the_network_as_it_was():
    network = tiny_network().float()
    layers = list(network.modules())
    assert isinstance(prepacked(network).decoder[0].feed_forward.sublayer.expand, PrepackedLinear)
    assert list(network.modules()) == layers
    assert network.logits(torch.ones(1, 16)).requires_grad


def test_a_network_in_training_mode_is_refused():
    with pytest.raises(ValueError, match="evaluation mode"):
        CachedDecoder([tiny_network().train()], Packed.of([[5, 6]], CPU))
