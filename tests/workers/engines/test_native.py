import gc
import os
import platform
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

import workers
from model.config import Cue, SearchConfig, TransformerConfig
from model.kernels.compiler import built
from model.positions import RelativePositions
from tests.toy import toy_pairs, untrained_model
from tests.workers.engines.engines import FOLDER, SOURCES, likelihood, open_engine, opened, outputs, untrained
from workers.base.errors import BadInput, WorkFailed
from workers.engines.members import LiveNetwork
from workers.engines.native import converted, library
from workers.engines.native.engine import NativeEngine
from workers.engines.native.position_tables import buckets_by_distance

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the native engine is for x86")

# Each processor that has more can also run the code for these.
NO_VNNI = ("avx512vnni", "avxvnni")
INSTRUCTIONS = {"all": (), "no VNNI": NO_VNNI, "AVX2": ("avx512f", *NO_VNNI), "AVX2 with VNNI": ("avx512f",)}
CHOICES = {
    "d_model": [7, 16, 72],
    "d_ff": [5, 32, 70],
    "heads": [1, 2, 3, 6, 8, 32],
    "d_k": [1, 4, 19],
    "d_v": [2, 16, 35],
    "encoder_layers": [1, 2],
    "decoder_layers": [1, 3],
    "attention": ["scaled_dot", "dot", "additive"],
    "norm": ["pre", "post"],
    "norm_kind": ["layer", "rms"],
    "positions": ["sinusoidal", "learned", "fairseq", "relative"],
    "activation": ["relu", "swish", "gelu", "gated_gelu"],
    "attention_window": [None, None, 1, 3],
    "biases": [True, False],
    "tied_output": [True, False],
    "output_bias": [True, False],
}


def any_network(tokenizer, seed):
    kind = {key: random.Random(f"{seed} {key}").choice(values) for key, values in CHOICES.items()}
    if kind["positions"] == "relative":
        kind |= {"attention_window": None, "relative_buckets": 6, "relative_distance": 5}
    network = untrained(tokenizer, seed=seed, **kind)
    for weight in network.parameters():  # so that no bias is zero, and no gain one
        weight.data += 0.1 * torch.randn(weight.shape) * (weight.dim() == 1)
    return network


def native(name, network, tokenizer, without=(), threads=1):
    return NativeEngine(name, [LiveNetwork(network)], tokenizer, threads, without)


@pytest.mark.parametrize("seed", range(24))
def test_in_float32_it_is_the_pytorch_engine_for_any_architecture(tokenizer, seed):
    network, rules = any_network(tokenizer, seed), random.Random(seed)
    config = SearchConfig(beam=rules.randint(1, 5), alpha=rules.choice([0, 0.6, 2]))
    cue = rules.choice([Cue(), Cue((270, 271), (272,))])
    asked = SOURCES, [9, 4, 6], config, config.beam, 2, [[], [291, 292], []], [300, 301], cue
    engine = native("native", network, tokenizer, INSTRUCTIONS["AVX2" if seed % 2 else "all"])
    reference = opened("pytorch", network, tokenizer)
    found, expected = engine.search(*asked), reference.search(*asked)
    assert outputs(found) == outputs(expected)
    assert [each.score for own in found for each in own] == pytest.approx(
        [e.score for own in expected for e in own], abs=1e-3
    )
    pair = SOURCES[0], [291, 292, 293, 291], cue
    np.testing.assert_allclose(engine.alignment(*pair), reference.alignment(*pair), atol=1e-4)


@pytest.mark.parametrize("beam", [1, 2, 4])
def test_it_stops_where_our_search_does_on_a_trained_model(trained, tokenizer, beam):
    sources = [tokenizer.encode(source) for source, _ in toy_pairs(50, seed=3)]
    asked = sources, [len(each) + 6 for each in sources], SearchConfig(beam=beam, alpha=1.0), min(2, beam), 7
    assert outputs(opened("native", trained, tokenizer).search(*asked)) == outputs(
        opened("pytorch", trained, tokenizer).search(*asked)
    )


@pytest.mark.parametrize("without", INSTRUCTIONS.values(), ids=INSTRUCTIONS)
def test_in_8_bits_it_stays_near_and_clips_nothing_with_any_instructions(tokenizer, without):
    extreme = untrained(tokenizer, d_model=64, d_ff=63)
    for matrix in (parameter for parameter in extreme.parameters() if parameter.dim() == 2):
        matrix.data = matrix.data.abs().mean(1, keepdim=True) * matrix.data.sign()  # each is its row's largest
        matrix.data[::3, 0::4] = matrix.data[::3, 3::4] = 0
    for network in (extreme, *(any_network(tokenizer, seed) for seed in range(6))):
        found = native("native-int8", network, tokenizer, without).search(
            SOURCES, [3] * 3, SearchConfig(), 1, 8, [[305] * 3] * 3
        )
        expected = [likelihood(network, tokenizer, source, [305] * 3) for source in SOURCES]
        assert [best.log_probability for [best] in found] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("name", ["native", "native-int8"])
def test_no_bit_of_a_result_depends_on_its_batch_or_on_the_threads(tokenizer, name, monkeypatch):
    monkeypatch.setattr("workers.engines.native.engine.LARGE_PARAMETERS", 0)
    network = untrained(tokenizer, d_model=256, d_ff=1024, heads=4, encoder_layers=1, decoder_layers=1)
    rules = random.Random(0)
    sources = [rules.choices(range(270, 320), k=rules.choice([0, 1, 5, 30, 210])) for _ in range(14)]
    limits = [rules.randint(1, 9) for _ in sources]
    one, three = (native(name, network, tokenizer, threads=count) for count in (1, 3))
    expected = one.search(sources, limits, SearchConfig(), 2, 1)
    assert (
        three.search(sources, limits, SearchConfig(), 2, 3)
        == one.search(sources, limits, SearchConfig(), 2, 64)
        == expected
    )
    assert [
        three.search([source], [limit], SearchConfig(), 2, 1)[0] for source, limit in zip(sources, limits, strict=True)
    ] == expected


