"""Where a command's result goes: standard output, or a file that appears whole or not at all."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from workers.base.errors import BadInput, WorkFailed
from workers.base.files import atomic_file


def check_output(output: Path, inputs: Iterable[Path | None]) -> None:
    """Before the work begins. None among the inputs is standard input, which may be a file too."""
    if output.is_dir() or not output.resolve().parent.is_dir():
        raise BadInput(f"--output {output} must name a file, in a folder that exists.")
    if not os.access(output if output.exists() else output.resolve().parent, os.W_OK):
        raise BadInput(f"You may not write {output}. Give another --output.")
    if output.is_file():
        read = [os.fstat(0) if path is None else path.stat() for path in inputs if path is None or path.exists()]
        if any(os.path.samestat(output.stat(), each) for each in read):
            raise BadInput(f"--output {output} is also an input, and would be lost. Give another name.")


@contextmanager
def writing(output: Path | None) -> Iterator[IO[bytes]]:
    if output is None:
        yield sys.stdout.buffer
    elif output.exists() and not output.is_file():  # a pipe or a device cannot be replaced
        with output.open("wb") as stream:
            yield stream
    else:
        try:
            with atomic_file(path := output.resolve()) as stream:
                yield stream
        except OSError as error:
            raise WorkFailed(f"Could not write {path}: {error.strerror or error}. It was left as it was.") from error
