"""A batch job: files to translate, and where the results go."""

from collections import deque
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from orchestrator.spec.preflight import check_object, check_writable
from workers.base.errors import BadInput
from workers.base.key_rules import Rule
from workers.base.locations import S3_URI, Location, is_uri
from workers.bulk.file_options import FileOptions
from workers.bulk.outputs import check_outputs
from workers.documents.kinds import refuse_binary
from workers.textfiles.lines import lines_of
from workers.textfiles.streams import open_input
from workers.translation.glossary_file import read_glossary
from workers.translation.memory import Memory

MAX_FILES = 10_000
# The job itself reads every file to its end before it translates any.
CHECK_FIRST_LINES = 1000

PoolDevice = Literal["auto", "cpu", "cuda"]


class Batch(FileOptions):
    """Its paths are absolute."""

    name: str
    model: str
    files: tuple[str, ...] = Field(min_length=1)
    output: str
    storage: str | None = None
    workers: Annotated[int | None, Rule.LAYOUT] = Field(None, ge=1)
    device: Annotated[PoolDevice, Rule.LAYOUT] = "auto"

    @property
    def term_files(self) -> list[str]:
        return list(filter(None, (self.glossary, self.memory)))

    @property
    def paths(self) -> list[str]:
        return [*self.files, *self.term_files]

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def check_batch(batch: Batch, are_uploaded: bool = False) -> None:
    """Files that were uploaded need not be on the machine that resumes."""
    if len(batch.files) > MAX_FILES:
        raise BadInput(f"A batch may have {MAX_FILES:,} files, and this has {len(batch.files):,}. Submit several.")
    for option, place in (("--output", batch.output), ("--storage", batch.storage)):
        if place and is_uri(place) and not S3_URI.fullmatch(place):
            raise BadInput(f"{option} {place} is neither a folder nor of the form s3://bucket/path.")
    for path in batch.paths:
        if is_uri(path):
            check_object("FILE" if path in batch.files else "--glossary or --memory", path)
        elif Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir()):
            raise BadInput(f"{path} is not a regular file, and a job cannot read a pipe. Save its text first.")
    for file in batch.files:
        _check_file(batch, file, is_here=not is_uri(file) and (Path(file).exists() or not are_uploaded))
    check_outputs(batch.files, batch.term_files, Location(batch.output))
    for terms, read in ((batch.glossary, read_glossary), (batch.memory, Memory.read)):
        if terms and not is_uri(terms) and (Path(terms).exists() or not are_uploaded):
            read(Path(terms), *batch.languages)
    check_writable(Location(batch.output), "--output")


def _check_file(batch: Batch, file: str, is_here: bool) -> None:
    kind = batch.format_of(file)
    if kind not in ("text", "html") and (batch.n_best or batch.alignments or batch.prefix):
        raise BadInput(f"--n-best, --alignments and --prefix are not for documents such as {file}. Drop them.")
    replace(batch.request, format="html" if kind == "html" else "text")  # which checks the prefix
    if is_here:
        with open_input(Path(file)) as opened:
            if kind == "text":
                refuse_binary(file, opened.head, batch.encoding)
                deque(islice(lines_of(opened, batch.encoding), CHECK_FIRST_LINES), maxlen=0)
