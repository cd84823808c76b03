"""The stored form of an encoded corpus. Ids are memory-mapped, so the workers of a node share one copy."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from workers.base.directions import Direction, Example
from workers.base.errors import BadInput
from workers.base.files import read_versioned_json, sha256_of
from workers.base.locations import Location
from workers.tokenizers.stored import read_tokenizer
from workers.tokenizers.subwords import TOKENIZER_FILE

# Part of the cache key too: raise it when the same files would be prepared differently.
FORMAT_VERSION = 2
MANIFEST_FILE = "manifest.json"
ID_TYPE = np.dtype("<u4")
_OFFSET_TYPE = np.dtype("<i8")


class SideWriter:
    """Keeps nothing in memory for the sentences that it has written."""

    def __init__(self, ids: BinaryIO, offsets: BinaryIO) -> None:
        self._ids, self._offsets = ids, offsets
        self.sentences = self._tokens = 0
        self.write_header()
        offsets.write(bytes(_OFFSET_TYPE.itemsize))

    def add(self, ids: bytes, lengths: NDArray[np.integer]) -> None:
        self._ids.write(ids)
        self._offsets.write((self._tokens + np.cumsum(lengths)).astype(_OFFSET_TYPE).tobytes())
        self.sentences += len(lengths)
        self._tokens += int(lengths.sum())

    def write_header(self) -> None:
        """NumPy pads it, so that it is equally long for any number of sentences."""
        self._offsets.seek(0)
        header = {"descr": _OFFSET_TYPE.str, "fortran_order": False, "shape": (self.sentences + 1,)}
        np.lib.format.write_array_header_1_0(self._offsets, header)


@contextmanager
def writing_side(folder: Path, side: str) -> Iterator[SideWriter]:
    with (folder / f"{side}.ids").open("wb") as ids, (folder / f"{side}.offsets.npy").open("wb") as offsets:
        writer = SideWriter(ids, offsets)
        yield writer
        writer.write_header()


class Side:
    """One language's training sentences, each ending in the end symbol."""

    def __init__(self, folder: Path, side: str) -> None:
        try:
            self._offsets = np.asarray(np.load(folder / f"{side}.offsets.npy", mmap_mode="r"))
            shape = (int(self._offsets[-1]),)
            self._ids = np.asarray(np.memmap(folder / f"{side}.ids", dtype=ID_TYPE, mode="r", shape=shape))
        except (OSError, ValueError, EOFError) as error:
            raise BadInput(f"{folder} is damaged ({error}). Delete it, and it will be prepared again.") from error

    @cached_property
    def lengths(self) -> NDArray[np.signedinteger]:
        """Each process has its own copy, so it takes two bytes a sentence where that is enough."""
        lengths = np.empty(len(self._offsets) - 1, np.int32)
        np.subtract(self._offsets[1:], self._offsets[:-1], out=lengths, casting="unsafe")
        return lengths.astype(np.int16) if lengths.max() <= np.iinfo(np.int16).max else lengths

    def __getitem__(self, index: int) -> list[int]:
        return self._ids[self._offsets[index] : self._offsets[index + 1]].tolist()


def content_hash(folder: Path) -> str:
    """Of all that training reads. Two folders with the same one give the same run."""
    files = [f"{path.name} {sha256_of(path)}" for path in sorted(folder.iterdir()) if path.name != MANIFEST_FILE]
    return hashlib.sha256("\n".join(files).encode()).hexdigest()[:20]


def hashes_at(place: Location) -> tuple[str | None, str]:
    """The content's, which version 1 lacks, and the tokenizer's. The ids are not fetched."""
    with (place / MANIFEST_FILE).fetched() as manifest, (place / TOKENIZER_FILE).fetched() as tokenizer:
        return read_versioned_json(manifest, FORMAT_VERSION).get("content_hash"), sha256_of(tokenizer)


class PreparedData:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = read_versioned_json(folder / MANIFEST_FILE, FORMAT_VERSION)
        self.fingerprint = folder.name
        self.corpus_sizes: list[int] = self.manifest["corpus_sizes"]
        self.tokenizer = read_tokenizer(folder / TOKENIZER_FILE)
        self.source, self.target = Side(folder, "source"), Side(folder, "target")

    @staticmethod
    def at(place: Location) -> "PreparedData":
        """Data that is deleted and prepared again keeps its name, but another SentencePiece may learn it otherwise."""
        return PreparedData(place.cached("" if place.is_local else str(hashes_at(place))))

    @property
    def dev_hash(self) -> str:
        """Equal for two runs exactly when their dev scores are on the same sentences."""
        return sha256_of(self.folder / "dev.json")[:20]

    def held_out(self, split: str, usual: Direction) -> list[Example]:
        """`usual` is for the rows that name no direction."""
        path = self.folder / f"{split}.json"
        rows = json.loads(path.read_bytes()) if split != "general" or path.exists() else []
        return [Example(source, target, Direction(*named[0]) if named else usual) for source, target, *named in rows]
