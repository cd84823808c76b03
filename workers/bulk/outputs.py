"""Where a batch's results go: each under its input's name, with its warnings beside it."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from workers.base.errors import BadInput
from workers.base.locations import Location
from workers.bulk.file_shards import CutFile
from workers.bulk.shards import Backlog
from workers.textfiles.streams import COMPRESSIONS

WARNINGS_SUFFIX = ".warnings"


def places_of(file: str, folder: Location) -> tuple[Location, Location]:
    """Of its output and its warnings."""
    name = Location(file).name
    return folder / name, folder / f"{name}{WARNINGS_SUFFIX}"


def check_outputs(files: Sequence[str], other_inputs: Iterable[str], folder: Location) -> None:
    inputs = {_identity(Location(each)) for each in (*files, *other_inputs)}
    written: dict[Location, str] = {}
    for file in files:
        for place in places_of(file, folder):
            if place in written:
                raise BadInput(
                    f"{written[place]} and {file} would both be written to {place}. "
                    "Rename one, or give each a batch and an --output of its own."
                )
            if _identity(place) in inputs:
                raise BadInput(f"{place} is also an input, and would be lost. Give another --output.")
            if place.is_local and os.path.exists(place.path) and not Path(place.path).is_file():  # noqa: PTH110
                raise BadInput(f"{place} is in the way of the output for {file}. Give another --output.")
            written[place] = file


def _identity(place: Location) -> object:
    """The same for every link to a file."""
    if place.is_local:
        with suppress(OSError):
            status = Path(place.path).stat()
            return status.st_dev, status.st_ino
    return place.is_local, place.path


def deliver(file: CutFile, backlog: Backlog, folder: Location, writer: str) -> int:
    """Returns the number of its warnings."""
    output, warnings_place = places_of(file.name, folder)
    count = 0
    with tempfile.TemporaryFile() as warnings:

        def warn(warning: str) -> None:
            nonlocal count
            warnings.write(f"{warning}\n".encode(errors="replace"))
            count += 1

        with output.writing_file(writer) as stream, _compressed(stream, output.name) as sink:
            file.join(backlog, sink, warn)
        if count:
            warnings.seek(0)
            with warnings_place.writing_file(writer) as stream:
                shutil.copyfileobj(warnings, stream)
        elif warnings_place.exists():  # those of an earlier output
            warnings_place.remove()
    return count


@contextmanager
def _compressed(stream: IO[bytes], name: str) -> Iterator[IO[bytes]]:
    """As its name says."""
    from xopen import xopen

    if kind := COMPRESSIONS.get(Path(name).suffix.lower()):
        # On a file object of its own, which some of xopen's compressors close.
        with open(stream.fileno(), "wb", closefd=False) as own, xopen(own, "wb", threads=0, format=kind) as packed:
            yield packed
    else:
        yield stream
