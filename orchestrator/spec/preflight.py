"""Everything that can be found wrong with a job before a process is started for it."""

import os
import uuid
from contextlib import suppress
from pathlib import Path

from orchestrator.spec.job import Job
from orchestrator.spec.job_paths import CORPUS_KEYS, mapped_paths
from workers.base.errors import BadInput
from workers.base.locations import S3, S3_URI, Location, is_uri
from workers.dataset.corpus_files import check_corpora
from workers.dataset.preparation import given_tokenizer

S3_ADVICE = "Check the bucket, AWS_ENDPOINT_URL, AWS_REGION and the credentials."


def check_inputs(job: Job, download: bool = True) -> int:
    """Returns the size of the vocabulary, or its upper bound if it is still to be learned."""
    if job.storage_location.is_local:
        _check_folder(Path(job.storage_location.path))
    uris: dict[str, str] = {}
    mapped_paths(job.as_json(), lambda key, path: uris.setdefault(path, key) if is_uri(path) else path)
    for uri, key in uris.items():
        if key != "storage":
            check_object(key, uri)
    # What is in S3 is read by the job itself.
    if set(uris.values()).isdisjoint(CORPUS_KEYS):
        check_corpora(job.data, download)
    tokenizer = None if is_uri(job.data.tokenizer) else given_tokenizer(job.data)
    return tokenizer.size if tokenizer else job.data.vocab_size


def check_writable(storage: Location, key: str = "storage") -> None:
    # Some stores would make a mistyped bucket. Keys that are limited to a prefix may not be allowed to ask.
    with suppress(OSError):
        if not storage.is_local and not Location(S3 + storage.path.partition("/")[0]).exists():
            raise BadInput(f"{key}: {storage} cannot be written to, as its bucket does not exist.")
    marker = storage / f".probe-{uuid.uuid4().hex}"
    try:
        marker.write_bytes(b"")
        marker.remove()
    except OSError as error:
        advice = "" if storage.is_local else f" {S3_ADVICE}"
        raise BadInput(f"{key}: {storage} cannot be written to: {error}{advice}") from error


def _check_folder(folder: Path) -> None:
    existing = next(each for each in (folder, *folder.parents) if each.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise BadInput(f"storage: {existing} is not a folder that can be written to.")


def check_object(key: str, uri: str) -> None:
    if not S3_URI.fullmatch(uri):
        raise BadInput(f"{key}: {uri} is neither a path nor of the form s3://bucket/key.")
    try:
        found = Location(uri).exists()
    except OSError as error:
        raise BadInput(f"{key}: {uri} cannot be read: {error} {S3_ADVICE}") from error
    if not found:
        raise BadInput(f"{key}: {uri} does not exist.")
