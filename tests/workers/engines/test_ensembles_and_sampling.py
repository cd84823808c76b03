import math
from collections import Counter

import pytest
import torch
from scipy.stats import chisquare

import workers
from model.config import SearchConfig
from tests.toy import untrained_model
from tests.workers.engines.engines import FOLDER, SOURCES, likelihood, open_engine, opened, outputs, untrained
from workers.base.errors import BadInput
from workers.models.ensembles import member_references
from workers.tokenizers.subwords import Tokenizer
from workers.translation.requests import TextRequest

OURS = ["pytorch", "native"]


@pytest.fixture(scope="module")
def unlike(tokenizer):
    kinds = [{}, {"d_model": 24, "norm": "pre", "decoder_layers": 1}, {"attention_window": 2, "output_bias": True}]
    return [untrained(tokenizer, seed=seed, **kind) for seed, kind in enumerate(kinds)]


def test_an_ensemble_of_unlike_networks_searches_by_the_mean_of_their_logits(unlike, tokenizer):
    ours, fast = (opened(name, unlike, tokenizer).search(SOURCES, [7, 4, 6], SearchConfig(), 3, 2) for name in OURS)
    assert outputs(ours) == outputs(fast)
    for source, found in zip(SOURCES * 2, ours + fast, strict=True):
        expected = [likelihood(unlike, tokenizer, source, each.ids) for each in found]
        assert [each.log_probability for each in found] == pytest.approx(expected, abs=1e-3)
    assert "no ensembles" in open_engine("ctranslate2", FOLDER, unlike, tokenizer).notice


def test_folders_joined_by_a_plus_translate_and_score_together(tmp_path, tokenizer):
    first, second = (untrained_model(tmp_path / name, seed, tokenizer) for seed, name in enumerate(["c++", "b"]))
    both, alone = workers.load(f"{first}+{second}"), [workers.load(each) for each in (first, second)]
    ids = both.tokenizer.encode("one two"), both.tokenizer.encode("eins")
    expected = likelihood([each.network for each in alone], both.tokenizer, *ids)
    assert (
        both.score("one two", "eins")
        == workers.load([first, second]).score("one two", "eins")
        == pytest.approx([expected])
    )
    assert alone[0].score("one two", "eins") != pytest.approx([expected])


def test_models_that_cannot_work_together_are_named(tmp_path, tokenizer):
    first = untrained_model(tmp_path / "first", tokenizer=tokenizer)
    other = untrained_model(tmp_path / "other", tokenizer=Tokenizer.learn(["other words"] * 9, 300))
    with pytest.raises(BadInput, match=r"first and .*other have different tokenizers"):
        workers.load([first, other])
    french = untrained_model(tmp_path / "french", tokenizer=tokenizer)
    about = french / "model.json"
    about.write_text(about.read_text().replace('"de"', '"fr"'))
    with pytest.raises(BadInput, match="share no direction"):
        workers.load([first, french])


def test_a_plus_in_a_folders_name_joins_nothing_and_an_empty_member_is_refused(tmp_path):
    assert member_references("en-de/1+hf:a/b+s3://c/d+e+s3://f") == ["en-de/1", "hf:a/b", "s3://c/d+e", "s3://f"]
    (tmp_path / "2024+1").mkdir()
    assert member_references(f"{tmp_path}/2024+1/mistyped+/b") == [f"{tmp_path}/2024+1/mistyped", "/b"]
    for reference in ("a+", "+a", "a++b", "a+" * 16 + "a"):
        with pytest.raises(BadInput, match="is no ensemble"):
            member_references(reference)


@pytest.mark.parametrize("temperature", [0.5, 1.0])
def test_samples_follow_the_models_probabilities_at_their_temperature(unlike, tokenizer, temperature):
    engine, source, count = opened("native", unlike[0], tokenizer), SOURCES[0], 1500
    configs = (SearchConfig(temperature=temperature, seed=seed) for seed in range(count))
    drawn = Counter(engine.search([source], [1], config, 1, 1)[0][0].ids[0] for config in configs)
    logits = unlike[0](torch.tensor([[*source, tokenizer.end_id]]), torch.tensor([[tokenizer.start_id]]))[0, 0].detach()
    logits[[*tokenizer.banned_ids, tokenizer.end_id]] = -math.inf
    chances, tokens = (logits.double() / temperature).softmax(-1).sort()
    assert not drawn.keys() & {*tokenizer.banned_ids, tokenizer.end_id}
    eighths = (chances.cumsum(0) * 7.999).long()
    seen = torch.bincount(eighths, torch.tensor([drawn[token] for token in tokens.tolist()]).double())
    due = torch.bincount(eighths, chances * count)
    assert chisquare(seen[due > 0], due[due > 0]).pvalue > 0.001


def test_a_sample_depends_on_its_seed_and_sentence_and_on_no_neighbour_or_engine(unlike, tokenizer):
    def sampled(name, sources, seed=7, batch_size=8):
        prefixes = [[291] * (len(source) == 1) for source in sources]
        config = SearchConfig(temperature=0.8, seed=seed)
        return opened(name, unlike[0], tokenizer).search(sources, [6] * len(sources), config, 1, batch_size, prefixes)

    expected = sampled("pytorch", SOURCES)
    for name in (*OURS, "ctranslate2"):
        assert outputs(sampled(name, SOURCES[::-1], batch_size=2))[::-1] == outputs(expected)
    assert outputs(sampled("native", SOURCES, seed=8)) != outputs(expected)
    assert expected[1][0].ids[0] == 291
    for source, [sample] in zip(SOURCES * 2, expected + sampled("native", SOURCES), strict=True):
        assert sample.log_probability == pytest.approx(likelihood(unlike[0], tokenizer, source, sample.ids), abs=1e-3)


def test_several_samples_differ_and_begin_with_the_only_one(tmp_path):
    translator = workers.load(untrained_model(tmp_path / "model"), "cpu", "auto")
    config = SearchConfig(temperature=1.0, extra_length=4)
    [one], [seven] = (translator.translate_requests([TextRequest("one 2 men 1923")], config, count) for count in (1, 7))
    assert seven.candidates[0] == one.candidates[0]
    assert len({each.text for each in seven.candidates}) > 3
