"""Finds the files that a `data` section names."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from workers.base.directions import Direction
from workers.base.errors import BadInput
from workers.base.pair import Pair, is_empty
from workers.corpora.corpus_config import ReadOptions
from workers.corpora.dev_split import DevSplit, split_off_dev
from workers.corpora.reader import read_one_side
from workers.dataset.data_config import SPLITS, Corpus, DataConfig, Reading
from workers.dataset.digests import remembered_sha256
from workers.documents.kinds import refuse_binary
from workers.tasks import task_of
from workers.textfiles.streams import open_input

# Files up to this size are read to the end before a job is submitted; larger ones would keep the user waiting.
CHECK_WHOLE_BYTES = 8_000_000
CHECK_FIRST_PAIRS = 1000


@dataclass(frozen=True)
class Source:
    key: str
    files: tuple[Path, ...]
    languages: Direction  # as the files have them
    direction: Direction
    options: ReadOptions
    taught: Corpus | None = None  # its entry, if a model writes one side

    def turned(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """From the files' order of languages to the direction's."""
        is_reversed = self.direction != self.languages
        return (Pair(pair.target, pair.source, pair.line) for pair in pairs) if is_reversed else iter(pairs)

    def pairs(self, skipped: Counter[str] | None = None) -> Iterator[Pair]:
        """As the files have them."""
        counts = Counter() if skipped is None else skipped
        return task_of(self.languages[1]).pairs(self.files, self.languages, self.options, counts)

    @property
    def has_pairs(self) -> bool:
        return not self.taught or task_of(self.languages[1]).holds_pairs(self.files, self.options)

    def teachers_texts(self, skipped: Counter[str]) -> Iterator[tuple[str, int]]:
        """The side that people wrote, with its lines."""
        assert self.taught
        texts: Iterator[tuple[str, int]]
        if self.has_pairs:
            is_target = bool(self.taught.back_translate)
            texts = ((pair.target if is_target else pair.source, pair.line) for pair in self.pairs(skipped))
        else:
            with open_input(self.files[0]) as file:
                refuse_binary(file.name, file.head, self.options.encoding)
            texts = read_one_side(self.files[0], self.options.encoding)
        is_blank = True
        for text, line in texts:
            if is_empty(text):
                skipped["blank"] += 1
            else:
                is_blank = False
                yield text, line
        if is_blank:
            raise BadInput(f"{self} has no text. Check that it was saved or copied completely.")

    @property
    def formats(self) -> set[str]:
        return task_of(self.languages[1]).formats(self.files, self.options)

    def content(self) -> dict[str, Any]:
        """Everything that decides which pairs are read. A file's ending picks its format."""
        files = [[remembered_sha256(path), path.suffixes] for path in self.files]
        return {"files": files, "options": self.options.model_dump(mode="json", exclude_defaults=True)}

    def reads_as(self, other: "Source") -> bool:
        same_files = len(self.files) == len(other.files) and all(map(Path.samefile, self.files, other.files))
        return same_files and (self.options, self.languages) == (other.options, other.languages)

    def check(self) -> None:
        small = sum(path.stat().st_size for path in self.files if path.exists()) <= CHECK_WHOLE_BYTES
        try:
            read = self.teachers_texts(Counter()) if self.taught else self.pairs()
            deque(islice(read, None if small else CHECK_FIRST_PAIRS), maxlen=0)
        except BadInput as error:
            raise BadInput(f"{self.key}: {error}") from error

    def __str__(self) -> str:
        return " and ".join(map(str, self.files)) if len(self.files) <= 2 else f"{self.files[0]} and the files after it"


