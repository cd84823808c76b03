"""A small MLflow store as jobs leave one, in which every text that a user supplies is hostile."""

import json
import random
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

from mlflow.entities import Metric

from orchestrator.base.validation import overridden
from orchestrator.spec.job import job_from
from orchestrator.spec.sweep_spec import Sweep, Variant
from orchestrator.tracking.records import Records
from orchestrator.tracking.registry import Registry
from orchestrator.tracking.run_state import RunState
from tests.toy import toy_pairs
from workers.base.pair import Pair
from workers.corpora.corpus_config import CleaningRules
from workers.corpora.screen import Screening
from workers.metrics.scores import Measured, score_corpus

MARKUP = "<u>'\"%{x}</u></script><img src=x onerror=alert(1)>"
JOB = {"data": {"name": "synthetic", "source": "en", "target": "de"}}
PAIRS = list(dict.fromkeys(toy_pairs(80)))
FIRST_MANIFEST = Path(__file__).parents[1] / "fixtures/version-1/prepared/manifest.json"
RESTART = {"time": 1_700_000_000, "step": 20, "workers": 2}


def dev_set(errors, seed=0):
    """Each word is wrong with the probability `errors`."""
    generator = random.Random(seed)
    outputs = [" ".join("null" if generator.random() < errors else w for w in t.split()) for _, t in PAIRS]
    sentences = [Measured(s, t, output, [], -3.0, 5) for (s, t), output in zip(PAIRS, outputs, strict=True)]
    return [Measured(MARKUP, f"{MARKUP} eins", f"{MARKUP} {errors}", [MARKUP], -3.0, 5), *sentences]


def bleu_of(sentences):
    return score_corpus([s.output for s in sentences], [[s.reference for s in sentences]]).bleu


def log_points(records, run_id, key, points, timestamp=1):
    metrics = [Metric(key, value, timestamp, step) for step, value in points]
    for start in range(0, len(metrics), 1000):
        records.client.log_batch(run_id, metrics=metrics[start : start + 1000])


def corpus_report():
    screening = Screening(CleaningRules(drop_copies=True), "en", "de")
    pairs = [Pair(source, target, line) for line, (source, target) in enumerate([*PAIRS, (MARKUP, MARKUP)], 1)]
    assert len(list(screening.keep(pairs))) == len(PAIRS)
    return screening.report() | {"files": [MARKUP], "warnings": [MARKUP], "mended": {"formatting_removed": 1200}}


def finished_run(records, name, sentences, changes=None, **tags):
    result = {"dev_bleu": bleu_of(sentences), "dev_chrf": 50.0, "dev_perplexity": 4.0}
    result |= {"training_seconds": 60.0, "training_flops": 1e12}
    tags = {"languages": "en to de", "vocab_size": 300, "dev_hash": "d", "data_hash": "h"} | tags
    tags |= {"model_artifact": "model", "result": result, "attempts": 1, "parameters": 1000}
    job = job_from(overridden(JOB | {"name": name}, changes or {}))
    run_id = records.create(name, "trial" if "sweep" in tags else "train", job.as_json(), RunState(**tags))
    records.log(run_id, 10, {"step": 10, "loss": 3.0, "learning_rate": 0.001, "tokens_per_second": 900})
    records.log(run_id, 40, {"step": 40, "loss": 2.0, "progress": 1} | result)
    records.save_json(run_id, "dev/model.json", list(map(asdict, sentences)))
    records.client.set_terminated(run_id)
    return run_id


def fill(absent_cluster):
    records = Records()
    counts = {"step": 12_000, "lines": 12_000, "files": 2, "warnings": 3}
    state = RunState(output=f"/out/{MARKUP}", result=counts, notices=[MARKUP], languages="en to de")
    records.close(batch := records.create(MARKUP, "batch", {"files": [MARKUP]}, state), "succeeded")
    weak = finished_run(records, "weak", dev_set(0.4))
    strong = finished_run(records, MARKUP, dev_set(0.1), notices=[MARKUP], restarts=[RESTART])
    records.save_json(
        strong, "corpus_report.json", [corpus_report(), *json.loads(FIRST_MANIFEST.read_text())["reports"]]
    )
    for step, errors in ((10, 1.0), (40, 0.0)):
        records.save_json(strong, f"samples/step-{step:09d}.json", list(map(asdict, dev_set(errors)[:4])))
    for run_id in (weak, strong):
        Registry(records).promote(run_id, "en-de")
    records.client.create_model_version("en-de", f"{records.get(weak).artifact_uri}/by-hand", run_id=weak)

    errors = {"base": 0.2, "worse": 0.7, MARKUP: 0.05}
    variants = {name: Variant(changes={"model.dropout": rate}) for name, rate in errors.items()}
    config = Sweep(job=JOB, seeds=(1, 2), variants=variants | {"unrun": Variant()}, baseline="base")
    sweep = records.create("ablation", "sweep", config.as_json())
    for name, seed in config.trials():
        if name in errors:
            tags = {"sweep": sweep, "variant": name, "seed": seed}
            finished_run(records, f"{name} (seed {seed})", dev_set(errors[name], seed), **tags)
    records.close(sweep, "stopped", "Stopped by request.")

    failed = records.create("failed", "train", {}, RunState(cluster=absent_cluster))
    records.close(failed, "failed", f"OutOfMemoryError: CUDA out of memory. {MARKUP}", "memory")
    return SimpleNamespace(
        records=records, weak=weak, strong=strong, sweep=sweep, failed=failed, batch=batch, errors=errors
    )
