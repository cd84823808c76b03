import math
from itertools import product

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from model.config import SearchConfig
from model.kernels.packing import Packed
from model.search.beam import Symbols, beam_search, likeliest_tokens
from model.search.stepwise import CachedDecoder
from tests.model.reference import CPU, tiny_network

START, END = 1, 2
SYMBOLS = Symbols(START, END, banned=(0, START))


def search(network, sources, limits, n_best=1, **config):
    decoder = CachedDecoder([network], Packed.of(sources, CPU))
    return beam_search(decoder, limits, SYMBOLS, SearchConfig(**config), n_best)


class ScriptedDecoder:
    """For one sentence. `script` maps the tokens so far to {token: probability}."""

    def __init__(self, script):
        self.script, self.prefixes = script, [()]
        self.steps = 0

    def advance(self, ids):
        self.steps += 1
        self.prefixes = [(*prefix, token) for prefix, token in zip(self.prefixes, ids[0].tolist(), strict=True)]
        rows = [[self.script(prefix[1:]).get(token, 0.0) for token in range(6)] for prefix in self.prefixes]
        return torch.tensor([rows]).log()

    def keep(self, hypotheses, sentences):
        self.prefixes = [self.prefixes[row] for row in hypotheses.tolist()]


@pytest.mark.parametrize("alpha", [0.0, 0.6, 2.0])
@pytest.mark.parametrize("seed", range(3))
def test_a_wide_beam_equals_exhaustive_search(seed, alpha):
    network, source = tiny_network(seed, vocab_size=6), [3, 5, 4, END]
    scored = []
    for length in range(1, 5):
        outputs = torch.tensor([[START, *ids, END] for ids in product((3, 4, 5), repeat=length)])
        log_probs = network(torch.tensor([source] * len(outputs)), outputs[:, :-1]).log_softmax(-1)
        scores = log_probs.gather(2, outputs[:, 1:, None]).sum((1, 2)) / ((5 + length + 1) / 6) ** alpha
        scored += zip(scores.tolist(), outputs[:, 1:-1].tolist(), strict=True)
    best = sorted(scored, reverse=True)[:10]
    [found] = search(network, [source], [4], n_best=10, beam=81, alpha=alpha)
    assert [hypothesis.ids for hypothesis in found] == [ids for _, ids in best]
    assert [hypothesis.score for hypothesis in found] == pytest.approx([score for score, _ in best])


@pytest.mark.parametrize("seed", range(4))
def test_a_beam_of_one_is_greedy(seed):
    network, source, greedy = tiny_network(seed, vocab_size=7), [3, 4, END], []
    while len(greedy) < 12:
        logits = network(torch.tensor([source]), torch.tensor([[START, *greedy]]))[0, -1].detach()
        logits[[0, START] if greedy else [0, START, END]] = -math.inf
        if logits.argmax() == END:
            break
        greedy.append(int(logits.argmax()))
    assert search(network, [source], [12], beam=1)[0][0].ids == greedy


@settings(max_examples=12)
@given(st.lists(st.lists(st.integers(3, 8), min_size=1, max_size=12), min_size=2, max_size=4), st.integers(1, 4))
def test_output_does_not_depend_on_the_batch_or_on_n_best(sources, beam):
    network = tiny_network(vocab_size=9, encoder_layers=1, decoder_layers=1)
    limits = [len(source) + 2 for source in sources]
    together = search(network, sources, limits, n_best=beam, beam=beam, alpha=1.5)
    for source, limit, found in zip(sources, limits, together, strict=True):
        [alone] = search(network, [source], [limit], n_best=beam, beam=beam, alpha=1.5)
        assert [hypothesis.ids for hypothesis in found] == [hypothesis.ids for hypothesis in alone]
        assert found[0].ids == search(network, [source], [limit], beam=beam, alpha=1.5)[0][0].ids
        assert all(1 <= len(hypothesis.ids) <= limit for hypothesis in found)


@pytest.mark.parametrize("n_best", [1, 2])
def test_a_longer_hypothesis_that_wins_after_the_penalty_is_waited_for(n_best):
    def script(prefix):
        if not prefix:
            return {3: 0.55, 4: 0.45}
        return {4: 1.0} if prefix[0] == 4 and len(prefix) < 9 else {END: 1.0}

    [found] = beam_search(ScriptedDecoder(script), [20], SYMBOLS, SearchConfig(beam=2), n_best)
    assert found[0].ids == [4] * 9
    assert found[0].score == pytest.approx(math.log(0.45) / (15 / 6) ** 0.6)


def test_search_stops_once_nothing_alive_can_win():
    decoder = ScriptedDecoder(lambda prefix: {END: 0.99, 4: 0.01} if prefix else {3: 0.9, 4: 0.1})
    [[best]] = beam_search(decoder, [50], SYMBOLS, SearchConfig())
    assert (best.ids, best.hit_limit, decoder.steps) == ([3], False, 2)


def test_a_model_that_never_ends_is_cut_at_the_limit_and_flagged():
    [[best]] = beam_search(ScriptedDecoder(lambda prefix: {3: 0.9, 4: 0.1}), [7], SYMBOLS, SearchConfig())
    assert (best.ids, best.hit_limit) == ([3] * 7, True)


@pytest.mark.parametrize("prefix", [[4], [5, 3], [0, 4], [3, 3, 5, 4]])
def test_a_prefix_gives_the_best_outputs_that_begin_with_it(prefix):
    network, source = tiny_network(vocab_size=6), [3, 5, 4, END]
    scored = []
    for length in range(5 - len(prefix)):
        outputs = torch.tensor([[START, *prefix, *ids, END] for ids in product((3, 4, 5), repeat=length)])
        log_probs = network(torch.tensor([source] * len(outputs)), outputs[:, :-1]).log_softmax(-1)
        totals = log_probs.gather(2, outputs[:, 1:, None]).sum((1, 2))
        scored += zip(totals.tolist(), outputs[:, 1:-1].tolist(), strict=True)
    best = sorted(scored, reverse=True)[:5]
    decoder = CachedDecoder([network], Packed.of([[4, END], source], CPU))
    plain, found = beam_search(decoder, [3, 4], SYMBOLS, SearchConfig(beam=27, alpha=0), 5, prefixes=[[], prefix])
    assert [hypothesis.ids for hypothesis in found] == [ids for _, ids in best]
    assert [hypothesis.log_probability for hypothesis in found] == pytest.approx([total for total, _ in best])
    assert plain[0].ids == search(network, [[4, END]], [3], beam=27, alpha=0)[0][0].ids


def test_a_prefix_longer_than_the_limit_is_refused():
    with pytest.raises(ValueError, match="prefix of 3 tokens"):
        beam_search(ScriptedDecoder(lambda prefix: {END: 1.0}), [2], SYMBOLS, SearchConfig(), prefixes=[[3, 3, 3]])


@given(st.integers(1, 6000), st.integers(1, 12), st.integers(0, 99))
def test_the_likeliest_tokens_are_those_of_a_full_sort(size, count, seed):
    torch.manual_seed(seed)
    log_probs = torch.randn(4, 2, size)
    log_probs[1, :, -3:] += 9  # past the last whole block
    log_probs[2, :, :20] += 9  # all in one block
    log_probs[3, :, 1:] = -math.inf
    best, tokens = likeliest_tokens(log_probs, count)
    assert torch.equal(best, log_probs.sort(descending=True).values[..., :count])
    assert torch.equal(log_probs.gather(2, tokens), best)
    assert tokens.sort().values.diff().all()
