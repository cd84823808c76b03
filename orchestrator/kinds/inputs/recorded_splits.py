"""Runs record the dev set that was split off for them, so that a later job on a grown corpus holds it out too."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import islice

from orchestrator.spec.job import Job
from orchestrator.tracking.logged_models import dev_sentences
from orchestrator.tracking.records import Record, Records, TrackingError, where
from orchestrator.tracking.run_state import RunState
from workers.base.files import NewerFormat
from workers.base.pair import Pair
from workers.corpora.dev_split import DevSplit
from workers.dataset.corpus_files import locate

SPLIT_FILE = "dev_split.json"
FORMAT_VERSION = 1
# Of the newest runs in the same languages.
RUNS_SEARCHED = 1000
DEV_SETS_TRIED = 20
# Other people's runs on a shared server may be closed to us.
_UNREADABLE = (TrackingError, OSError, NewerFormat)


def dev_split_for(records: Records, job: Job, corpus: str) -> DevSplit:
    """`corpus` is the job's `corpus_fingerprint`. A corpus that was split before is split the same way."""
    for run in records.search(where(RunState(split_corpus=corpus)), DEV_SETS_TRIED):
        with suppress(*_UNREADABLE):
            if split := recorded_split(records, run):
                return split
    return locate(job.data).split_off_dev(list(_earlier_splits(records, job.languages)))


def record_split(records: Records, run_id: str, split: DevSplit, corpus: str) -> None:
    records.save_json(run_id, SPLIT_FILE, {"format_version": FORMAT_VERSION, **asdict(split)})
    records.update(run_id, RunState(split_corpus=corpus))
    if split.inherited:
        records.add_notice(run_id, f"The dev set keeps {split.inherited:,} sentences that an earlier job held out.")


def recorded_split(records: Records, run: Record) -> DevSplit | None:
    """A trial has its sweep's."""
    run = records.job_of(run)
    if not run.state.split_corpus:
        return None
    stored = records.load_json(run.run_id, SPLIT_FILE)
    if stored["format_version"] > FORMAT_VERSION:
        raise NewerFormat(f"Job {run.run_id} was recorded by a later release. Upgrade Transduce.")
    return DevSplit(
        [Pair(*pair) for pair in stored["pairs"]], stored["passed_over"], stored["inherited"], stored.get("sizes", ())
    )


def _earlier_splits(records: Records, languages: str) -> Iterator[DevSplit]:
    by_dev_set: dict[str, list[Record]] = {}
    for run in records.search(where(RunState(languages=languages)), RUNS_SEARCHED):
        if run.state.data_hash and run.state.dev_split_off is not False:
            by_dev_set.setdefault(run.state.dev_hash, []).append(run)
    for runs in islice(by_dev_set.values(), DEV_SETS_TRIED):
        with suppress(*_UNREADABLE):
            if split := recorded_split(records, runs[0]) or _scored_split(records, runs):
                yield split


def _scored_split(records: Records, runs: list[Record]) -> DevSplit | None:
    """Runs of the first release have no `SPLIT_FILE`, but one with a model has its translations of the dev set."""
    run = next((run for run in runs if run.state.model_artifact), None)
    data = records.config(run.run_id)["data"] if run else {}
    if not run or data.get("dev") or not data.get("train"):
        return None
    return DevSplit([Pair(sentence.source, sentence.reference, 0) for sentence in dev_sentences(records, run)])
