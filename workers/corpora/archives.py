"""Chosen members of a tar archive, as streams. No name in an archive ever becomes a path on disk."""

import tarfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

from workers.base.errors import BadInput
from workers.textfiles.progress import byte_progress
from workers.textfiles.streams import Input


def read_members(archive: Path, names: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """Each chunk of each named member, with its name, in one pass. A compressed member is decompressed."""
    missing = set(names)
    try:
        size = archive.stat().st_size
        with (
            archive.open("rb") as file,
            tarfile.open(fileobj=file) as tar,
            byte_progress(f"Unpacking {archive.name}", size) as progress,
        ):
            for member in tar:
                name = member.name.removeprefix("./")
                if name in missing and member.isfile() and (stored := tar.extractfile(member)):
                    missing.remove(name)
                    for chunk in Input(stored, f"{name} in {archive}").chunks():
                        yield name, chunk
                        progress.update(file.tell() - progress.n)
                if not missing:
                    progress.update(size - progress.n)
                    return
    except (tarfile.TarError, OSError, EOFError, zlib.error) as error:
        reason = str(error).partition("\n")[0].rstrip(":")
        raise BadInput(f"{archive} cannot be unpacked ({reason}). Copy or download it again.") from error
    raise BadInput(
        f"{archive} has no file {' or '.join(sorted(missing))}. Unpack it yourself and name the files that it holds."
    )
