"""The `data` section of a job."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Discriminator, Field, StringConstraints, Tag, field_validator, model_validator

from model.config import BadKey
from workers.base.directions import Direction
from workers.base.key_rules import Rule
from workers.corpora.catalogue import CATALOGUE
from workers.corpora.corpus_config import CleaningRules, ReadOptions
from workers.corpora.treebanks import TREEBANKS
from workers.tasks import Task, task_of

SPLITS = ("train", "dev", "test", "general")
TOKENIZER_KINDS = ("bpe", "unigram")
# 256 entries are bytes and 3 are special symbols, which leaves little below this.
MIN_VOCAB_SIZE = 300
MAX_DIRECTIONS = 200


def is_catalogue_split(name: str) -> bool:
    return ":" in name and name.partition(":")[0] in (*CATALOGUE, *TREEBANKS)


def _form(value: Any) -> str | None:
    if isinstance(value, str):
        return "<path>"
    if not isinstance(value, list | tuple) or not value:
        return None
    if all(isinstance(item, str) for item in value):
        return "<paths>" if len(value) <= 2 else None
    return "<mix>" if all(isinstance(item, dict | Corpus) for item in value) else None


def _by_form(message: str) -> Discriminator:
    return Discriminator(_form, custom_error_type="files", custom_error_message=message)


LanguageTag = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,31}$")]
OnePath = Annotated[str, Tag("<path>")]
Paths = Annotated[tuple[str, ...], Tag("<paths>")]
Files = Annotated[OnePath | Paths, _by_form("should be a path or a [source, target] pair of paths")]


class Corpus(ReadOptions):
    """One entry of a mix. Its reading options override the section's."""

    files: Files
    """A path, a `[source, target]` pair of paths, or a name like `multi30k:train`."""
    weight: float | None = Field(None, gt=0)
    """Its share of the pairs that are drawn, relative to the other weights."""
    source: LanguageTag | None = None
    """With `target`, the languages that it holds, in its own order. By default, `data.source` and `data.target`."""
    target: LanguageTag | None = None
    """The language of its second side."""

    @model_validator(mode="after")
    def _has_both_languages(self) -> Self:
        if (self.source is None) != (self.target is None):
            raise BadKey("source", "and target go together: give both, or neither")
        return self

    @property
    def names(self) -> Sequence[str]:
        return [self.files] if isinstance(self.files, str) else self.files

    @property
    def is_from_catalogue(self) -> bool:
        return isinstance(self.files, str) and is_catalogue_split(self.files)


Corpora = Annotated[
    OnePath | Paths | Annotated[tuple[Corpus, ...], Tag("<mix>")],
    _by_form("should be a path, a [source, target] pair of paths, or a list of {files, ...}"),
]


def _corpora_in(train: str | tuple[str | Corpus, ...]) -> list[Corpus]:
    if isinstance(train, str):
        return [Corpus(files=train)]
    return [entry for entry in train if isinstance(entry, Corpus)] or [Corpus(files=tuple(map(str, train)))]


def _is_own_text(keys: dict[str, Any]) -> bool:
    """The catalogue's corpora stay as published, so that their scores can be compared with other people's."""
    corpora = _corpora_in(keys["train"]) if keys.get("train") else []
    is_offered = "data.augment" not in task_of(keys.get("target", "")).refused_keys
    return is_offered and not all(corpus.is_from_catalogue for corpus in corpora)


class Reading(NamedTuple):
    """One corpus, for one direction."""

    corpus: Corpus
    languages: Direction  # as the corpus has them
    direction: Direction  # those, or their reverse


