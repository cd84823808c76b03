"""t5-small and flan-t5-small, as published."""

import gzip
import re

import pytest

import workers
from model.config import SearchConfig
from tests.command import transduce
from tests.public_models import (
    ENGLISH,
    FRENCH,
    GERMAN,
    REAL,
    SPANISH,
    our_input,
    our_logits,
    real_model,
    their_greedy,
    their_input,
    their_logits,
)
from workers.models.folder import read_description
from workers.pretrained.cache import imported
from workers.translation.requests import TextRequest

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=REAL)
def both(request):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    ours = workers.load(real_model(request.param), "cpu", source="en", target="de")
    theirs = (
        kind.from_pretrained(request.param, local_files_only=True) for kind in (AutoModelForSeq2SeqLM, AutoTokenizer)
    )
    return ours, *theirs


@pytest.fixture(scope="module")
def t5():
    return workers.load(real_model(REAL[0]), "cpu", "auto")


def test_ids_logits_and_greedy_output_are_transformers_own(both):
    ours, model, tokenizer = both
    for text in (*ENGLISH, *GERMAN, *FRENCH, *SPANISH, "Привет, 世界 ﬁ…"):
        assert our_input(ours, text) == their_input("t5", tokenizer, text)
    (source, _), target = our_input(ours, " ".join(ENGLISH[:12])), ours.target_ids(" ".join(GERMAN[:10]))
    assert min(len(source), len(target)) > ours.network.config.relative_distance
    assert (our_logits(ours, source, target) - their_logits(model, source, target)).abs().max() < 1e-4
    for text, found in zip(ENGLISH[:3], ours.search(ENGLISH[:3], SearchConfig(beam=1)), strict=True):
        assert found.text == tokenizer.decode(
            their_greedy(model, our_input(ours, text)[0], [], 60, [tokenizer.unk_token_id])
        )


def test_the_ids_are_transformers_own_on_news(both, shared_data):
    ours, _, tokenizer = both
    files = sorted((shared_data / "wmt").glob("newstest2014.*.gz"))
    lines = [line for path in files for line in gzip.decompress(path.read_bytes()).decode().split("\n")]
    lines += (shared_data / "formats" / "anki-3col.en-mr.tsv").read_text().split("\t")
    assert list(map(ours.tokenizer.encode_sentence, lines)) == tokenizer(lines).input_ids


def test_the_revision_and_the_licence_are_recorded():
    folder = imported(real_model(REAL[0]))
    ancestor = read_description(folder).ancestor
    assert re.fullmatch(f"hf:{REAL[0]}@[0-9a-f]{{40}}", ancestor.name) and ancestor.licence == "apache-2.0"
    assert imported(ancestor.name) == folder


def test_one_model_has_three_directions(t5):
    written = [t5.translate("The house is small.", target=target) for target in ("de", "fr", "ro")]
    assert written == ["Das Haus ist klein.", "La maison est petite.", "Casa este mică."]


def test_markup_terms_and_alignments_fit_a_real_translation(t5):
    text = "The <b>house</b> has a red door."
    request = TextRequest(text, "html", glossary={"door": "Pforte"}, alignments=True)
    [result] = t5.towards("en", "de").translate_requests([request], t5.decode)
    assert result.text == "Das <b>Haus</b> hat eine rote Pforte."
    links = {(text[slice(*pair.source)], result.text[slice(*pair.target)]) for pair in result.alignments}
    assert {("house", "Haus"), ("red", "rote"), ("door", "Pforte")} <= links


def test_a_name_keeps_the_letters_that_the_vocabulary_lacks(t5):
    written = t5.translate("President Piñera met Mr Wałęsa on Monday.", target="de")
    assert "Piñera" in written and "Wałęsa" in written


def test_a_long_sentence_is_translated_to_its_end(t5):
    clauses = [text[0].lower() + text[1:-1] for text in ENGLISH[10:20]]
    with pytest.warns(UserWarning, match="in parts"):
        written = t5.translate(f"They say that {', and '.join(clauses[:-1])}, and that the dog sleeps.", target="de")
    assert len(t5.tokenizer.encode(written)) > 113 and "Hund" in written


def test_a_made_up_number_is_barred_in_french_too(t5):
    french = t5.towards("en", "fr")
    assert {"3", "2000"} <= set(french._attempts._number_tokens.values())


def test_the_command_asks_for_a_direction_and_then_translates():
    model = real_model(REAL[0])
    assert "en to de/fr/ro. Choose with --target" in transduce("translate", model, expect=2).stderr
    done = transduce("translate", model, "--source", "en", "--target", "de", stdin="The committee meets on Tuesday.\n")
    assert re.fullmatch(r"Der Ausschu(ss|ß) .*Dienstag.*\.\n", done.stdout)
