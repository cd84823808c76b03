"""What may be done with a key. Its rules stand in its annotation, and a section's hold for all keys in it.

A key of a job that has none is part of the recipe: a resume may change it, and then logs the repeated steps again.
"""

from collections.abc import Iterator
from dataclasses import is_dataclass
from enum import StrEnum
from functools import cache
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic import BaseModel


class Rule(StrEnum):
    # On a resume.
    FIXED = "fixed"  # decides the weights' meaning, or which batch a step stands for, so it stays once training began
    LENGTH = "length"  # how much is run. The only keys of a sweep's own that may change
    ENDING = "ending"  # what is delivered from the checkpoints, and when
    LAYOUT = "layout"  # only where the work is done, so it may change in a sweep's trials too
    # In a sweep.
    SHARED = "shared"  # the same in all variants, whose scores could otherwise not be compared
    # Under train.init_from.
    PARENTS = "parents"  # must be the parent's
    INHERITED = "inherited"  # the parent's unless it is set, as it leaves the weights' meaning alone
    LANGUAGE = "language"  # the parent's unless one of them is set
    # On another machine.
    CORPUS = "corpus"  # names files of text


@cache
def key_rules(section: type) -> dict[str, frozenset[Rule]]:
    """For every dotted key that holds a value."""
    return dict(_walk(section, "", frozenset()))


def keys_with(section: type, *rules: Rule) -> list[str]:
    """Those that have any of them."""
    return [key for key, own in key_rules(section).items() if not own.isdisjoint(rules)]


def _walk(section: Any, prefix: str, inherited: frozenset[Rule]) -> Iterator[tuple[str, frozenset[Rule]]]:
    hints = get_type_hints(section, include_extras=True)
    for name in section.model_fields if issubclass(section, BaseModel) else hints:
        kind, *marks = get_args(hints[name]) if get_origin(hints[name]) is Annotated else (hints[name],)
        # `model` knows nothing of this package, and so writes a rule as its text.
        rules = inherited | {Rule(mark) for mark in marks if isinstance(mark, str)}
        if is_dataclass(kind) or (isinstance(kind, type) and issubclass(kind, BaseModel)):
            yield from _walk(kind, f"{prefix}{name}.", rules)
        else:
            yield prefix + name, rules
