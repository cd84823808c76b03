import json
import math
import shutil

import pytest
import torch

import workers
from model.config import SearchConfig
from tests.toy import toy_pairs, untrained_model
from workers.base.errors import BadInput, WorkFailed
from workers.tasks.evaluation import measure, summarize
from workers.translation.results import LIMIT_WARNING, SPLIT_WARNING

pytestmark = pytest.mark.filterwarnings("ignore:text \\d+")


@pytest.fixture
def folder(tmp_path):
    return untrained_model(tmp_path / "model")


def test_results_keep_their_order_whatever_the_batch(translator):
    texts = ["one two three four five six one two three", "two", "", "four five six one two", "six " * 60]
    alone = [translator.translate(text) for text in texts]
    assert translator.translate(texts) == translator.translate(texts, batch_size=2) == alone
    assert len(set(alone)) == len(texts)


def test_blank_input_stays_blank_and_other_input_does_not(translator):
    *blank, text = translator.translate(["", "  ", "\u200b", "\ufeff\t", "Hi."])
    assert blank == [""] * 4
    assert text


def test_a_byte_order_mark_changes_nothing(translator):
    assert translator.translate("\ufeffone two") == translator.translate("one two")


def test_lines_of_one_text_are_translated_apart(translator):
    assert translator.translate("one\n\ntwo six") == "\n".join(translator.translate(["one", "", "two six"]))


def test_an_over_long_line_is_translated_in_parts_and_flagged(tmp_path):
    translator = workers.load(untrained_model(tmp_path / "model", positions="learned", max_positions=16))
    results = translator.search(["one", "two six " * 100, "four"], translator.decode)
    assert [SPLIT_WARNING in result.warnings for result in results] == [False, True, False]
    assert len(results[1].text) > 100


def test_reaching_the_length_limit_warns(translator):
    with pytest.warns(UserWarning, match=LIMIT_WARNING):
        translator.translate("one two", beam=1)


def test_n_best_is_sorted_and_starts_with_the_plain_result(translator):
    [result] = translator.search(["one two"], SearchConfig(extra_length=3), n_best=4)
    assert [c.score for c in result.candidates] == sorted((c.score for c in result.candidates), reverse=True)
    assert (len(result.candidates), result.text) == (4, translator.translate("one two"))


def test_perplexity_is_that_of_the_plain_likelihood(translator):
    pairs, losses = toy_pairs(7), []
    for pair in pairs:
        source, target = (torch.tensor([translator.tokenizer.encode_sentence(side)]) for side in pair)
        inputs = torch.cat([torch.tensor([[translator.tokenizer.start_id]]), target[:, :-1]], 1)
        losses += torch.nn.functional.cross_entropy(
            translator.network(source, inputs)[0], target[0], reduction="none"
        ).tolist()
    evaluation = summarize(measure(translator, pairs, translator.decode), "de")
    assert evaluation.perplexity == pytest.approx(math.exp(sum(losses) / len(losses)), rel=1e-4)


@pytest.mark.parametrize(
    "call",
    [
        lambda translator: translator.translate("one", beam=0),
        lambda translator: translator.translate("one", alpha=float("nan")),
        lambda translator: translator.translate(["one", None]),
        lambda translator: translator.translate("lone \ud800 surrogate"),
        lambda translator: translator.score(["one", "two"], ["eins"]),
    ],
)
def test_bad_arguments_are_refused(translator, call):
    with pytest.raises(BadInput):
        call(translator)


def test_weights_that_are_not_numbers_give_an_error_and_no_text(folder):
    translator = workers.load(folder)
    translator.network.embedding.weight.data.fill_(math.nan)
    with pytest.raises(WorkFailed, match="not finite"):
        translator.translate("one")


def test_another_models_tokenizer_of_the_same_size_is_refused(folder, tmp_path):
    other = untrained_model(tmp_path / "other", seed=1)
    assert workers.load(other).tokenizer.size == workers.load(folder).tokenizer.size
    shutil.copy(other / "tokenizer.model", folder)
    with pytest.raises(BadInput, match=r"tokenizer\.model .* another model"):
        workers.load(folder)


@pytest.mark.parametrize("name", ["weights.safetensors", "model.json", "tokenizer.model"])
def test_a_truncated_or_missing_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:100])
    with pytest.raises(BadInput, match=name):
        workers.load(folder)
    (folder / name).unlink()
    with pytest.raises(BadInput, match=name):
        workers.load(folder)


def test_a_later_format_asks_for_an_upgrade(folder):
    (folder / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(BadInput, match="Upgrade"):
        workers.load(folder)
