from dataclasses import replace

import pytest
import torch
from ruamel.yaml import YAML

import workers
from model.config import SearchConfig
from model.transformer import Transformer
from tests.command import transduce
from tests.public_models import ENGLISH, GERMAN, our_input, our_logits, their_input, their_logits
from tests.toy import untrained_model
from workers.models.folder import read_description
from workers.models.networks import save_model
from workers.pretrained.cache import imported
from workers.pretrained.exporting import export_model
from workers.pretrained.layout import Unfit
from workers.pretrained.model_card import model_card

pytestmark = pytest.mark.slow


def exported(folder, destination):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    destination.mkdir()
    export_model(folder, read_description(folder), destination)
    model, found = AutoModelForSeq2SeqLM.from_pretrained(destination, output_loading_info=True)
    assert not any(found.values())
    return model.eval(), AutoTokenizer.from_pretrained(destination)


def test_an_import_with_new_characters_goes_back_to_transformers_and_returns(public, tmp_path):
    text, about = "Señor {} Prices have risen.", read_description(imported(str(public.folder)))
    tokenizer = public.ours.tokenizer.extended([(text, "")])
    torch.manual_seed(0)
    network = Transformer(replace(about.model, vocab_size=tokenizer.size))
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    save_model(tmp_path / "ours", network, tokenizer, SearchConfig(), about.directions, {}, ancestor=about.ancestor)
    ours = workers.load(tmp_path / "ours", source="en", target="de")
    model, their_tokenizer = exported(tmp_path / "ours", tmp_path / "theirs")
    back = workers.load(tmp_path / "theirs", source="en", target="de")
    ids = [*range(tokenizer.size)]
    # Only M2M-100's rows change places.
    order = [
        back.tokenizer.pieces.index(piece) if piece in back.tokenizer.pieces else None for piece in tokenizer.pieces
    ]
    assert order == ids or public.family == "m2m_100"
    for each in (text, *ENGLISH[:10]):
        assert our_input(back, each) == their_input(public.family, their_tokenizer, each)
    (source, forced), target = our_input(ours, text), ours.target_ids(GERMAN[0])
    their_source, their_forced = their_input(public.family, their_tokenizer, text)
    expected = our_logits(ours, source, [*forced, *target])
    found = their_logits(model, their_source, [*their_forced, *target])
    assert (found.sort().values - expected.sort().values).abs().max() < 1e-4
    assert back.score(text, GERMAN[0]) == pytest.approx(ours.score(text, GERMAN[0]), abs=1e-3)


@pytest.mark.parametrize("shape", [{}, {"norm": "pre"}, {"activation": "swish", "tied_output": False}])
def test_our_own_model_gives_the_same_logits_in_transformers(tmp_path, shape):
    untrained_model(tmp_path / "ours", **shape)
    ours, text = workers.load(tmp_path / "ours"), "one two Ü three"
    model, tokenizer = exported(tmp_path / "ours", tmp_path / "theirs")
    source, target = ours.sentence_ids(text), ours.target_ids("eins zwei")
    assert tokenizer(text).input_ids == source
    assert tokenizer.decode(source, skip_special_tokens=True) == text
    assert (their_logits(model, source, target) - our_logits(ours, source, target)).abs().max() < 1e-4


@pytest.mark.parametrize("shape", [{"attention": "additive"}, {"d_k": 3}, {"positions": "learned"}, {"biases": False}])
def test_what_no_layout_holds_is_refused_by_its_key(tmp_path, shape):
    untrained_model(tmp_path / "ours", **shape)
    with pytest.raises(Unfit, match=f"model.{next(iter(shape))}="):
        exported(tmp_path / "ours", tmp_path / "theirs")


@pytest.mark.parametrize("runtime", ["transformers", "ctranslate2"])
def test_every_export_has_a_card(tiny, tmp_path, runtime):
    transduce("export", tiny("t5").folder, tmp_path / "out", "--format", runtime)
    _, matter, card = (tmp_path / "out" / "README.md").read_text().split("---\n")
    assert YAML(typ="safe").load(matter)["language"] == ["en", "de", "fr"]
    assert "`translate English to French:`" in card and "states no licence" in card
    assert str(tiny("t5").folder.parent) not in card


def test_a_card_tells_parent_data_and_scores(tiny):
    about = read_description(imported(str(tiny("marian").folder)))
    ancestor = about.ancestor.model_copy(update={"name": "hf:org/name@abc", "licence": "cc-by-nc-4.0"})
    origin = {
        "parent": "/private/parent",
        "corpora": [{"files": ["a`b\n# c.tmx"], "pairs": 1200, "source": "en", "target": "de"}],
        "metrics": {"dev_bleu": 30.0, "dev_perplexity": 4.0, "parent_general_bleu": 20.5},
        "signature": "nrefs:1|case:mixed",
    }
    card = model_card(
        about.model_copy(update={"ancestor": ancestor, "origin": origin}), tiny("marian").ours.tokenizer, "x"
    )
    for part in (
        'base_model: "org/name"',
        "from `parent`",
        "`a b # c.tmx`: 1,200 pairs",
        "Dev: BLEU 30.00",
        "General before: BLEU 20.50",
        "nrefs:1",
        "no commercial use",
    ):
        assert part in card
