"""Everything that can be found wrong with a job before a process is started for it."""

import os

from orchestrator.job import Job
from workers.data.preparation import given_tokenizer
from workers.data.sources import check_corpora
from workers.errors import BadInput


def check_inputs(job: Job, download: bool = True) -> int:
    """Returns the size of the vocabulary, or its upper bound if it is still to be learned."""
    existing = next(folder for folder in (job.storage_folder, *job.storage_folder.parents) if folder.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise BadInput(f"storage: {existing} is not a folder that can be written to.")
    tokenizer = given_tokenizer(job.data)
    check_corpora(job.data, download)
    return tokenizer.size if tokenizer else job.data.vocab_size
