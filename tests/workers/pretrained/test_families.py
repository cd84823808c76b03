"""Each family against transformers, on tiny random models that it saved."""

import math
from dataclasses import replace

import pytest
import torch

import workers
from model.attention_maps import attention_maps
from model.config import SearchConfig
from tests.public_models import (
    ENGLISH,
    FRENCH,
    GERMAN,
    SPANISH,
    our_input,
    our_logits,
    their_greedy,
    their_input,
    their_logits,
)
from workers.base.errors import BadInput
from workers.translation.requests import TextRequest

pytestmark = pytest.mark.slow

ODD_TEXTS = ["ﬁne  Ｗide\u00a0space…", "日本語 and Ελληνικά", "Mun\u0303oz's œuvre {x} 😀"]
LONG = " ".join(ENGLISH[:2])


def test_the_ids_are_transformers_own(public):
    for text in [*ENGLISH, *SPANISH, *ODD_TEXTS]:
        assert our_input(public.ours, text) == their_input(public.family, public.tokenizer, text)
    public.tokenizer.tgt_lang = {"nllb": "deu_Latn"}.get(public.family, "de")
    for text in GERMAN:
        assert [*public.ours.cue.target, *public.ours.target_ids(text)] == public.tokenizer(text_target=text).input_ids
        assert public.ours.tokenizer.decode(public.ours.target_ids(text)) == text


def test_the_logits_and_scores_are_transformers_own(public):
    texts, scores = [(LONG, " ".join(GERMAN[:2])), (ENGLISH[3], "Ja.")], []
    for text, translation in texts:
        (source, forced), target = our_input(public.ours, text), public.ours.target_ids(translation)
        expected = their_logits(public.model, source, [*forced, *target[:-1]])
        assert (our_logits(public.ours, source, [*forced, *target[:-1]]) - expected).abs().max() < 1e-4
        scores.append(expected[len(forced) :].log_softmax(-1)[range(len(target)), target].sum().item())
    assert public.ours.score(*zip(*texts, strict=True)) == pytest.approx(scores, abs=2e-3)
    assert public.ours.network.config.parameter_count == sum(map(torch.numel, public.ours.network.parameters()))


def search(translator, beam, prefixes=None):
    sources = [translator.tokenizer.encode(text) for text in ENGLISH[:5]]
    return translator.engine.search(sources, [20] * 5, SearchConfig(beam=beam), 1, 5, prefixes, (), translator.cue)


def test_greedy_search_is_transformers_own(public):
    for text, [found] in zip(ENGLISH, search(public.ours, 1), strict=False):
        assert found.ids == their_greedy(
            public.model, *our_input(public.ours, text), 20, public.ours.tokenizer.banned_ids
        )


@pytest.mark.parametrize("engine", ["pytorch", "ctranslate2", "native"])
@pytest.mark.parametrize("prefixes", [None, [[40, 41], [], [50], [], []]])
def test_a_beams_scores_are_those_of_a_whole_pass(public, engine, prefixes):
    translator = workers.load(public.folder, "cpu", engine, source="en", target="de")
    assert translator.engine_name == engine
    for text, [found], prefix in zip(ENGLISH, search(translator, 4, prefixes), prefixes or [[]] * 5, strict=False):
        (source, forced), target = our_input(translator, text), [*found.ids, translator.tokenizer.end_id]
        logits = their_logits(public.model, source, [*forced, *found.ids])[len(forced) :]
        assert found.log_probability == pytest.approx(
            logits.log_softmax(-1)[range(len(target)), target].sum().item(), abs=5e-3
        )
        assert found.ids[: len(prefix)] == prefix and set(found.ids).isdisjoint(translator.tokenizer.banned_ids)


def test_attention_is_transformers_own_without_the_cue(public):
    ours = public.ours
    (source, forced), target = our_input(ours, LONG), ours.target_ids(GERMAN[0])
    given = torch.tensor([[ours.tokenizer.start_id, *forced, *target[:-1]]])
    theirs = type(public.model).from_pretrained(public.folder, attn_implementation="eager")
    found = theirs(input_ids=torch.tensor([source]), decoder_input_ids=given, output_attentions=True)
    maps = attention_maps(ours.network, ours.sentence_ids(LONG), target, ours.tokenizer.start_id, ours.cue)
    read, written = len(ours.cue.source), len(forced)
    for own, layers, rows, columns in (
        (maps.encoder, found.encoder_attentions, read, read),
        (maps.decoder, found.decoder_attentions, written, written),
        (maps.cross, found.cross_attentions, written, read),
    ):
        expected = torch.cat(layers)[:, :, rows:, columns:]
        torch.testing.assert_close(own, expected / expected.sum(-1, keepdim=True), atol=1e-4, rtol=1e-3)


def test_marks_terms_and_alignments_hold_whatever_the_model_writes(public):
    text = "The <b>ﬁne…  minister</b> promised {count} jobs."
    request = TextRequest(text, "html", glossary={"jobs": "Ämter"}, alignments=True)
    [result] = public.ours.translate_requests([request], replace(public.ours.decode, extra_length=2))
    assert all(result.text.count(part) == 1 for part in ("<b>", "</b>", "{count}", "Ämter")) and "⁇" not in result.text
    assert math.isfinite(result.candidates[0].score)
    assert all(text[slice(*pair.source)].strip() and result.text[slice(*pair.target)] for pair in result.alignments)


def test_a_token_ends_where_it_does_in_the_text_as_typed(public):
    text, tokenizer = "ﬁne… 日本語  prices", public.ours.tokenizer
    ends = tokenizer.token_ends(tokenizer.encode(text), text)
    assert ends == sorted(ends) and ends[-1] == len(text) and {4, 8} <= {*ends}


def test_a_symbol_in_a_text_is_only_text(public):
    tokenizer = public.ours.tokenizer
    assert set(tokenizer.encode("a </s> <pad> __de__ deu_Latn >>deu<< <2de>")) & tokenizer.symbols <= {
        tokenizer.unknown_id
    }


@pytest.mark.parametrize("family", ["marian-multi", "m2m_100", "nllb", "t5", "madlad"])
def test_each_direction_has_its_cue_on_one_network(tiny, family):
    public = tiny(family)
    undecided = workers.load(public.folder, "cpu")
    french = undecided.towards("ENG", "fr-CA")
    assert our_input(french, ENGLISH[0]) == their_input(family, public.tokenizer, ENGLISH[0], "fr")
    assert french.network is undecided.network and french.engine is undecided.engine
    scores = [undecided.score(ENGLISH[0], FRENCH[0], source="en", target=target) for target in ("fr", "de")]
    assert scores[0] == french.score(ENGLISH[0], FRENCH[0]) != scores[1]
    with pytest.raises(BadInput, match="--target"):
        undecided.translate("Yes.")
    with pytest.raises(BadInput, match="does not translate from en to tlh"):
        undecided.translate("Yes.", source="en", target="tlh")


def test_new_characters_get_new_ids_and_other_text_keeps_its_own(public):
    before = public.ours.tokenizer
    after = before.extended([("Señor {}", "ŒŒ ñ")])
    assert after.pieces[: before.size] == before.pieces and {*"{}Œñ"} <= {*after.pieces[before.size :]}
    assert after.decode(after.for_target.encode("ŒŒ ñ")) == "ŒŒ ñ" and after.decode(after.encode("{}ñ")) == "{}ñ"
    assert all(after.encode(text) == before.encode(text) for text in ENGLISH)
    assert before.extended([(ENGLISH[0], GERMAN[0])]) is before
