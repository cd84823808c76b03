"""What a translator and a parser have in common. Training, evaluation and serving need no more of either."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, Self

from model.config import MAX_BEAM, Cue, SearchConfig
from workers.base.directions import Direction, Directions
from workers.base.errors import BadInput
from workers.engines.length_batches import BATCH_SIZE, batches
from workers.engines.members import LiveNetwork, Member
from workers.text.string_checks import check_string
from workers.tokenizers.subwords import Tokenizer

if TYPE_CHECKING:
    from model.kernels.packing import Rows
    from model.transformer import Transformer

# Each holds its own tables of the vocabulary's words.
REMEMBERED_DIRECTIONS = 32


class Result(Protocol):
    @property
    def text(self) -> str: ...

    @property
    def warnings(self) -> list[str]: ...


@dataclass(frozen=True)
class LoadedModel:
    weights: "Transformer | Sequence[Member]"
    tokenizer: Tokenizer
    decode: SearchConfig
    directions: Directions
    name: str = "the model"  # for notices
    threads: int | None = None

    @cached_property
    def members(self) -> Sequence[Member]:
        return self.weights if isinstance(self.weights, Sequence) else [LiveNetwork(self.weights)]

    @property
    def network(self) -> "Transformer":
        return self.members[0].network


class Predictor(ABC):
    translate: Callable[..., Any]  # for users, with options of each kind's own
    engine_name: str
    notice: str | None  # why the engine is not the one that was asked for

    def __init__(self, model: LoadedModel) -> None:
        self.members, self.tokenizer, self.decode = model.members, model.tokenizer, model.decode
        self.directions, self.name = model.directions, model.name
        self.position_limit = min(filter(None, (each.config.position_limit for each in self.members)), default=None)
        self._chosen: Direction | None = None
        self._twins: dict[Direction, Self] = {}

    @property
    def network(self) -> "Transformer":
        """An ensemble's first."""
        return self.members[0].network

    def towards(self, source: str | None = None, target: str | None = None) -> Self:
        """For one direction, on the same weights and engine. A side that is left out stays, if it was chosen."""
        if not (source or target):
            return self
        if self._chosen:
            source, target = source or self.source, target or self.target
        direction = self.directions.pick(source, target, self.name)
        if (twin := self._twins.get(direction)) is None:
            twin = self._copy_for(direction)
            self._twins = dict([*self._twins.items(), (direction, twin)][-REMEMBERED_DIRECTIONS:])
        return twin

    def _copy_for(self, direction: Direction) -> Self:
        """It does not refer back, or a large model would outlive its last use until the garbage is collected."""
        twin = copy(self)
        for name in [name for name in vars(twin) if isinstance(getattr(type(twin), name, None), cached_property)]:
            delattr(twin, name)
        twin._chosen, twin._twins = direction, {}
        return twin

    @cached_property
    def direction(self) -> Direction:
        """Raises BadInput while the model leaves a choice."""
        return self._chosen or self.directions.pick(None, None, self.name)

    @cached_property
    def cue(self) -> Cue:
        return self.directions.cue(self.direction)

    @property
    def source(self) -> str:
        return self.direction.source

    @property
    def target(self) -> str:
        return self.direction.target

    @abstractmethod
    def search(
        self, texts: Sequence[str], config: SearchConfig, n_best: int = 1, batch_size: int = BATCH_SIZE
    ) -> Sequence[Result]:
        """For test sets: each text is one sentence, and the model's output is left as it is."""

    @abstractmethod
    def parts_of(self, text: str) -> Sequence[Any]:
        """What `search_parts` takes for a text as people write it."""

    @abstractmethod
    def search_parts(self, parts: Sequence[Any], config: SearchConfig, n_best: int, batch_size: int) -> list[Any]:
        """A result for each. They may be of many texts, in any order."""

    @abstractmethod
    def target_ids(self, target: str) -> list[int]: ...

    @abstractmethod
    def _pair_ids(self, number: int, source: str, target: str) -> tuple[list[int], list[int]]: ...

    def _pointers(self, sources: "Rows", targets: "Rows") -> "Rows | None":
        return None

    def score(
        self,
        sources: str | Sequence[str],
        targets: str | Sequence[str],
        *,
        source: str | None = None,
        target: str | None = None,
    ) -> list[float]:
        """The natural log of P(target | source) for each pair, the end symbol included."""
        from model.kernels.packing import Packed
        from model.search.ensemble import log_likelihoods

        networks, device = [member.network for member in self.members], self.network.embedding.weight.device
        cue = self.towards(source, target).cue
        sources, targets = as_list(sources), as_list(targets)
        if len(sources) != len(targets):
            raise BadInput(f"{len(sources)} sources cannot be paired with {len(targets)} targets.")
        pairs = [self._pair_ids(number, *pair) for number, pair in enumerate(zip(sources, targets, strict=True), 1)]
        pairs = [([*cue.source, *read], [*cue.target, *written]) for read, written in pairs]
        widths, limit = [max(map(len, pair)) for pair in pairs], self.position_limit
        for number, width in enumerate(widths, 1):
            if limit and width > limit:
                raise BadInput(f"Pair {number} has {width} tokens, more than the model's max_positions.")
        scores = [0.0] * len(pairs)
        for batch in batches(widths, BATCH_SIZE):
            read, written = ([pairs[index][side] for index in batch] for side in (0, 1))
            packed = Packed.of(read, device), Packed.of(written, device, self._pointers(read, written))
            values = log_likelihoods(networks, *packed, self.tokenizer.start_id, len(cue.target)).tolist()
            for index, value in zip(batch, values, strict=True):
                scores[index] = value
        return scores

    def search_config(
        self, beam: int | None, alpha: float | None, temperature: float | None = None, seed: int | None = None
    ) -> SearchConfig:
        return changed_search(self.decode, beam, alpha, temperature, seed)


def changed_search(
    own: SearchConfig, beam: int | None, alpha: float | None, temperature: float | None, seed: int | None
) -> SearchConfig:
    """A model's own settings, but for those given."""
    given: dict[str, Any] = {"beam": beam, "alpha": alpha, "temperature": temperature, "seed": seed}
    try:
        return replace(own, **{key: value for key, value in given.items() if value is not None})
    except ValueError as error:
        raise BadInput(f"{error}.") from error


def as_list(texts: str | Sequence[str]) -> list[str]:
    listed = [texts] if isinstance(texts, str) else list(texts)
    for index, text in enumerate(listed):
        check_string(f"Text {index}", text)
    return listed


def shaped_like(texts: str | Sequence[str], results: Sequence[Result]) -> str | list[str]:
    """For `translate`, whose caller is the one that is warned."""
    for index, result in enumerate(results):
        for warning in result.warnings:
            warnings.warn(f"text {index}: {warning}", stacklevel=3)
    return results[0].text if isinstance(texts, str) else [result.text for result in results]


def check_search(config: SearchConfig, n_best: int, batch_size: int) -> None:
    if config.temperature and not 1 <= n_best <= MAX_BEAM:
        raise BadInput(f"There may be 1 to {MAX_BEAM} samples, not {n_best}.")
    if not config.temperature and not 1 <= n_best <= config.beam:
        raise BadInput(f"A beam of {config.beam} gives 1 to {config.beam} best results, not {n_best}.")
    if batch_size < 1:
        raise BadInput(f"The batch size must be at least 1, not {batch_size}.")
