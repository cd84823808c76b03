"""Finds the files that a `data` section names."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from workers.corpora.catalogue import CATALOGUE, resolve_data
from workers.corpora.config import ReadOptions
from workers.corpora.reading import Pair, read_pairs
from workers.data.config import Corpus, DataConfig
from workers.data.digests import remembered_sha256
from workers.errors import BadInput
from workers.parsing.treebanks import TREEBANKS

# Files up to this size are read to the end before a job is submitted; larger ones would keep the user waiting.
CHECK_WHOLE_BYTES = 8_000_000
CHECK_FIRST_PAIRS = 1000


@dataclass(frozen=True)
class Source:
    key: str
    files: tuple[Path, ...]
    languages: tuple[str, str]
    options: ReadOptions

    def pairs(self, skipped: Counter[str] | None = None) -> Iterator[Pair]:
        return read_pairs(self.files, *self.languages, self.options, skipped)

    def content(self) -> dict[str, Any]:
        """Everything that decides which pairs are read. A file's ending picks its format."""
        files = [[remembered_sha256(path), path.suffixes] for path in self.files]
        return {"files": files, "options": self.options.model_dump(mode="json", exclude_defaults=True)}

    def check(self) -> None:
        small = sum(path.stat().st_size for path in self.files if path.exists()) <= CHECK_WHOLE_BYTES
        try:
            deque(islice(self.pairs(), None if small else CHECK_FIRST_PAIRS), maxlen=0)
        except BadInput as error:
            raise BadInput(f"{self.key}: {error}") from error

    def __str__(self) -> str:
        return " and ".join(map(str, self.files)) if len(self.files) <= 2 else f"{self.files[0]} and the files after it"


@dataclass(frozen=True)
class Sources:
    train: list[Source]
    dev: Source | None
    test: Source | None


def is_catalogue_split(name: str) -> bool:
    return ":" in name and name.partition(":")[0] in (*CATALOGUE, *TREEBANKS)


def locate(config: DataConfig) -> Sources:
    """Downloads catalogue entries that are not at hand."""
    found = [(key, _source(config, key, corpus)) for key, corpus in _corpora(config)]
    held_out = dict(found)
    return Sources(
        [source for key, source in found if key == "data.train"], held_out.get("data.dev"), held_out.get("data.test")
    )


def check_corpora(config: DataConfig, download: bool) -> None:
    """The user's own files come first, so that a typing error is not found after a long download."""
    corpora = _corpora(config)
    for from_catalogue in (False, True) if download else (False,):
        for key, corpus in corpora:
            if (isinstance(corpus.files, str) and is_catalogue_split(corpus.files)) == from_catalogue:
                _source(config, key, corpus).check()


def _corpora(config: DataConfig) -> list[tuple[str, Corpus]]:
    held_out = [(f"data.{s}", Corpus(files=files)) for s in ("dev", "test") if (files := config.held_out_files(s))]
    return [*(("data.train", corpus) for corpus in config.training_corpora), *held_out]


def _source(config: DataConfig, key: str, corpus: Corpus) -> Source:
    names = [corpus.files] if isinstance(corpus.files, str) else corpus.files
    try:
        files = resolve_data(names, config.source, config.target)
    except BadInput as error:
        raise BadInput(f"{key}: {error}") from error
    for path in files:
        if path.exists() and not path.is_file():
            raise BadInput(f"{key}: {path} is not a regular file. A corpus is read more than once.")
    fields = set(ReadOptions.model_fields)
    # The section's options describe the user's files, and would misread the catalogue's.
    shared = {} if is_catalogue_split(names[0]) else config.model_dump(include=fields)
    options = ReadOptions(**shared | corpus.model_dump(include=fields, exclude_defaults=True))
    return Source(key, files, (config.source, config.target), options)
