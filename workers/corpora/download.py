"""Published files: taken from a mirror or downloaded once, and always checked against their checksum."""

import hashlib
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from workers.base.errors import BadInput, WorkFailed
from workers.base.files import explaining_disk_errors, sole_writer
from workers.base.home import transduce_home

MIRROR_VARIABLE = "TRANSDUCE_DATA_MIRROR"
# Hashing more than this takes long enough to be worth announcing.
QUIET_CHECK_BYTES = 200_000_000


@dataclass(frozen=True)
class Published:
    # The file's place both in the mirror and among the downloads.
    relative_path: str
    url: str
    checksum: str
    algorithm: Literal["sha256", "md5"] = "sha256"
    size: int | None = None

    def matches(self, path: Path) -> bool:
        size = path.stat().st_size
        if self.size not in (None, size):
            return False
        if size > QUIET_CHECK_BYTES:
            print(f"Checking {path}...", file=sys.stderr, flush=True)
        with path.open("rb") as file:
            # Without the flag, Python built for FIPS refuses MD5.
            digest = hashlib.file_digest(file, lambda: hashlib.new(self.algorithm, usedforsecurity=False))
        return digest.hexdigest() == self.checksum


def fetch(published: Published) -> Path:
    """Hashes the file on every call. A download takes its name only once it is whole and verified."""
    mirror = os.environ.get(MIRROR_VARIABLE)
    if mirror and (mirrored := _from_mirror(published, Path(mirror).expanduser().resolve())):
        return mirrored
    destination = transduce_home() / "downloads" / published.relative_path
    with explaining_disk_errors(destination), sole_writer(destination):
        if destination.is_file() and published.matches(destination):
            return destination
        destination.unlink(missing_ok=True)
        if problem := _download(published, destination):
            remedy = (
                f"put the file at {Path(mirror) / published.relative_path}, where {MIRROR_VARIABLE} points"
                if mirror
                else f"set {MIRROR_VARIABLE} to a folder that holds it as {published.relative_path}"
            )
            raise WorkFailed(
                f"Could not download {published.url}: {problem}. Try again, or fetch it another way and {remedy}."
            )
    return destination


def _from_mirror(published: Published, mirror: Path) -> Path | None:
    path = mirror / published.relative_path
    try:
        if not path.is_file():
            return None
        if published.matches(path):
            return path
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. Make it readable, or unset {MIRROR_VARIABLE}.") from error
    raise BadInput(
        f"{path} is not the published file: its {published.algorithm}sum should be {published.checksum}. "
        f"Replace it with {published.url}, or unset {MIRROR_VARIABLE}."
    )


def _download(published: Published, destination: Path) -> str | None:
    """Returns what went wrong, if anything did."""
    from workers.corpora.transfer import TransferFailed, length_of, transfer

    partial = destination.with_name(f"{destination.name}.partial")
    for _ in range(2):
        try:
            resumed = transfer(published.url, partial, published.size)
        except TransferFailed as error:
            kept = length_of(partial)
            return f"{error} ({kept:,} bytes are kept for the next try)" if kept else str(error)
        if published.matches(partial):
            partial.replace(destination)
            return None
        partial.unlink()
        # Only if earlier bytes were reused can starting afresh give another result.
        if not resumed:
            break
    return "what arrived has the wrong checksum"
