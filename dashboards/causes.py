"""Why a job ended early, in plain words, and what a person can do about it."""

import re
from dataclasses import dataclass

from orchestrator.tracking.records import Record


@dataclass(frozen=True)
class Cause:
    headline: str
    advice: str


BY_TAG = {
    "bad_input": Cause("The job could not use its input", "Mend what the message names, and submit the job again."),
    "invalid": Cause("These settings do not go together", "The sweep drew them, and went on without this trial."),
    "diverged": Cause("Training diverged", "The same settings would do so again. Submit it with a gentler schedule."),
    "pruned": Cause("The sweep stopped this trial early", "Other trials were ahead, so its time went to them."),
}
RESUME = "Resuming goes on from the last checkpoint."
# The first that matches the error counts, so a reason for a worker's death comes before the death itself.
BY_ERROR = {
    r"out of memory|OutOfMemory|MemoryError|can't allocate memory|low on memory": Cause(
        "The job ran out of memory", "Resume it with a smaller train.micro_batch_tokens, which keeps the same batches."
    ),
    r"No space left|Disk quota exceeded": Cause("The disk is full", f"Free some space in the job's storage. {RESUME}"),
    r"Permission denied|Read-only file system|AccessDenied": Cause(
        "The job was refused a file", "Check that every node may read the corpora and write to the job's storage."
    ),
    r"^No trial finished": Cause("No trial finished", "Each trial's own page says why."),
    r"^A worker failed|process died": Cause("A worker kept failing", f"The log shows its last words. {RESUME}"),
}
BY_STATUS = {
    "interrupted": Cause("Nothing is running this job any more", f"It ended without a last word. {RESUME}"),
    "stopped": Cause("The job was stopped", RESUME),
    "failed": Cause("The job met an error", f"The log shows what led up to it. {RESUME}"),
}


def cause_of(record: Record) -> Cause | None:
    if record.status not in BY_STATUS:
        return None
    error = record.tags.get("error", "")
    matching = (cause for pattern, cause in BY_ERROR.items() if re.search(pattern, error, re.IGNORECASE))
    return BY_TAG.get(record.tags.get("cause", "")) or next(matching, BY_STATUS[record.status])
