"""Hashing files, and writing folders that appear whole or not at all."""

import errno
import hashlib
import json
import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from workers.base.errors import BadInput, WorkFailed


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def json_hash(content: Any) -> str:
    """Short enough to name a folder."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:20]


@contextmanager
def atomic_file(path: Path, writer: str = "") -> Iterator[IO[bytes]]:
    """What is written takes `path`'s place if the block succeeds. A named `writer` replaces the draft that it left."""
    draft = draft_of(writer or uuid.uuid4().hex, path.parent)
    try:
        draft.unlink(missing_ok=True)
        with draft.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def draft_of(writer: str, folder: Path) -> Path:
    return folder / f".{writer}.draft"


@contextmanager
def atomic_folder(destination: Path) -> Iterator[Path]:
    """Yields an empty folder that takes `destination`'s place if the block succeeds."""
    draft = destination.with_name(f".{destination.name}.{uuid.uuid4().hex}.draft")
    replaced = draft.with_suffix(".replaced")
    draft.mkdir(parents=True)
    try:
        yield draft
        for path in draft.rglob("*"):
            if path.is_file():
                with path.open("rb") as file:
                    os.fsync(file.fileno())
        if destination.exists():
            destination.rename(replaced)
        draft.rename(destination)
        shutil.rmtree(replaced, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def build_once(folder: Path, build: Callable[[Path], object], is_whole: Callable[[Path], bool] = Path.exists) -> Path:
    """Unless `folder` is whole, has `build` fill an empty one in its place. Of several processes, one does the work."""
    if not is_whole(folder):
        with sole_writer(folder):
            if not is_whole(folder):
                # A killed process leaves its draft, which can run to gigabytes.
                for abandoned in folder.parent.glob(f".{folder.name}.*.draft"):
                    shutil.rmtree(abandoned, ignore_errors=True)
                with atomic_folder(folder) as draft:
                    build(draft)
    return folder


@contextmanager
def sole_writer(destination: Path) -> Iterator[None]:
    """Waits for any other process that is writing `destination`, so look again at what is there once inside."""
    from filelock import FileLock, Timeout

    destination.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(destination.with_name(f".{destination.name}.lock"))
    try:
        held = lock.acquire(timeout=1)
    except Timeout:
        print(f"Waiting for another process to finish {destination}...", file=sys.stderr, flush=True)
        held = lock.acquire()
    with held:
        yield


@contextmanager
def explaining_disk_errors(destination: Path) -> Iterator[None]:
    """For a block that writes under TRANSDUCE_HOME. Not for one that reads S3 or MLflow, which raise OSError too."""
    try:
        yield
    except OSError as error:
        remedy = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Check that folder"
        raise WorkFailed(
            f"Could not write {destination}: {error.strerror or error}. "
            f"{remedy}, or set TRANSDUCE_HOME to a folder on another disk, and try again."
        ) from error


def write_json(path: Path, content: Any) -> None:
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.draft")
    draft.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    draft.replace(path)


class NewerFormat(BadInput):
    """Stored by a later release. Unlike damage, this must not be stepped around."""


def read_versioned_json(path: Path, newest_known: int) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        is_newer = content["format_version"] > newest_known
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise BadInput(f"{path} is damaged: it should be a JSON object with a format_version.") from error
    if is_newer:
        raise NewerFormat(
            f"{path} has format version {content['format_version']}, and this release reads up to {newest_known}. "
            "Upgrade Transduce."
        )
    return content
