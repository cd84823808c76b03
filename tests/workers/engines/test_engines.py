import math
import subprocess
import sys
import tempfile
from dataclasses import dataclass, fields

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from model import Transformer, TransformerConfig
from model.config import SearchConfig
from tests.toy import toy_pairs
from tests.workers.engines.engines import FOLDER, SOURCES, likelihood, open_engine, opened, outputs, untrained
from workers.base.errors import BadInput, Diverged
from workers.engines import conversion
from workers.engines.pytorch import TorchEngine

EXACT = ["pytorch", "ctranslate2", "native"]
ALL = [*EXACT, "ctranslate2-int8", "native-int8"]
KINDS = [
    {},
    {"norm": "pre"},
    {"positions": "learned", "max_positions": 12},
    {"attention": "dot"},
    {"heads": 1},
    {"d_k": 2},
    {"d_v": 2},
    {"d_k": 9, "d_v": 9},
    {"d_model": 15, "d_ff": 7, "heads": 2, "d_k": 5, "d_v": 3, "attention": "dot", "norm": "pre", "decoder_layers": 1},
    {"d_model": 7, "heads": 1, "d_k": 1, "d_v": 11, "encoder_layers": 3, "positions": "learned"},
]


@pytest.fixture(scope="module")
def engines(trained, tokenizer):
    """By name, then by model. The unruly one likes banned tokens, ending at once and never ending."""
    unruly = untrained(tokenizer, seed=3)
    unruly.embedding.weight.data[[*tokenizer.banned_ids, tokenizer.end_id]] *= 2
    networks = {"trained": trained, "unruly": unruly}
    return {name: {kind: (opened(name, n, tokenizer), n) for kind, n in networks.items()} for name in ALL}


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_float32_scores_equal_ours_for_every_kind_of_model(tokenizer, kind):
    network = untrained(tokenizer, **kind)
    results = opened("ctranslate2", network, tokenizer).search(SOURCES, [11, 4, 6], SearchConfig(), 4, 8)
    for source, found in zip(SOURCES, results, strict=True):
        expected = [likelihood(network, tokenizer, source, hypothesis.ids) for hypothesis in found]
        assert len(found) == 4
        assert [hypothesis.log_probability for hypothesis in found] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_int8_scores_stay_near_ours_and_leave_our_weights_alone(tokenizer, kind):
    network = untrained(tokenizer, **kind)
    results = opened("ctranslate2-int8", network, tokenizer).search(SOURCES, [11, 4, 6], SearchConfig(), 1, 8)
    for source, [best] in zip(SOURCES, results, strict=True):
        expected = likelihood(untrained(tokenizer, **kind), tokenizer, source, best.ids)
        assert likelihood(network, tokenizer, source, best.ids) == expected
        assert best.log_probability == pytest.approx(expected, rel=0.05)


# Words of the toy corpus, a limit, and how many words of the limit are a prefix.
cases = st.lists(
    st.tuples(st.sampled_from(toy_pairs(40, seed=5)), st.integers(1, 14), st.sampled_from([0, 0, 0, 1, 3, 14])),
    min_size=1,
    max_size=5,
)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["trained", "unruly"])
@pytest.mark.parametrize("name", ALL)
@settings(max_examples=12)
@given(cases=cases, beam=st.integers(1, 5), alpha=st.sampled_from([0.0, 0.6, 2.0]))
def test_every_rule_holds_whatever_the_neighbours(engines, tokenizer, name, model, cases, beam, alpha):
    engine, network = engines[name][model]
    config = SearchConfig(beam=beam, alpha=alpha)
    sources, limits = [tokenizer.encode(pair[0]) for pair, _, _ in cases], [limit for _, limit, _ in cases]
    prefixes = [tokenizer.encode(pair[1])[: min(length, limit)] for pair, limit, length in cases]
    together = engine.search(sources, limits, config, beam, 8, prefixes)
    for source, limit, prefix, found in zip(sources, limits, prefixes, together, strict=True):
        assert len({tuple(hypothesis.ids) for hypothesis in found}) == (1 if len(prefix) == limit else beam)
        assert found == sorted(found, key=lambda hypothesis: -hypothesis.score)
        for hypothesis in found:
            ids = hypothesis.ids
            assert 1 <= len(ids) <= limit and hypothesis.hit_limit == (len(ids) == limit)
            assert ids[: len(prefix)] == prefix
            assert not set(ids) & {*tokenizer.banned_ids, tokenizer.end_id}
            assert hypothesis.score == pytest.approx(hypothesis.log_probability / ((6 + len(ids)) / 6) ** alpha)
            if name in EXACT:
                assert hypothesis.log_probability == pytest.approx(
                    likelihood(network, tokenizer, source, ids), abs=1e-3
                )
        assert outputs(engine.search([source], [limit], config, 1, 1, [prefix])) == [[found[0].ids]]
    assert outputs(engine.search(sources, limits, config, beam, 1, prefixes)) == outputs(together)