@pytest.mark.parametrize(("buckets", "far"), [(32, 128), (4, 3), (64, 256), (16, 64), (32, 20), (10, 1000)])
@pytest.mark.parametrize("causal", [True, False])
def test_distances_fall_into_the_networks_own_buckets(buckets, far, causal):
    config = TransformerConfig(vocab_size=2, positions="relative", relative_buckets=buckets, relative_distance=far)
    expected = RelativePositions(config, causal)._buckets(torch.arange(-far, far + 1))
    assert buckets_by_distance(config, causal).tolist() == expected.tolist()


def test_an_id_that_the_network_lacks_never_reaches_the_c_code(trained, tokenizer):
    engine = opened("native-int8", trained, tokenizer)
    for rules in ({"prefixes": [[-1]]}, {"banned": [tokenizer.size]}, {"cue": Cue((), (10**6,))}):
        with pytest.raises(IndexError):
            engine.search([[290]], [3], SearchConfig(), 1, 1, **rules)


def test_a_search_that_is_dropped_or_interrupted_ends_its_threads(tokenizer):
    def threads():  # by id, as those of earlier tests may end meanwhile
        return {thread.id for thread in psutil.Process().threads()}

    engine, before = native("native-int8", untrained(tokenizer), tokenizer, threads=2), threads()
    endless = [[290] * 200] * 3000, [1000] * 3000, SearchConfig(beam=16), 1, 8, [[291] * 1000] * 3000
    waiting = engine.start(*endless)
    assert len(threads() - before) == 2
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
            waiting()
    finally:
        signal.signal(signal.SIGVTALRM, previous)
    engine.start(*endless)
    gc.collect()
    time.sleep(0.05)  # a thread that has been joined is listed a moment longer
    assert threads() <= before


def test_without_a_compiler_ctranslate2_takes_over_and_says_why(trained, tokenizer, monkeypatch):
    monkeypatch.setenv("CC", "/no/such/compiler")
    monkeypatch.setattr("workers.engines.native.engine.library", library.library.__wrapped__)
    engine = open_engine("auto", FOLDER, trained, tokenizer)
    assert engine.name == "ctranslate2-int8"
    assert "needs a C compiler" in engine.notice


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setenv("TRANSDUCE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(converted, "CACHED_PARAMETERS", 0)
    return untrained_model(tmp_path / "model")


def translated(folder):
    translator = workers.load(folder, "cpu", "native-int8")
    assert translator.notice is None
    return translator.search(["one two"], SearchConfig(extra_length=3))


def test_a_model_is_converted_once_and_again_if_that_copy_is_damaged(stored, tmp_path, monkeypatch):
    expected = translated(stored)
    [file] = tmp_path.glob("home/converted/*/weights.bin")
    with monkeypatch.context() as patch:
        patch.delattr(converted, "write_network")
        assert translated(stored) == expected
    whole = file.read_bytes()
    for damaged in (b"", whole[:-64], bytes(64) + whole[64:]):
        file.unlink()
        file.write_bytes(damaged)
        assert translated(stored) == expected and file.read_bytes() == whole


def test_a_library_is_built_once_and_again_if_it_was_cut_short(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "first"))
    (source := tmp_path / "seven.c").write_text("int seven(void) { return 7; }")
    assert built(source, []).seven() == 7
    [kept] = tmp_path.glob("first/transduce/*")
    inode = kept.stat().st_ino
    assert built(source, []).seven() == 7 and kept.stat().st_ino == inode
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "second"))
    (damaged := tmp_path / "second" / "transduce" / kept.name).parent.mkdir(parents=True)
    damaged.write_bytes(kept.read_bytes()[:5000])
    assert built(source, []).seven() == 7
    monkeypatch.setenv("XDG_CACHE_HOME", str(source))  # where nothing can be written
    assert built(source, []).seven() == 7


def test_a_home_that_cannot_be_written_costs_only_time(stored, tmp_path, monkeypatch):
    expected = translated(stored)
    monkeypatch.setenv("TRANSDUCE_HOME", str(stored / "model.json" / "home"))
    assert translated(stored) == expected


def test_a_description_that_does_not_fit_the_weights_is_refused(stored):
    about = stored / "model.json"
    about.write_text(about.read_text().replace('"d_ff": ', '"d_ff": 1'))
    with pytest.raises(BadInput, match="do not fit"):
        workers.load(stored, "cpu", "auto")


def test_late_use_of_pytorch_gets_the_weights_that_were_opened(stored):
    expected = workers.load(stored).score("one", "eins")
    replaced, overwritten = (workers.load(stored, "cpu", "auto") for _ in range(2))
    weights = stored / "weights.safetensors"
    moved = weights.rename(weights.with_name("old"))
    weights.write_bytes(b"another model")
    os.utime(moved, (0, 0))
    assert replaced.score("one", "eins") == expected
    moved.write_bytes(moved.read_bytes()[::-1])
    with pytest.raises(WorkFailed, match="overwritten"):
        overwritten.score("one", "eins")


@pytest.mark.slow
def test_translating_with_tags_never_waits_for_pytorch(stored):
    check = (
        "import sys, workers; model = workers.load(sys.argv[1], 'cpu', 'auto'); "
        "assert '<b>' in model.translate('one <b>two</b> 3', format='html'); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-Wignore", "-c", check, stored], check=True, cwd=Path(__file__).parents[3])
