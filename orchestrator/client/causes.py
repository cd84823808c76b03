"""Why a job ended early, and what a person can do about it. The dashboard and the command line both say this."""

from contextlib import suppress
from dataclasses import dataclass

from mlflow.exceptions import MlflowException

from model.schedule import paper_peak_rate
from orchestrator.base.validation import validated
from orchestrator.spec.job import Job
from orchestrator.tracking.imported_models import IMPORT
from orchestrator.tracking.ledger import outstanding, sweep_of, trial_records
from orchestrator.tracking.records import Record, Records
from workers.base.errors import BadInput
from workers.training.checkpoints import CheckpointStore

# A headline and the first thing to do, by a run's `cause` or else by its status.
WORDS = {
    "bad_input": ("The job could not use its input", "Mend what the message names."),
    "invalid": ("These settings do not go together", "The sweep drew them, and went on without this trial."),
    "pruned": ("The sweep stopped this trial early", "Other trials were ahead, so its time went to them."),
    "diverged": ("Training diverged", "The same settings would do so again, so resume it with a lower learning rate."),
    "memory": ("The job ran out of memory", "A smaller train.micro_batch_tokens needs less, for the same batches."),
    "disk_full": ("The disk is full", "Free some space in the job's storage."),
    "refused": ("The job was refused a file", "Check that every node may read the corpora and write to its storage."),
    "worker": ("A worker failed", "The log shows its last words. If memory ran out, lower train.micro_batch_tokens."),
    "interrupted": ("Nothing is running this job any more", ""),
    "stopped": ("The job was stopped", ""),
    "failed": ("The job met an error", "The log shows what led up to it."),
}


@dataclass(frozen=True)
class Remains:
    """What a resume would find. None where that could not be read."""

    checkpoint_step: int | None = None  # 0 if there is none
    gentler_rate: float | None = None
    trials_left: int | None = None
    has_finished_trial: bool = False


@dataclass(frozen=True)
class Cause:
    headline: str
    advice: str
    resume: tuple[str, ...] = ()  # the arguments of `jobs resume`, if that can help


def remains_of(records: Records, record: Record) -> Remains:
    with suppress(BadInput, MlflowException, OSError):
        if record.tags["kind"] == "sweep":
            trials = trial_records(records, record.run_id)
            sweep = sweep_of(records, record)
            left = len(outstanding(sweep, trials)) + sweep.points_to_draw * len(sweep.seeds)
            return Remains(trials_left=left, has_finished_trial=any(trial.result for trial in trials.values()))
        job = validated(Job, records.config(record.run_id))
        folder = job.run_folder(record.run_id)
        # Every job that trains makes its folder, so this one's is on another machine.
        is_elsewhere = "step" in record.metrics and not folder.exists()
        return Remains(None if is_elsewhere else CheckpointStore(folder).newest_step(), _gentler_rate(job))
    return Remains()


def _gentler_rate(job: Job) -> float:
    papers = paper_peak_rate(job.model.d_model, max(1, job.train.warmup))
    return min((job.train.learning_rate or papers) / 2, papers)


def cause_of(record: Record, remains: Remains) -> Cause:
    """For a job that has failed, was stopped or is interrupted."""
    if record.tags["kind"] == IMPORT:
        return Cause("The import did not finish", "Promote the folder again.")
    cause, sweep_id = record.tags.get("cause", ""), record.tags.get("sweep")
    headline, advice = WORDS.get(cause) or WORDS[record.status]
    if cause in ("invalid", "pruned"):
        return Cause(headline, advice)
    if cause == "diverged" and sweep_id:
        return Cause(headline, "A trial's settings are fixed, so its sweep marks the row and does not run it again.")
    if cause == "bad_input" and not (sweep_id or remains.checkpoint_step or remains.has_finished_trial):
        return Cause(headline, f"{advice} Then submit the job again.")
    if remains.trials_left == 0 and not remains.has_finished_trial:
        return Cause("No trial finished", "Each would end the same way again. Change the sweep, and submit it anew.")
    lower = [f"train.learning_rate={remains.gentler_rate:.1e}"] if cause == "diverged" and remains.gentler_rate else []
    return Cause(headline, f"{advice} {_resuming(record, remains)}".strip(), (sweep_id or record.run_id, *lower))


def _resuming(record: Record, remains: Remains) -> str:
    if record.tags["kind"] == "sweep":
        if remains.trials_left == 0:
            return "No trial is left to run, so resuming only draws the conclusion."
        left = f"the {remains.trials_left} trial(s)" if remains.trials_left else "the trials"
        return f"Resuming runs {left} still to do, each from its checkpoint if it has one."
    if remains.checkpoint_step is None:
        return "Its checkpoints cannot be read from here. Resuming goes on from the newest, if there is one."
    if remains.checkpoint_step:
        return f"Resuming goes on from the checkpoint at step {remains.checkpoint_step:,}."
    return "It has no checkpoint to go on from, so resuming trains from the start."
