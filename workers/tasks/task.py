"""All that differs between tasks: the reader, the encoding, the metric and the predictor.

Job files are checked against a task, so each imports NumPy, sacreBLEU and PyTorch only in the method that needs them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from struct import pack
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol

from model.config import BadKey
from workers.base.errors import BadInput
from workers.base.pair import Pair
from workers.corpora.corpus_config import CleaningRules, ReadOptions
from workers.tokenizers.subwords import Tokenizer

if TYPE_CHECKING:
    from model.config import SearchConfig
    from model.kernels.packing import Rows
    from workers.corpora.checks.wrong_language import LanguageCheck
    from workers.corpora.chunks import Chunk
    from workers.corpora.screen import Screening
    from workers.engines.predictor import LoadedModel, Predictor
    from workers.metrics.scorer import Scorer

Languages = tuple[str, str]
# A sample of a corpus's sentences, from the first side or from both.
Sampler = Callable[[int], Iterator[str]]


class Encoding(Protocol):
    """How a task's pairs become ids, in one vocabulary. Each side ends with the end symbol."""

    output_size: int | None  # the model writes only the first so many symbols

    def pair_ids(self, source: str, target: str) -> tuple[list[int], list[int]]: ...

    def stored_ids(self, chunk: Chunk) -> list[bytes]:
        """Of training pairs: each source and then its target, `as_stored`."""

    def pointers(self, sources: Rows, targets: Rows) -> Rows | None:
        """For `Packed.pointers`."""


class Written(NamedTuple):
    """What a model made of a text, in the form of a training pair."""

    given: str
    output: str
    confidence: float | None  # the geometric mean of its tokens' probabilities; None if it came with a warning


def as_stored(ids: list[int]) -> bytes:
    """As prepared data holds them. NumPy takes several times as long for a short list."""
    return pack(f"<{len(ids)}I", *ids)


class Task(ABC):
    name: ClassVar[str]
    target: ClassVar[str | None] = None  # what stands in the place of a target language, if anything does
    job_defaults: ClassVar[Mapping[str, str]] = {}
    refused_keys: ClassVar[Mapping[str, str]]  # keys of a job that must stay off, and why
    measures: ClassVar[tuple[str, ...]]
    engines: ClassVar[tuple[str, ...]]  # that can run its search
    verb: ClassVar[str]  # also its command and its route
    model_noun: ClassVar[str]
    outputs_noun: ClassVar[str]
    pairs_are_tokenized: ClassVar[bool] = False
    is_reversible: ClassVar[bool]  # so that a model can write the sources for given targets
    advice: ClassVar[str]  # for one who brings another task's model

    # The reader.

    @abstractmethod
    def check_corpus_name(self, name: str | None, languages: Languages) -> None:
        """For a job that has no data.train. Raises BadKey."""

    @abstractmethod
    def files(self, arguments: Sequence[str], languages: Languages) -> tuple[Path, ...]:
        """Those meant by DATA."""

    @abstractmethod
    def formats(self, files: Sequence[Path], options: ReadOptions) -> set[str]:
        """What their names and the options say that they are read as."""

    @abstractmethod
    def pairs(
        self, files: Sequence[Path], languages: Languages, options: ReadOptions, skipped: Counter[str]
    ) -> Iterator[Pair]: ...

    @abstractmethod
    def holds_pairs(self, files: Sequence[Path], options: ReadOptions) -> bool:
        """False for one file of plain text."""

    def bare_references(self, data: Sequence[str], options: ReadOptions, say: Callable[[str], None]) -> list[str]:
        """Where outputs are at hand, DATA may hold their references alone. Empty if it is a whole test set."""
        return []

    @abstractmethod
    def language_check(self, languages: Languages) -> LanguageCheck: ...

    @abstractmethod
    def screening(self, rules: CleaningRules, languages: Languages, held_out: Iterable[Pair]) -> Screening: ...

    # The encoding.

    @abstractmethod
    def learn_tokenizer(
        self, pairs: Iterable[Pair], sample: Sampler, size: int, kind: str, tags: Sequence[str]
    ) -> Tokenizer:
        """`tags` ask for a target language, where there are several."""

    @abstractmethod
    def encoding(self, tokenizer: Tokenizer, by_word: bool = False) -> Encoding:
        """`by_word` promises BPE from `Tokenizer.learn`, in which a word has the same ids everywhere."""

    # The metric.

    @abstractmethod
    def scorer(self, references: Sequence[str], language: str) -> Scorer: ...

    def as_scored(self, output: str, reference: str) -> str:
        return output

    @property
    def headline(self) -> str:
        return self.measures[0]

    @property
    def metrics(self) -> tuple[str, ...]:
        return (*self.measures, "perplexity")

    def check_metric(self, key: str, metric: str) -> None:
        if metric.removeprefix("dev_") not in self.metrics:
            raise BadKey(key, f"is {metric}, which {self.name} does not measure. Use dev_{self.headline}")

    # The predictor.

    @abstractmethod
    def predictor(self, model: LoadedModel, engine: str = "pytorch") -> Predictor: ...

    @abstractmethod
    def written(self, model: Predictor, texts: Sequence[str], search: SearchConfig, tokenized: bool) -> list[Written]:
        """For synthetic data. `tokenized` says that spaces already divide each text into its words."""

    def require(self, needed: Task, model: object) -> None:
        """For what can use a model of only one task."""
        if self.name != needed.name:
            raise BadInput(f"{model} is a {self.model_noun}, and this needs a {needed.model_noun}. {needed.advice}")
