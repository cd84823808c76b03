"""A file's bytes: opened once, so that pipes work, and decompressed by xopen."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from workers.base.errors import BadInput
from workers.textfiles.limits import MAX_UNPACKED_BYTES

CHUNK_BYTES = 1 << 16
# By suffix, as xopen names them.
COMPRESSIONS = {".gz": "gz", ".gzip": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst", ".zstd": "zst"}


class UnreadableBytes(BadInput):
    """The stream broke off. A reader that counts lines adds where."""

    def __init__(self, name: str, error: Exception) -> None:
        self.reason = (
            f"reading failed ({error}). If the file is cut short or damaged, copy or download it again. "
            "If it is not compressed as its suffix says, rename it."
        )
        super().__init__(f"{name}: {self.reason}")


class Input:
    """Decompressed bytes, whose `head` can be examined before `chunks` gives them all."""

    def __init__(self, stream: IO[bytes], name: str, is_regular_file: bool = False) -> None:
        from xopen import xopen

        self.name, self.suffix = name, format_suffix(name)
        # Without threads, xopen starts no other program.
        self._stream: Any = xopen(stream, "rb", threads=0)
        self._can_rewind = is_regular_file and self._stream is stream
        self.head = b""
        # A pipe is waited on only for its first line.
        while len(self.head) < CHUNK_BYTES and (is_regular_file or b"\n" not in self.head) and (more := self._read()):
            self.head += more

    def chunks(self) -> Iterator[bytes]:
        chunk = self.head
        while chunk:
            yield chunk
            chunk = self._read()

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        if self._can_rewind:
            self._stream.seek(0)
            yield self._stream
            return
        with tempfile.TemporaryFile() as copy:
            for chunk in self.chunks():
                copy.write(chunk)
                if copy.tell() > MAX_UNPACKED_BYTES:
                    raise BadInput(
                        f"{self.name} is over the limit of {MAX_UNPACKED_BYTES:,} bytes for a compressed or piped "
                        "file of this format. Save it uncompressed."
                    )
            copy.seek(0)
            yield copy

    def _read(self) -> bytes:
        """What a pipe holds now, without waiting for a whole chunk."""
        try:
            return bytes(self._stream.read1(CHUNK_BYTES))
        # Each of xopen's decompressors has errors of its own.
        except Exception as error:
            raise UnreadableBytes(self.name, error) from error


def format_suffix(name: str) -> str:
    """The suffix that names the format: `.tsv` for `Corpus.TSV.gz`."""
    path = Path(name.lower())
    return Path(path.stem).suffix if path.suffix in COMPRESSIONS else path.suffix


@contextmanager
def open_input(path: Path) -> Iterator[Input]:
    try:
        stream = path.open("rb")
    except FileNotFoundError as error:
        raise BadInput(f"{path}: no such file. Check the path.") from error
    except IsADirectoryError as error:
        raise BadInput(f"{path} is a folder. Name a file in it.") from error
    except (OSError, ValueError) as error:
        raise BadInput(f"{path} cannot be opened: {getattr(error, 'strerror', error)}.") from error
    # xopen would believe the suffix, and browsers unpack a .gz without renaming it. Only zstd's content may not tell.
    if path.suffix != ".zst":
        stream.raw.name = stream.fileno()  # type: ignore[attr-defined]
    with stream:
        yield Input(stream, str(path), path.is_file())
