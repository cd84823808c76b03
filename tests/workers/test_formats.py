"""Folders written in format version 1 must open in every later release, with the same results."""

import json
import math
from pathlib import Path

import pytest

import workers
from tests.toy import dev_pairs
from workers.base.locations import Location
from workers.dataset.prepared import PreparedData
from workers.training.checkpoints import MOMENTS_FILE, CheckpointStore
from workers.training.delivery import tensors_of

STORED = Path(__file__).parents[1] / "fixtures" / "version-1"


def test_a_model_gives_the_score_that_was_recorded_with_it():
    translator, data = workers.load(STORED / "model"), PreparedData(STORED / "prepared")
    sources, targets = zip(*dev_pairs(data), strict=True)
    tokens = sum(len(translator.sentence_ids(target)) for target in targets)
    recorded = json.loads((STORED / "model" / "model.json").read_text())["origin"]["metrics"]["dev_perplexity"]
    assert math.exp(-sum(translator.score(sources, targets)) / tokens) == pytest.approx(recorded, rel=1e-4)


def test_a_checkpoint_has_the_models_weights_and_a_moment_for_each():
    [checkpoint] = CheckpointStore(Location(str(STORED)), pytest.fail).newest_first()
    weights = workers.load(STORED / "model").network.state_dict()
    assert checkpoint.step == 30
    assert all(weight.equal(weights[name].cpu()) for name, weight in tensors_of(checkpoint).items())
    assert set(tensors_of(checkpoint, MOMENTS_FILE)) == {
        f"{name}/{key}" for name in weights for key in ("exp_avg", "exp_avg_sq")
    }


def test_prepared_data_decodes_to_its_pairs():
    data = PreparedData(STORED / "prepared")
    assert len(data.source.lengths) == 20
    assert (data.tokenizer.decode(data.source[0]), data.tokenizer.decode(data.target[0])) == ("one two", "eins zwei")
