"""A job's own files: which they are, what they held when it read them, and how another machine gets them."""

import hashlib
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from orchestrator.base.validation import validated
from orchestrator.spec.job import Job
from orchestrator.spec.job_paths import mapped_paths
from orchestrator.tracking.records import Records
from orchestrator.tracking.run_state import RunState
from workers.base.errors import BadInput
from workers.base.locations import Location, is_uri
from workers.corpora.treebanks import holds_trees
from workers.dataset.digests import remembered_sha256
from workers.pretrained.cache import is_public

INPUTS_FILE = "inputs.json"
CHECKSUM_FILE = ".sha256"

Hashes = Mapping[str, str]  # by the path that the job gives


def input_paths(jobs: Iterable[Job]) -> dict[str, str]:
    """Each file, folder or URI, with a key that names it."""
    found: dict[str, str] = {}

    def note(key: str, path: str) -> str:
        if key != "storage":
            found.setdefault(path, key)
        return path

    for job in jobs:
        mapped_paths(job.as_json(), note)
    return found


def _files_of(path: Path) -> dict[str, Path]:
    """By their names in an upload, which is flat. Only a treebank has files below its own folder."""
    if path.is_file():
        return {path.name: path}
    files = [file for file in sorted(path.rglob("*")) if holds_trees(file) or (file.parent == path and file.is_file())]
    return {"--".join(file.relative_to(path).parts): file for file in files}


def _content_hash(path: Path) -> str:
    if path.is_file():
        return remembered_sha256(path)
    files = [f"{name} {remembered_sha256(file)}" for name, file in _files_of(path).items()]
    return hashlib.sha256("\n".join(files).encode()).hexdigest()


def hash_local(paths: Iterable[str]) -> dict[str, str]:
    """Of those on this machine."""
    return {path: _content_hash(Path(path)) for path in paths if not is_uri(path) and Path(path).exists()}


def hash_rewritten_objects(paths: Iterable[str], since: float) -> dict[str, str]:
    """Of the objects in S3 that were written after this time. The others need not be downloaded."""
    places = (Location(path) for path in paths if is_uri(path))
    written = {place: place.filesystem.get_file_info(place.path).mtime for place in places}
    return {str(place): _content_hash(place.cached()) for place, at in written.items() if at and at.timestamp() > since}


def recorded_hashes(records: Records, run_id: str) -> dict[str, str]:
    return dict(records.load_json(run_id, INPUTS_FILE)) if records.state(run_id).has_inputs else {}


def record_hashes(records: Records, run_id: str, hashes: Hashes) -> None:
    records.save_json(run_id, INPUTS_FILE, hashes)
    records.update(run_id, RunState(has_inputs=True))


def refuse_changed(jobs: Iterable[Job], before: Hashes, now: Hashes) -> None:
    for path, key in input_paths(jobs).items():
        if path in before and now.get(path, before[path]) != before[path]:
            raise BadInput(
                f"{key}: {path} has changed since this job began. Put it back as it was, or start a new job; "
                "train.init_from starts one from a finished model."
            )


def _upload_of(storage: Location, path: str, content_hash: str) -> Location:
    """The name is kept, since a file's ending tells its format and its language."""
    name = hashlib.sha256(f"{content_hash} {Path(path).name}".encode()).hexdigest()[:20]
    return storage / "inputs" / name


def upload_inputs(storage: Location, hashes: Hashes) -> None:
    for path, content_hash in hashes.items():
        upload, source = _upload_of(storage, path, content_hash), Path(path)
        if source.exists() and not (upload / CHECKSUM_FILE).exists():
            with upload.writing_folder(CHECKSUM_FILE) as draft:
                for name, file in _files_of(source).items():
                    shutil.copyfile(file, draft / name)
                if _content_hash(draft / source.name if source.is_file() else draft) != content_hash:
                    raise BadInput(f"{path} changed while it was being uploaded. Try again once it is complete.")
                (draft / CHECKSUM_FILE).write_text(content_hash)


class Inputs:
    """Finds a run's files from inside its Ray job. A trial has its sweep's."""

    def __init__(self, records: Records, run_id: str) -> None:
        self._records, self._run_id = records, records.get(run_id).job_id
        self._are_uploaded = records.state(self._run_id).uploaded
        self.recorded = recorded_hashes(records, self._run_id)

    def localised(self, job: Job) -> Job:
        """The same job, with its files as they are on this node."""
        return validated(
            Job,
            mapped_paths(
                job.as_json(), lambda key, path: path if key == "storage" else self.fetched(job.storage_location, path)
            ),
        )

    def parent(self, job: Job) -> str | None:
        """As a MODEL on this node."""
        reference = job.train.init_from
        # The job's vocabulary is its parent's converted folder, so a node needs no way to the Hub.
        if (
            reference
            and is_public(reference)
            and Path(converted := self.fetched(job.storage_location, job.data.tokenizer)).is_dir()
        ):
            return converted
        return (
            self.fetched(job.storage_location, reference)
            if reference and reference in input_paths([job])
            else reference
        )

    def hashes_now(self, paths: Iterable[str]) -> dict[str, str]:
        """Of what will be read. An upload cannot change, but the user's own files and those in S3 can."""
        in_s3 = {path: _content_hash(Location(path).cached()) for path in paths if is_uri(path)}
        return self.recorded | in_s3 | ({} if self._are_uploaded else hash_local(self.recorded))

    def record_as_read(self, hashes: Hashes) -> None:
        if hashes != self.recorded:
            record_hashes(self._records, self._run_id, hashes)
        for path, before in self.recorded.items():
            if hashes[path] != before:
                self._records.add_notice(self._run_id, f"{path} changed after submission. The job has the new content.")

    def fetched(self, storage: Location, path: str) -> str:
        """Where one of its files is on this node."""
        if is_uri(path) or not (self._are_uploaded and path in self.recorded):
            return str(Location(path).cached())
        folder = _upload_of(storage, path, self.recorded[path]).cached()
        file = folder / Path(path).name
        return str(file if file.is_file() else folder)