@pytest.mark.parametrize("name", ALL)
def test_a_confident_model_is_not_stopped_by_its_junk_hypotheses(engines, tokenizer, name):
    pairs = toy_pairs(60, seed=9)
    sources = [tokenizer.encode(source) for source, _ in pairs]
    results, reference = (
        engines[engine]["trained"][0].search(sources, [20] * 60, SearchConfig(), 1, 16) for engine in (name, "pytorch")
    )
    assert sum(tokenizer.decode(best.ids) == target for [best], (_, target) in zip(results, pairs, strict=True)) > 40
    assert sum(ours == theirs for ours, theirs in zip(outputs(results), outputs(reference), strict=True)) >= 58


@pytest.mark.parametrize("name", ALL)
def test_a_prefix_overrules_the_bans(engines, tokenizer, name):
    [[best]] = engines[name]["trained"][0].search([[290]], [5], SearchConfig(), 1, 1, [[tokenizer.unknown_id]])
    assert best.ids[0] == tokenizer.unknown_id


@pytest.mark.parametrize("name", ALL)
def test_a_prefix_past_its_limit_is_refused(engines, name):
    with pytest.raises(ValueError, match="prefix"):
        engines[name]["trained"][0].search([[290]], [1], SearchConfig(), 1, 1, [[291, 292]])


@pytest.mark.parametrize("fast", EXACT[1:])
def test_sources_past_a_table_of_positions_are_still_translated(engines, fast):
    sources, limits = [[], [290] * conversion.SINUSOID_ROWS, [290], [290] * 1023], [3, 3, 2000, 3]
    ours, theirs = (
        engines[name]["trained"][0].search(sources, limits, SearchConfig(), 1, 4) for name in ("pytorch", fast)
    )
    assert outputs(ours)[:3] == outputs(theirs)[:3]
    assert theirs[3]
    assert engines[fast]["trained"][0].search([], [], SearchConfig(), 1, 4) == []


@pytest.mark.parametrize("fast", EXACT[1:])
def test_a_beam_wider_than_the_vocabulary_gives_no_filler(engines, tokenizer, fast):
    engine, network = engines[fast]["trained"]
    [found] = engine.search([[290]], [1], SearchConfig(beam=400), 400, 1)
    assert len(found) == tokenizer.size - len(tokenizer.banned_ids) - 1
    assert found[-1].log_probability == pytest.approx(likelihood(network, tokenizer, [290], found[-1].ids), abs=1e-3)


@pytest.mark.parametrize("name", ALL)
def test_weights_that_are_not_numbers_give_an_error(tokenizer, name):
    network = untrained(tokenizer)
    network.decoder[0].feed_forward.sublayer.expand.weight.data[3, 5] = math.nan
    with pytest.raises(Diverged):
        open_engine(name, FOLDER, network, tokenizer).search(SOURCES, [5] * 3, SearchConfig(), 1, 8)


@dataclass(frozen=True, kw_only=True)
class LaterConfig(TransformerConfig):
    experts: int = 8


def with_a_new_option(tokenizer):
    return Transformer(LaterConfig(**vars(untrained(tokenizer).config)))


def with_a_new_weight(tokenizer):
    network = untrained(tokenizer)
    network.gate = torch.nn.Parameter(torch.ones(tokenizer.size))
    return network


@pytest.mark.parametrize(
    ("name", "build", "reason"),
    [
        ("ctranslate2", lambda tokenizer: untrained(tokenizer, attention="additive"), "model.attention=additive"),
        ("ctranslate2-int8", lambda tokenizer: untrained(tokenizer, attention_window=2), "model.attention_window=2"),
        *((name, with_a_new_option, "model.experts=8") for name in ("auto", "ctranslate2", "native")),
        *((name, with_a_new_weight, "gate") for name in ("auto", "ctranslate2", "native")),
    ],
)
def test_what_cannot_be_converted_falls_back_with_a_notice(tokenizer, name, build, reason):
    engine = open_engine(name, FOLDER, build(tokenizer), tokenizer)
    assert isinstance(engine, TorchEngine)
    assert reason in engine.notice


def test_every_option_of_today_has_been_decided():
    decided = conversion.SIZES | conversion.TRAINING_ONLY | conversion.ANY_VALUE | set(conversion.CHOICES)
    assert decided == {field.name for field in fields(TransformerConfig)}


def test_conversion_leaves_no_file_and_falls_back_when_it_cannot_write(trained, tokenizer, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert open_engine("ctranslate2", tmp_path, trained, tokenizer).name == "ctranslate2"
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert "No such file" in open_engine("ctranslate2", tmp_path, trained, tokenizer).notice


def test_an_unknown_engine_is_refused_with_the_choices(trained, tokenizer):
    with pytest.raises(BadInput, match="ctranslate2-int8"):
        open_engine("onnx", FOLDER, trained, tokenizer)


def test_the_names_can_be_read_without_pytorch():
    check = "import sys, workers.engines; sys.exit('torch' in sys.modules or 'ctranslate2' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
