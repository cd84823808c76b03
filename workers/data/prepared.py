"""The stored form of an encoded corpus. Ids are memory-mapped, so the workers of a node share one copy."""

import json
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from workers.data.tokenizer import TOKENIZER_FILE, Tokenizer
from workers.errors import BadInput
from workers.files import read_versioned_json, sha256_of

# Part of the cache key too: raise it when the same files would be prepared differently.
FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"

TextPairs = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class SideWriter:
    ids: BinaryIO
    lengths: "array[int]"

    def add(self, sentence: Sequence[int]) -> None:
        self.ids.write(np.asarray(sentence, dtype="<u4").tobytes())
        self.lengths.append(len(sentence))


@contextmanager
def writing_side(folder: Path, side: str) -> Iterator[SideWriter]:
    with (folder / f"{side}.ids").open("wb") as ids:
        writer = SideWriter(ids, array("I"))
        yield writer
    np.save(folder / f"{side}.offsets.npy", np.concatenate([[0], np.cumsum(writer.lengths, dtype=np.int64)]))


class Side:
    """One language's training sentences, each ending in the end symbol."""

    def __init__(self, folder: Path, side: str) -> None:
        try:
            self._offsets = np.asarray(np.load(folder / f"{side}.offsets.npy", mmap_mode="r"))
            shape = (int(self._offsets[-1]),)
            self._ids = np.asarray(np.memmap(folder / f"{side}.ids", dtype="<u4", mode="r", shape=shape))
        except (OSError, ValueError, EOFError) as error:
            raise BadInput(f"{folder} is damaged ({error}). Delete it, and it will be prepared again.") from error
        self.lengths = np.diff(self._offsets).astype(np.int32)

    def __getitem__(self, index: int) -> list[int]:
        return self._ids[self._offsets[index] : self._offsets[index + 1]].tolist()


class PreparedData:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = read_versioned_json(folder / MANIFEST_FILE, FORMAT_VERSION)
        self.fingerprint: str = self.manifest["fingerprint"]
        self.corpus_sizes: list[int] = self.manifest["corpus_sizes"]
        self.tokenizer = Tokenizer.from_file(folder / TOKENIZER_FILE)
        self.source, self.target = Side(folder, "source"), Side(folder, "target")

    @property
    def dev_hash(self) -> str:
        """Equal for two runs exactly when their dev scores are on the same sentences."""
        return sha256_of(self.folder / "dev.json")[:20]

    def held_out(self, split: str) -> list[tuple[str, str]]:
        return [(source, target) for source, target in json.loads((self.folder / f"{split}.json").read_bytes())]
