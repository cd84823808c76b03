"""The `data` section of a job."""

from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, StringConstraints, Tag, model_validator

from model.config import BadKey
from workers.base.key_rules import Rule
from workers.corpora.catalogue import CATALOGUE
from workers.corpora.corpus_config import CleaningRules, ReadOptions
from workers.corpora.treebanks import TREEBANKS
from workers.tasks import Task, task_of

TOKENIZER_KINDS = ("bpe", "unigram")
# 256 entries are bytes and 3 are special symbols, which leaves little below this.
MIN_VOCAB_SIZE = 300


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

    @property
    def is_from_catalogue(self) -> bool:
        return isinstance(self.files, str) and is_catalogue_split(self.files)


TrainingFiles = Annotated[
    OnePath | Paths | Annotated[tuple[Corpus, ...], Tag("<mix>")],
    _by_form("should be a path, a [source, target] pair of paths, or a list of {files, weight}"),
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


class DataConfig(ReadOptions):
    name: Annotated[str | None, Rule.SHARED] = None
    """A corpus of the catalogue, with its dev and test sets. It is ignored if `data.train` is given."""
    source: Annotated[LanguageTag, Rule.SHARED, Rule.LANGUAGE]
    """The language to translate from, such as `en`. Required."""
    target: Annotated[LanguageTag, Rule.SHARED, Rule.LANGUAGE]
    """The language to translate into. Required."""
    train: Annotated[TrainingFiles | None, Rule.CORPUS] = None
    """A path, a `[source, target]` pair of paths, a name like `multi30k:train`, or a list of `{files, weight}`."""
    dev: Annotated[Files | None, Rule.SHARED, Rule.CORPUS] = None
    """The set to validate on. If you give `data.train` without it, one is split off."""
    test: Annotated[Files | None, Rule.SHARED, Rule.CORPUS] = None
    """A set to score the delivered model on."""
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

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.augment and (reason := self.task.refused_keys.get("data.augment")):
            raise BadKey("augment", reason)
        if self.train is None:
            self.task.check_corpus_name(self.name, self.languages)
        elif len({corpus.weight is None for corpus in self.training_corpora}) > 1:
            raise BadKey("train", "needs a weight for every corpus or for none")
        return self

    @property
    def task(self) -> Task:
        return task_of(self.target)

    @property
    def languages(self) -> tuple[str, str]:
        return self.source, self.target

    @property
    def training_corpora(self) -> list[Corpus]:
        return _corpora_in(self.train or f"{self.name}:train")

    @property
    def weights(self) -> list[float] | None:
        return [corpus.weight for corpus in self.training_corpora if corpus.weight is not None] or None

    def held_out_files(self, split: str) -> str | tuple[str, ...] | None:
        """The catalogue's dev and test sets go with its training set, and not with the user's."""
        given = self.dev if split == "dev" else self.test
        # A treebank with no test set is reported on its dev set, which must then have no say in training.
        is_kept_apart = "test" not in TREEBANKS.get(str(self.name), ["test"])
        return given or (None if self.train or is_kept_apart else f"{self.name}:{split}")
