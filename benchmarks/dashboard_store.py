"""Fills the embedded MLflow store with made-up runs, as large as the dashboard is meant to stay quick with."""

import math
import random
import sqlite3
from contextlib import closing
from dataclasses import asdict
from typing import Any

from orchestrator.kinds.sweep.sweep_results import build_report
from orchestrator.spec.job import job_from
from orchestrator.spec.sweep_spec import Sweep, Variant
from orchestrator.tracking.records import Records
from orchestrator.tracking.registry import Registry
from orchestrator.tracking.run_state import RunState
from orchestrator.tracking.store import SQLITE
from orchestrator.tracking.winners import REPORT_FILE
from workers.metrics.scores import Measured

JOB = {"data": {"name": "multi30k", "source": "en", "target": "de"}}
DENSE_KEYS = ("loss", "learning_rate", "tokens_per_second")
LONG_RUNS = 6  # as many as the overview draws
VARIANTS, SEEDS = 10, (1, 2, 3)
NAMES, VERSIONS = 6, 8  # a full page of models
DEV_SENTENCES = 1000
VALIDATIONS = 66


def fill(runs: int, steps: int) -> dict[str, str]:
    """Returns each page's path. The newest runs log every step, and a sweep's trials every tenth."""
    records = Records()
    config = job_from(JOB).as_json()
    plain = [_run(records, f"run-{n}", config, steps) for n in range(runs - LONG_RUNS - VARIANTS * len(SEEDS) - 1)]
    for number, run_id in enumerate(plain[: NAMES * VERSIONS]):
        Registry(records).promote(run_id, f"model-{number % NAMES}")
    sweep_id = _sweep(records, config, steps)
    long = [_run(records, f"long-{number}", config, steps, sentences=DEV_SENTENCES) for number in range(LONG_RUNS)]
    for run_id in long:
        _curves(records, run_id, steps, 1, DENSE_KEYS if run_id == long[-1] else DENSE_KEYS[:1])
    for step in range(steps, 0, -max(1, steps // VALIDATIONS)):
        records.save_json(long[-1], f"samples/step-{step:09d}.json", _sentences(8, step))
    return {
        "overview": "/",
        "run": f"/runs/{long[-1]}",
        "sweep": f"/sweeps/{sweep_id}",
        "compare": f"/compare?a={long[0]}&b={long[1]}",
        "models": "/models",
    }


def _run(records: Records, name: str, config: dict, steps: int, sentences: int = 0, **given: Any) -> str:
    result = {
        "dev_bleu": 25.0,
        "dev_chrf": 50.0,
        "dev_perplexity": 5.0,
        "training_seconds": 4e4,
        "training_flops": 3e18,
    }
    state = RunState(languages="en to de", parameters=63_000_000, vocab_size=37_000, model_artifact="model", **given)
    hashes: dict[str, Any] = dict.fromkeys(("data_hash", "dev_hash", "code_hash", "tokenizer_sha256"), "0" * 40)
    state |= RunState(result=result, attempts=1, **hashes)
    run_id = records.create(name, "trial" if state.sweep else "train", config, state)
    records.log(run_id, steps, result | dict.fromkeys(DENSE_KEYS, 1.0) | {"step": steps, "progress": 1, "epoch": 18})
    if sentences:
        records.save_json(run_id, "dev/model.json", _sentences(sentences, name))
    records.client.set_terminated(run_id)
    return run_id


def _sweep(records: Records, config: dict, steps: int) -> str:
    variants = {f"variant-{n}": Variant(changes={"model.dropout": n / 20}) for n in range(VARIANTS)}
    sweep = Sweep(job=JOB, seeds=SEEDS, variants=variants, baseline="variant-0")
    sweep_id = records.create("sweep", "sweep", sweep.as_json(), RunState(attempt="1", reported_attempt="1"))
    for name, seed in sweep.trials():
        trial = _run(records, f"{name} (seed {seed})", config, steps, 20, sweep=sweep_id, variant=name, seed=seed)
        _curves(records, trial, steps, 10, DENSE_KEYS[:1])
    records.save_json(sweep_id, REPORT_FILE, build_report(records, sweep_id, sweep))
    records.close(sweep_id, "succeeded")
    return sweep_id


def _curves(records: Records, run_id: str, steps: int, every: int, keys: tuple[str, ...]) -> None:
    """Straight into the table: MLflow's own calls would take many minutes over a million points."""
    validated = range(0, steps, max(1, steps // VALIDATIONS))
    points = [(key, 9 - 0.6 * math.log(step), step) for key in keys for step in range(every, steps, every)]
    points += [(key, 1 + 24 * step / steps, step) for key in ("dev_bleu", "dev_perplexity") for step in validated]
    with closing(sqlite3.connect(records.uri.removeprefix(SQLITE))) as database, database:
        database.executemany(
            "INSERT INTO metrics (key, value, step, timestamp, run_uuid, is_nan) VALUES (?, ?, ?, ?, ?, 0)",
            ((key, value, step, step, run_id) for key, value, step in points),
        )


def _sentences(count: int, seed: int | str) -> list[dict]:
    """The same sources and references whatever the seed, and outputs with a quarter of their words wrong."""
    shared, own, sentences = random.Random(0), random.Random(seed), []
    for _ in range(count):
        words = [f"wort{shared.randrange(3000)}" for _ in range(shared.randint(5, 20))]
        output = " ".join(word if own.random() > 0.25 else "anders" for word in words)
        sentences.append(asdict(Measured(" ".join(words).upper(), " ".join(words), output, [], -20.0, len(words))))
    return sentences