@dataclass(frozen=True)
class Sources:
    train: list[Source]
    dev: list[Source]
    test: list[Source]
    general: list[Source]

    def references(self) -> list[Source]:
        """The training corpora that a dev set can be split off. A model's outputs are no measure of another's."""
        plain = [source for source in self.train if not source.taught]
        served = {source.direction for source in plain}
        references = plain + [each for each in self.train if each.direction not in served and each.has_pairs]
        for source in self.train:
            if all(each.direction != source.direction for each in references):
                raise BadInput(
                    f"data.train has only synthetic pairs for {source.direction}, so no dev set can be split off it. "
                    "Give data.dev."
                )
        return references

    def split_off_dev(self, earlier: Sequence[DevSplit] = ()) -> DevSplit:
        """Each pair of languages gives its own share, however small its corpus is beside the others."""
        by_languages: dict[Direction, list[Source]] = {}
        for source in self.references():
            alike = by_languages.setdefault(source.languages, [])
            # A corpus that serves both of its directions is read once.
            if not alike or source.direction == alike[0].direction:
                alike.append(source)
        splits = [
            split_off_dev(chain.from_iterable(map(Source.pairs, each)), earlier) for each in by_languages.values()
        ]
        return DevSplit(
            [pair for split in splits for pair in split.pairs],
            sorted({rank for split in splits for rank in split.passed_over}),
            sum(split.inherited for split in splits),
            [len(split.pairs) for split in splits] if len(splits) > 1 else (),
        )

    def __iter__(self) -> Iterator[Source]:
        return chain(self.train, self.dev, self.test, self.general)


class Watch:
    """Notices a file that is replaced or written to from now on."""

    def __init__(self, sources: Sources) -> None:
        self._states = {(source.key, path): _state(path) for source in sources for path in source.files}

    def refuse_changes(self) -> None:
        for (key, path), state in self._states.items():
            if _state(path) != state:
                raise BadInput(f"{key}: {path} changed while it was being read. Resume the job once it is complete.")


def _state(path: Path) -> tuple[int, ...] | None:
    """Not the hash, which would miss a file that was changed and put back."""
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def locate(config: DataConfig) -> Sources:
    """Downloads catalogue entries that are not at hand."""
    return Sources(*([_source(config, f"data.{split}", each) for each in config.readings(split)] for split in SPLITS))


def check_corpora(config: DataConfig, download: bool) -> None:
    """The user's own files come first, so that a typing error is not found after a long download."""
    training: list[Source] = []
    for from_catalogue in (False, True) if download else (False,):
        for key, reading in ((f"data.{split}", each) for split in SPLITS for each in config.readings(split)):
            if reading.corpus.is_from_catalogue == from_catalogue:
                source = _source(config, key, reading)
                source.check()
                if key == "data.train":
                    training.append(source)
                elif config.clean.drop_overlap and any(map(source.reads_as, training)):
                    raise nothing_but_overlap(source, key)
    if config.has_teachers and not config.readings("dev") and len(training) == len(config.readings("train")):
        Sources(training, [], [], []).references()


def nothing_but_overlap(corpus: Source, held_out: str) -> BadInput:
    return BadInput(
        f"Every pair of {corpus} in data.train shares a sentence with {held_out}. Such pairs are dropped, as they "
        "flatter scores, so none is left to train on. Keep the held-out sentences apart; with no data.dev, a dev set "
        "is split off. To see whether a model can learn its training data, set data.clean.drop_overlap=false."
    )


def _source(config: DataConfig, key: str, reading: Reading) -> Source:
    corpus, languages, direction = reading
    try:
        files = config.task.files(corpus.names, languages)
    except BadInput as error:
        raise BadInput(f"{key}: {error}") from error
    for path in files:
        if path.exists() and not path.is_file():
            raise BadInput(f"{key}: {path} is not a regular file. A corpus is read more than once.")
    fields = set(ReadOptions.model_fields)
    # The section's options describe the user's files, and would misread the catalogue's.
    shared = {} if corpus.is_from_catalogue else config.model_dump(include=fields)
    options = ReadOptions(**shared | corpus.model_dump(include=fields, exclude_defaults=True))
    return Source(key, files, languages, direction, options, corpus if corpus.teacher else None)
