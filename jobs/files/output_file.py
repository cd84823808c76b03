"""Where a command's result goes: standard output, or a file that appears whole or not at all."""

import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from workers.base.errors import BadInput, WorkFailed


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
        yield from _replacing(output.resolve())


def _replacing(path: Path) -> Iterator[IO[bytes]]:
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            yield stream
        draft.replace(path)
    except OSError as error:
        raise WorkFailed(f"Could not write {path}: {error.strerror or error}. It was left as it was.") from error
    finally:
        draft.unlink(missing_ok=True)
