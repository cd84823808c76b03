"""Why a job ended early, and what a person can do about it. The dashboard and the command line both say this."""

from dataclasses import dataclass

from orchestrator.tracking.records import Record
from orchestrator.tracking.run_state import Cause, Status

# A headline and the first thing to do.
WORDS: dict[Cause | Status, tuple[str, str]] = {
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
SUBMIT_AGAIN = "Then submit the job again."


@dataclass(frozen=True)
class Remains:
    """What a resume would find. None where that could not be read."""

    checkpoint_step: int | None = None  # 0 if there is none
    gentler_rate: float | None = None
    trials_left: int | None = None
    has_finished_trial: bool = False


@dataclass(frozen=True)
class Diagnosis:
    headline: str
    advice: str
    resume: tuple[str, ...] = ()  # the arguments of `jobs resume`, if that can help


def diagnosed(record: Record, then: str = "", resume: tuple[str, ...] = ()) -> Diagnosis:
    """The words for its cause, followed by `then`."""
    headline, advice = WORDS[record.state.cause or record.status]
    return Diagnosis(headline, f"{advice} {then}".strip(), resume)
