"""From which languages into which a model translates, and what tells its network the one that is wanted."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, NamedTuple

from pydantic import ConfigDict, Field, RootModel

from model.config import NO_CUE, Cue
from workers.base.errors import BadInput, OptionNeeded
from workers.base.language import Language
from workers.base.section import Section

# ISO 639's "several languages". It stands where a model does not say which, and any language fits it.
UNSTATED = "mul"
MAX_LISTED = 12
_TAG = r"[A-Za-z][A-Za-z0-9_-]{0,31}"
_BEFORE_A_CODE = re.compile(r"-(?=[a-z]{2,3}(?:$|[-_]))")


class Direction(NamedTuple):
    source: str
    target: str

    @staticmethod
    def parse(text: str) -> "Direction":
        """Such as `en-de`. In `en-US-pt-BR`, the target begins at the second code in lower case."""
        sides = text.split("-") if text.count("-") == 1 else _BEFORE_A_CODE.split(text)
        if len(sides) != 2 or not all(re.fullmatch(_TAG, side) for side in sides):
            raise ValueError(f"{text[:70]!r} is not a direction such as en-de or en_US-pt_BR")
        return Direction(*sides)

    @property
    def reverse(self) -> "Direction":
        return Direction(self.target, self.source)

    def means(self, other: "Direction") -> bool:
        """However the two spell their languages."""
        return [*map(Language.of, self)] == [*map(Language.of, other)]

    def covers(self, other: "Direction") -> bool:
        """As `means`, where a side that is not stated stands for any language."""
        return stated(self, *other).means(other)

    def __str__(self) -> str:
        return "-".join(tag.replace("-", "_") for tag in self)


class Example(NamedTuple):
    """A pair of a dev or test set that may have several directions."""

    source: str
    target: str
    direction: Direction


class DirectionGroup(Section):
    """Each source goes with each target, so 200 languages need no list of 40,000 directions."""

    sources: Annotated[dict[str, tuple[int, ...]], Field(min_length=1)]  # with the tokens that come first in the cue
    targets: Annotated[dict[str, Cue], Field(min_length=1)]

    def directions(self, sources: Iterable[str], targets: Sequence[str]) -> list[Direction]:
        is_one_pair = len(self.sources) == len(self.targets) == 1
        return [
            Direction(source, target)
            for source in sources
            for target in targets
            if source in self.sources and target in self.targets and (is_one_pair or source != target)
        ]


class Directions(RootModel[Annotated[tuple[DirectionGroup, ...], Field(min_length=1)]]):
    model_config = ConfigDict(frozen=True)

    @staticmethod
    def of(source: str, target: str) -> "Directions":
        return Directions.cued({Direction(source, target): NO_CUE})

    @staticmethod
    def cued(cues: Mapping[Direction, Cue]) -> "Directions":
        return Directions(tuple(DirectionGroup(sources={s: ()}, targets={t: cue}) for (s, t), cue in cues.items()))

    @cached_property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(tag for group in self.root for tag in group.sources))

    @cached_property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(tag for group in self.root for tag in group.targets))

    @property
    def first(self) -> Direction:
        return self.fitting(self.sources[0])[0]

    def fitting(self, source: str | None = None, target: str | None = None) -> list[Direction]:
        """In the model's own spelling. None leaves a side open."""
        sources, targets = best_fitting(source, self.sources), best_fitting(target, self.targets)
        return list(dict.fromkeys(each for group in self.root for each in group.directions(sources, targets)))

    def has(self, direction: Direction) -> bool:
        return any(each.covers(direction) for each in self.fitting(*direction))

    def pick(self, source: str | None, target: str | None, model: str = "The model") -> Direction:
        """Where the model does not state a language, the one that was asked for takes its place."""
        fitting = self.fitting(source, target)
        if not fitting:
            asked = " ".join(f"{word} {tag[:40]}" for word, tag in (("from", source), ("to", target)) if tag)
            raise BadInput(f"{model} does not translate {asked}. It translates {self}.")
        if len(fitting) > 1:
            sides = [side for side in Direction._fields if len({getattr(each, side) for each in fitting}) > 1]
            options, keywords = (" and ".join(form.format(side) for side in sides) for form in ("--{}", "{}="))
            left = f" These fit: {', '.join(map(str, fitting))}." if source and target else ""
            raise OptionNeeded(f"{model} translates {self}.{left}", f"Choose with {options} ({keywords} in Python).")
        return stated(fitting[0], source, target)

    def cue(self, direction: Direction) -> Cue:
        source, target = self.fitting(*direction)[0]
        group = next(group for group in self.root if source in group.sources and target in group.targets)
        return Cue(group.sources[source] + group.targets[target].source, group.targets[target].target)

    def __str__(self) -> str:
        return ", ".join(f"{_listed(group.sources)} to {_listed(group.targets)}" for group in self.root)


def stated(direction: Direction, source: str | None, target: str | None) -> Direction:
    sides = zip(direction, (source, target), strict=True)
    return Direction(*(asked if asked and own == UNSTATED else own for own, asked in sides))


def best_fitting(wanted: str | None, tags: Sequence[str], as_spelled: bool = True) -> list[str]:
    """`as_spelled` prefers the very tag. NLLB has Akan and Twi, which are one language to CLDR."""
    if wanted is None:
        return list(tags)
    if as_spelled and wanted in tags:
        return [wanted]
    language = Language.of(wanted)
    nearest = [tags[index] for index in language.best_fits([*map(Language.of, tags)])]
    # Of zh-Hans and zh-Hant, zh means the first.
    same = [tag for tag in nearest if as_spelled and Language.of(tag) == language]
    return same or nearest or [tag for tag in tags if tag == UNSTATED]


def _listed(languages: Iterable[str]) -> str:
    tags = ["any language" if tag == UNSTATED else tag for tag in languages]
    return "/".join(tags) if len(tags) <= MAX_LISTED else f"{len(tags)} languages"
