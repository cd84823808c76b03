import numpy as np
import pytest

import workers
from model.search.hypotheses import Hypothesis
from tests.toy import untrained_model
from tests.workers.translation.prose import ENGLISH, GERMAN
from workers.base.directions import Directions
from workers.engines.engine import Engine
from workers.engines.predictor import LoadedModel
from workers.tokenizers.subwords import Tokenizer
from workers.translation.requests import TextRequest
from workers.translation.source.segments import NAMES
from workers.translation.target.alignment import Draft
from workers.translation.translator import Translator


class ScriptedEngine(Engine):
    """Writes what `script` makes of each source's text, after the prefix."""

    name = "scripted"

    def __init__(self, model, script):
        super().__init__(model.members, model.tokenizer)
        self.script, self.sources = script, []

    def search(self, sources, limits, config, n_best, batch_size, prefixes=None, banned=(), cue=None):
        found = []
        for source, prefix in zip(sources, prefixes or [[]] * len(sources), strict=True):
            self.sources.append(self.tokenizer.decode(source))
            ids = prefix + self.tokenizer.encode(self.script(self.sources[-1]))
            found.append([Hypothesis(ids, -1.0 - rank, -1.0 - rank, False) for rank in range(n_best)])
        return found


class Scripted(Translator):
    def ask(self, text, **options):
        return self.translate_requests([TextRequest(text, **options)], self.decode)[0]


@pytest.fixture(scope="session")
def translator(tmp_path_factory):
    return workers.load(untrained_model(tmp_path_factory.mktemp("untrained") / "model"))


@pytest.fixture(scope="session")
def scripted(translator):
    """A translator whose output is scripted, and whose attention is an untrained network's."""

    def make(script=str.upper, language="en"):
        engine = ScriptedEngine(translator, script)
        return Scripted(
            LoadedModel(translator.network, translator.tokenizer, translator.decode, Directions.of(language, "de")),
            engine,
        )

    return make


@pytest.fixture(scope="session")
def literate(tmp_path_factory):
    """As `scripted`, with a vocabulary of ordinary words. By default it writes what it reads."""
    tokenizer = Tokenizer.learn([*ENGLISH, *GERMAN] * 20, 1000)
    model = workers.load(untrained_model(tmp_path_factory.mktemp("literate") / "model", tokenizer=tokenizer))

    def make(script=str, source="en", target="de"):
        return Scripted(
            LoadedModel(model.network, tokenizer, model.decode, Directions.of(source, target)),
            ScriptedEngine(model, script),
        )

    return make


@pytest.fixture
def exact_attention(monkeypatch):
    """Each word of a translation attends to the source words that are spelled like it."""

    def weights(draft, start, end):
        words = [draft.segment.text[slice(*span)].upper() for span in draft.source_words]
        matches = np.array([word == draft.text[start:end].upper() for word in words]) + 1e-9
        return matches / matches.sum()

    monkeypatch.setattr(Draft, "weights", weights)


@pytest.fixture
def reverser(scripted, exact_attention):
    """Turns the words round and puts all but stand-ins in capitals."""
    return scripted(lambda text: " ".join(word if word in NAMES else word.upper() for word in text.split()[::-1]))
