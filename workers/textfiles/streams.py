"""A file's bytes: opened once, so that pipes work, and decompressed whatever the file is called."""

import bz2
import codecs
import gzip
import io
import lzma
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO

from workers.base.errors import BadInput
from workers.textfiles.limits import MAX_UNPACKED_BYTES

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK_BYTES = 1 << 16
COMPRESSED_SUFFIXES = (".gz", ".gzip", ".bz2", ".xz", ".zst", ".zstd")
# UTF-32 comes first because its little-endian mark begins with UTF-16's.
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"\x50\x2a\x4d\x18": zstd.open,  # The skippable frame that pzstd writes first.
    # "BZh" alone could begin a sentence, so the first block's signature is included.
    **{b"BZh%d%s" % (level, block): bz2.open for level in range(1, 10) for block in (b"1AY&SY", b"\x17rE8P\x90")},
}
_READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError)


class UnreadableBytes(BadInput):
    """The stream broke off. A reader that counts lines adds where."""

    def __init__(self, name: str, error: Exception) -> None:
        self.reason = f"reading failed ({error}). If the file is cut short or damaged, copy or download it again."
        super().__init__(f"{name}: {self.reason}")


class Input:
    """Decompressed bytes, whose `head` can be examined before `chunks` gives them all."""

    def __init__(self, stream: BinaryIO, name: str, is_regular_file: bool = False) -> None:
        self.name = name
        self._stream = stream
        self._is_regular_file = is_regular_file
        self.head = self._read_head()
        decompress = next((opener for magic, opener in _DECOMPRESSORS.items() if self.head.startswith(magic)), None)
        self._is_compressed = decompress is not None
        if decompress:
            self._stream = decompress(io.BufferedReader(_Rewound(self.head, stream)))
            self.head = self._read_head()

    @property
    def suffix(self) -> str:
        """The suffix that names the format: `.tsv` for `Corpus.TSV.gz`."""
        path = Path(self.name.lower())
        return Path(path.stem).suffix if path.suffix in COMPRESSED_SUFFIXES else path.suffix

    def chunks(self) -> Iterator[bytes]:
        chunk = self.head
        while chunk:
            yield chunk
            chunk = self._read()

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        if self._is_regular_file and not self._is_compressed:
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
        try:
            return _read_available(self._stream, CHUNK_BYTES)
        except _READ_ERRORS as error:
            raise UnreadableBytes(self.name, error) from error

    def _read_head(self) -> bytes:
        """Waits on a pipe only while what has arrived could still become a signature."""
        head = self._read()
        while head and (
            (self._is_regular_file and len(head) < CHUNK_BYTES // 4)
            or any(mark != head and mark.startswith(head) for mark in (*BYTE_ORDER_MARKS, *_DECOMPRESSORS))
        ):
            if not (more := self._read()):
                break
            head += more
        return head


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
    with stream:
        yield Input(stream, str(path), path.is_file())


def _read_available(stream: BinaryIO, size: int) -> bytes:
    """Unlike `read`, returns what a pipe holds now instead of waiting for `size` bytes."""
    return getattr(stream, "read1", stream.read)(size)


class _Rewound(io.RawIOBase):
    """Puts bytes already read back in front of a stream that cannot seek."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head = io.BytesIO(head)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._head.read(len(buffer)) or _read_available(self._rest, len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)
