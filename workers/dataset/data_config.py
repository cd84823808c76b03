"""The `data` section of a job."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Discriminator, Field, StringConstraints, Tag, field_validator, model_validator

from model.config import BadKey, SearchConfig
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
MODEL_KEYS = ("back_translate", "distill")
_SEARCH_KEYS = ("beam", "temperature", "seed")


def is_catalogue_name(name: object) -> bool:
    return name in (*CATALOGUE, *TREEBANKS)


def is_catalogue_split(name: str) -> bool:
    return ":" in name and is_catalogue_name(name.partition(":")[0])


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
    back_translate: str | None = Field(None, min_length=1)
    """A MODEL that writes the sources. `files` is text in the target language, or a corpus whose targets are taken."""
    distill: str | None = Field(None, min_length=1)
    """A MODEL that writes the targets. `files` is text in the source language, or a corpus whose sources are taken."""
    beam: int | None = None
    """The beam of that model's search. By default, its own."""
    temperature: float | None = None
    """Above 0, that model samples its outputs. At 1 it follows its own probabilities."""
    seed: int | None = None
    """Decides which outputs are sampled."""
    keep: float = Field(0.95, gt=0, le=1)
    """The share of that model's outputs to train on, the most confident first."""

    @model_validator(mode="after")
    def _has_both_languages(self) -> Self:
        if (self.source is None) != (self.target is None):
            raise BadKey("source", "and target go together: give both, or neither")
        return self

    @model_validator(mode="after")
    def _has_one_model(self) -> Self:
        if self.back_translate and self.distill:
            raise BadKey("distill", "and back_translate cannot share an entry. Give each its own")
        for key in () if self.teacher else (*_SEARCH_KEYS, "keep"):
            if getattr(self, key) != Corpus.model_fields[key].default:
                raise BadKey(key, "is only for an entry with back_translate or distill")
        if self.seed is not None and not self.temperature:
            raise BadKey("seed", "is for sampling. Add temperature: 1, or drop it")
        SearchConfig(**self.search_keys)  # which checks them
        return self

    @property
    def search_keys(self) -> dict[str, Any]:
        """Those that replace its teacher's own."""
        return self.model_dump(include=set(_SEARCH_KEYS), exclude_none=True)

    @property
    def teacher(self) -> str | None:
        """The MODEL that writes one side of its pairs."""
        return self.back_translate or self.distill

    @property
    def method(self) -> str:
        """The key that names its teacher."""
        return "back_translate" if self.back_translate else "distill"

    def teachers_direction(self, direction: Direction) -> Direction:
        return direction.reverse if self.back_translate else direction

    @property
    def names(self) -> Sequence[str]:
        return [self.files] if isinstance(self.files, str) else self.files

    @property
    def is_from_catalogue(self) -> bool:
        return isinstance(self.files, str) and is_catalogue_split(self.names[0])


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
    """A path, a `[source, target]` pair of paths, a name like `multi30k:train`, or a list of such entries as below."""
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
            self._check_teachers_of(split)
            self._check_directions_of(split)
        return self

    def _check_teachers_of(self, split: str) -> None:
        for corpus in self._corpora(split):
            if corpus.teacher and split != "train":
                raise BadKey(split, f"cannot have {corpus.method}: scores need references that people wrote")
            if corpus.back_translate and not self.task.is_reversible:
                raise BadKey(split, f"cannot have back_translate in {self.task.name}. For raw text, use distill")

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
    def has_teachers(self) -> bool:
        return any(corpus.teacher for corpus in self.training_corpora)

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
            if corpus.teacher:  # turned round, a back-translation would teach the model to write like a machine
                if any(map(direction.means, held)):
                    yield Reading(corpus, direction, direction)
            # The first that fits, so that a direction and its reverse read the same pairs.
            elif fitting := [each for each in held if direction.means(each) or direction.means(each.reverse)]:
                yield Reading(corpus, direction if direction.means(fitting[0]) else direction.reverse, direction)

    def _corpora(self, split: str) -> list[Corpus]:
        """The catalogue's dev and test sets go with its training set, and not with the user's."""
        if given := getattr(self, split):
            return _corpora_in(given)
        name = self._catalogue_name_beside_teachers() if self.train else self.name
        # A treebank with no test set is reported on its dev set, which must then have no say in training.
        is_kept_apart = split != "train" and "test" not in TREEBANKS.get(str(name), ["test"])
        return [] if not name or is_kept_apart or split == "general" else _corpora_in(f"{name}:{split}")

    def _catalogue_name_beside_teachers(self) -> str | None:
        """Synthetic data has to be listed in `train`, and that must not cost a published corpus its dev set."""
        corpora = self.training_corpora
        with_references = {each.names[0] for each in corpora if each.is_from_catalogue or not each.teacher}
        name, _, split = with_references.pop().partition(":") if len(with_references) == 1 else ("", "", "")
        serves_all = not any(each.source for each in corpora if each.is_from_catalogue) or len(self.wanted) == 1
        return name if self.has_teachers and is_catalogue_name(name) and split == "train" and serves_all else None
