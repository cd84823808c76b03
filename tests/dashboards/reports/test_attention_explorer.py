import base64

import numpy as np
import pytest

import workers
from dashboards.reports.attention_explorer import END, START, attention_view, plan_of, sentences_of
from model.attention_maps import attention_maps
from tests.toy import untrained_model
from workers.base.errors import BadInput


@pytest.fixture(scope="module")
def translator(tmp_path_factory):
    return workers.load(untrained_model(tmp_path_factory.mktemp("attention") / "model", decoder_layers=2), "cpu")


def test_the_view_holds_the_networks_weights_under_their_words(translator):
    source, target = "one two three", "eins zwei"
    [view] = attention_view(translator, [source], [target])["sentences"]
    ids = map(translator.sentence_ids, (source, target))
    maps = attention_maps(translator.network, *ids, translator.tokenizer.start_id)
    for kind, layers in (("encoder", 1), ("decoder", 2), ("cross", 2)):
        shown = view[kind]
        weights = np.frombuffer(base64.b64decode(shown["weights"]), "<u2") / 65_535
        shape = layers, 2, len(shown["queries"]), len(shown["keys"])
        np.testing.assert_allclose(weights.reshape(shape), getattr(maps, kind), atol=1e-5)

    def spelled(labels):
        return " ".join(labels).replace(" ·", "").replace("␣ ", "")

    assert (spelled(view["cross"]["keys"]), spelled(view["cross"]["queries"])) == (f"{source} {END}", f"{target} {END}")
    assert spelled(view["decoder"]["keys"]) == f"{START} {target}"


def test_the_sentences_are_those_that_translation_searches(translator):
    plan = plan_of(translator, "- A dog runs. Dr. Lee reads.\r\n\u200b\n3.50\n Hi\tthere")
    assert sentences_of(plan) == ["A dog runs.", "Dr. Lee reads.", "Hi", "there"]


@pytest.mark.parametrize(
    ("text", "words"),
    [(" \u200b", "no words"), ("One. " * 9, "8 sentences"), ("x" * 5001, "5,000"), ("a\udcff", "surrogate")],
)
def test_what_cannot_be_shown_is_refused(translator, text, words):
    with pytest.raises(BadInput, match=words):
        plan_of(translator, text)


def test_a_sentence_too_long_to_draw_is_refused(translator):
    with pytest.raises(BadInput, match="128 subwords"):
        attention_view(translator, ["one " * 200], ["eins"])
