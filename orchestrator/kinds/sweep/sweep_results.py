"""A sweep's table, from its trials' stored translations of the dev set."""

import statistics
from typing import Any

from orchestrator.cluster.job_status import checked
from orchestrator.kinds.trial_ledger import outcome, sweep_of, trial_records
from orchestrator.spec.job import Job
from orchestrator.spec.sweep_spec import Sweep
from orchestrator.spec.variants import planned_row
from orchestrator.tracking.logged_models import dev_sentences
from orchestrator.tracking.records import Record, Records
from orchestrator.tracking.upgrades import upgraded_error
from orchestrator.tracking.winners import REPORT_FILE
from workers.base.errors import BadInput, WorkFailed
from workers.metrics.comparison import Outputs, compare_systems, empty_row
from workers.tasks import task_of
from workers.tasks.evaluation import scorer_for

REPORT_FORMAT_VERSION = 1
# The seeds that came through these are the lucky ones, so their mean flatters the variant.
MISHAPS = ("diverged", "pruned")


def sweep_report(records: Records, sweep_id: str) -> dict[str, Any]:
    """The stored report of a sweep that has ended, or else the table so far."""
    record = checked(records, records.get(sweep_id))
    sweep = sweep_of(records, record)
    stored = (
        record.status != "running" and record.state.attempt and record.state.reported_attempt == record.state.attempt
    )
    report = records.load_json(record.run_id, REPORT_FILE) if stored else build_report(records, record.run_id, sweep)
    for trial in (trial for row in report["rows"] for trial in row["trials"] if trial["error"]):
        trial["error"] = upgraded_error(trial["error"])
    registered = report["winner"] and (records.state(report["winner_run_id"]).registered or None)
    return {**report, "job_id": record.run_id, "status": record.status, "registered": registered}


def build_report(records: Records, sweep_id: str, sweep: Sweep) -> dict[str, Any]:
    trials = {trial: checked(records, record) for trial, record in trial_records(records, sweep_id).items()}
    by_variant = {name: {seed: trials.get((name, seed)) for seed in sweep.seeds_of(name)} for name in sweep.variants}
    finished = {
        name: done
        for name, seeds in by_variant.items()
        if (done := [record for record in seeds.values() if record and record.status == "succeeded"])
    }
    survivors = {name for name, seeds in by_variant.items() if set(map(outcome, seeds.values())) & set(MISHAPS)}
    compared = _compare(records, sweep, finished, survivors)
    rows = [_row(sweep, name, seeds, compared.get(name)) for name, seeds in by_variant.items()]
    best = min if sweep.mode == "min" else max
    scored = [row for row in rows if row["name"] in finished]
    sound = [row for row in scored if row["name"] not in survivors]
    winner = best(sound or scored, key=lambda row: row[sweep.measure])["name"] if scored else None
    return {
        "format_version": REPORT_FORMAT_VERSION,
        "sweep_id": sweep_id,
        "name": sweep.name,
        "metric": sweep.measure,
        "baseline": sweep.baseline,
        "winner": winner,
        "winner_run_id": winner and best(finished[winner], key=lambda record: record.result[sweep.metric]).run_id,
        "test": None,
        "signature": next((row["signature"] for row in scored), None),
        "rows": rows,
    }


def _compare(
    records: Records, sweep: Sweep, finished: dict[str, list[Record]], survivors: set[str]
) -> dict[str, dict[str, Any]]:
    if not finished:
        return {}
    if len({record.state.dev_hash for done in finished.values() for record in done}) > 1:
        raise WorkFailed("The dev set changed while the sweep ran, so its trials cannot be compared.")
    sentences = {name: [dev_sentences(records, record) for record in done] for name, done in finished.items()}
    systems = {name: list(map(Outputs.of, seeds)) for name, seeds in sentences.items()}
    language = records.config(next(iter(finished.values()))[0].run_id)["data"]["target"]
    return compare_systems(
        systems, sweep.baseline, scorer_for(next(iter(sentences.values()))[0], language), sweep.measure, survivors
    )


def _row(sweep: Sweep, name: str, seeds: dict[int, Record | None], compared: dict[str, Any] | None) -> dict[str, Any]:
    done = [record for record in seeds.values() if record and record.status == "succeeded"]
    try:
        job: Job | None = sweep.trial_job(name)
    except BadInput:  # a drawn point that could not be built
        job = None
    row = planned_row(sweep, name, job, done[0].state.vocab_size if done else None) | (compared or empty_row())
    headline = task_of(sweep.trial_job(sweep.baseline).data.target).headline
    others = sorted({outcome(record) for record in seeds.values()} - {"succeeded"})
    for key, metric in (("training_seconds", "training_seconds"), ("flops", "training_flops")):
        row[key] = statistics.mean(record.result[metric] for record in done) if done else None
    return row | {
        "status": ", ".join(others) or "succeeded",
        "finished_seeds": len(done),
        "trials": [
            {
                "seed": seed,
                "run_id": record and record.run_id,
                "status": outcome(record),
                headline: record and record.result.get(f"dev_{headline}"),
                "error": (record and record.state.error) or None,
            }
            for seed, record in seeds.items()
        ],
    }