class DataConfig(ReadOptions):
    name: Annotated[str | None, Rule.SHARED] = None
    """A corpus of the catalogue, with its dev and test sets. It is ignored if `data.train` is given."""
    source: Annotated[LanguageTag, Rule.SHARED, Rule.LANGUAGE]
    """The language to translate from, such as `en`. Required, unless `data.directions` is given."""
    target: Annotated[LanguageTag, Rule.SHARED, Rule.LANGUAGE]
    """The language to translate into. Required likewise."""
    directions: Annotated[tuple[str, ...] | None, Rule.SHARED, Rule.LANGUAGE] = Field(
        None, min_length=1, max_length=MAX_DIRECTIONS
    )
    """Trains one model for all of these, such as `[en-de, de-en]`. A corpus serves both of its directions."""
    train: Annotated[Corpora | None, Rule.CORPUS] = None
    """A path, a `[source, target]` pair of paths, a name like `multi30k:train`, or a list of `{files, weight}`."""
    dev: Annotated[Corpora | None, Rule.SHARED, Rule.CORPUS] = None
    """The set to validate on. If you give `data.train` without it, one is split off."""
    test: Annotated[Corpora | None, Rule.SHARED, Rule.CORPUS] = None
    """A set to score the delivered model on."""
    general: Annotated[Corpora | None, Rule.SHARED, Rule.CORPUS] = None
    """Text from outside your field, on which a fine-tuned model is set against its parent. A small set is built in."""
    vocab_size: Annotated[int, Rule.PARENTS] = Field(37_000, ge=MIN_VOCAB_SIZE, le=1_000_000)
    """The number of subwords, for both languages together."""
    tokenizer: Annotated[str, Rule.PARENTS] = "bpe"
    """`bpe` or `unigram` learns a vocabulary. The path of a SentencePiece model or a model folder reuses one."""
    max_length: int = Field(256, ge=1)
    """Training pairs with more subwords than this on either side are dropped."""
    clean: CleaningRules = CleaningRules()
    """Rules that drop bad pairs from the training data."""
    augment: bool = Field(default_factory=_is_own_text)
    """Adds variants of some pairs in other case or without a full stop. By default, only with files of your own."""

    @field_validator("directions")
    @classmethod
    def _are_different_directions(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        directions = list(map(Direction.parse, names or ()))
        for index, direction in enumerate(directions):
            if any(map(direction.means, directions[:index])):
                raise ValueError(f"{direction} is there twice")
            if task_of(direction.target).target:
                raise ValueError("they are only for translation")
        return names

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.augment and (reason := self.task.refused_keys.get("data.augment")):
            raise BadKey("augment", reason)
        if self.train is None:
            for direction in self.wanted:
                self.task.check_corpus_name(self.name, direction)
        elif len({corpus.weight is None for corpus in self.training_corpora}) > 1:
            raise BadKey("train", "needs a weight for every corpus or for none")
        for split in SPLITS:
            self._check_directions_of(split)
        return self

    def _check_directions_of(self, split: str) -> None:
        readings = self.readings(split)
        for corpus in self._corpora(split):
            if all(reading.corpus != corpus for reading in readings):
                held = Direction(corpus.source or self.source, corpus.target or self.target)
                raise BadKey(split, f"has a corpus of {held}, which serves none of the job's directions")
        for direction in self.wanted if readings and split in ("train", "dev") else ():
            if all(reading.direction != direction for reading in readings):
                entry = f"{{files: ..., source: {direction.source}, target: {direction.target}}}"
                raise BadKey(split, f"has no corpus for {direction}. Make it a list, with an entry {entry}")

    @property
    def task(self) -> Task:
        return task_of(self.target)

    @property
    def languages(self) -> tuple[str, str]:
        return self.source, self.target

    @property
    def wanted(self) -> list[Direction]:
        return list(map(Direction.parse, self.directions)) if self.directions else [Direction(*self.languages)]

    @property
    def training_corpora(self) -> list[Corpus]:
        return self._corpora("train")

    @property
    def weights(self) -> list[float] | None:
        """Of `readings("train")`. A corpus's weight is shared among its directions."""
        corpora = [reading.corpus for reading in self.readings("train")]
        return [corpus.weight / sum(each is corpus for each in corpora) for corpus in corpora if corpus.weight] or None

    def readings(self, split: str) -> list[Reading]:
        return [reading for corpus in self._corpora(split) for reading in self._readings_of(corpus)]

    def _readings_of(self, corpus: Corpus) -> Iterator[Reading]:
        held = [Direction(corpus.source or self.source, corpus.target or self.target)]
        if corpus.is_from_catalogue and not corpus.source:
            held = self.wanted
        for direction in self.wanted:
            # The first that fits, so that a direction and its reverse read the same pairs.
            if fitting := [each for each in held if direction.means(each) or direction.means(each.reverse)]:
                yield Reading(corpus, direction if direction.means(fitting[0]) else direction.reverse, direction)

    def _corpora(self, split: str) -> list[Corpus]:
        """The catalogue's dev and test sets go with its training set, and not with the user's."""
        # A treebank with no test set is reported on its dev set, which must then have no say in training.
        is_kept_apart = split != "train" and "test" not in TREEBANKS.get(str(self.name), ["test"])
        named = None if self.train or is_kept_apart or split == "general" else f"{self.name}:{split}"
        return _corpora_in(given) if (given := getattr(self, split) or named) else []
