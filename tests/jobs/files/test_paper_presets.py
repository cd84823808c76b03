"""What the paper's presets do with their settings. test_loading.py pins the settings themselves."""

import numpy as np
import pytest

from jobs.files.job_files import load_job
from workers.dataset.batches import BatchPlan

# With the paper's seconds for a step.
PRESETS = {"base": 0.4, "big": 1.0, "base-en-fr": 0.4, "big-en-fr": 1.0}


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_trains_on_wmt14_and_averages_checkpoints_ten_of_the_papers_minutes_apart(name):
    job = load_job(name)
    corpus = "wmt14-en-fr" if name.endswith("fr") else "wmt14-en-de"
    assert [entry.files for entry in job.data.training_corpora] == [f"{corpus}:train"]
    assert (job.data.source, job.data.readings("dev")[0].corpus.files) == ("en", f"{corpus}:dev")
    assert job.train.checkpoint_every * PRESETS[name] == 600
    assert (job.train.minutes, job.train.schedule, job.train.warmup) == (None, "inverse_sqrt", 4000)


@pytest.mark.parametrize("workers", [1, 3, 8, 64])
def test_a_batch_has_25000_tokens_on_any_number_of_workers(workers):
    train = load_job("big", [f"train.workers={workers}"]).train
    lengths = np.random.default_rng(0).integers(4, 64, 100_000)
    plan = BatchPlan(lengths, lengths, train.batch_tokens, train.seed, [len(lengths)])
    for step in (1, 50, 100):
        dealt = plan.deal(plan.batch(step), train.workers, 4096)
        tokens = [sum(int(lengths[part].sum()) for part in parts) for parts in dealt]
        assert sum(tokens) == pytest.approx(25_000, rel=0.01)
        assert max(tokens) - min(tokens) < 300


@pytest.mark.parametrize(
    ("name", "overrides", "augments", "drops_overlap"),
    [
        *((name, [], False, False) for name in [*PRESETS, "parser", "base-cpu"]),
        ("base", ["data.test=wmt14-en-de:test"], False, False),
        ("big", ["data.train=own.tmx"], False, True),
        ("big", ["data.clean.drop_overlap=false", "data.train=own.tmx"], False, False),
        ("parser", ["data.train=[{files: 'wsj:train'}, {files: own.ptb}]"], False, True),
        ("cpu-best", [], False, True),
        ("cpu-quick", ["data.train=multi30k:train"], False, True),
        ("cpu-quick", ["data.augment=true"], True, True),
        ("cpu-quick", ["data.train=[own.en, own.de]"], True, True),
        ("cpu-quick", ["data.train=[{files: own.tmx}, {files: 'multi30k:train'}]"], True, True),
        ("cpu-quick", ["data.train=own.tmx", "data.augment=false"], False, True),
    ],
)
def test_the_papers_data_stays_as_published_and_a_users_gets_safe_defaults(name, overrides, augments, drops_overlap):
    data = load_job(name, overrides).data
    assert (data.augment, data.clean.drop_overlap) == (augments, drops_overlap)
