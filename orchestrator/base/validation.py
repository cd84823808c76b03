"""Checks a mapping against a configuration class, and says what is wrong in the user's terms."""

import dataclasses
import difflib
import json
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from model.config import BadKey
from workers.base.errors import BadInput

Config = TypeVar("Config", bound=BaseModel)
# Where each dotted key was set: "job.yaml, line 4", say.
Origins = Mapping[str, str]

MAX_PROBLEMS_SHOWN = 10


def validated(kind: type[Config], raw: Mapping[str, Any], origins: Origins | None = None) -> Config:
    try:
        # As strict JSON: "4" is not a number and 4.5 is not a count, yet a list may fill a tuple.
        return kind.model_validate_json(json.dumps(raw, default=str), strict=True)
    except ValidationError as error:
        # A default that depends on other keys fails with them, which is no fault of its own.
        faults = [problem for problem in error.errors() if problem["type"] != "default_factory_not_called"]
        problems = [_describe(kind, problem, origins or {}) for problem in faults[:MAX_PROBLEMS_SHOWN]]
        raise BadInput("\n".join(problems)) from None


def flattened(mapping: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"a": {"b": 1}} -> {"a.b": 1}"""
    flat: dict[str, Any] = {}
    for key, value in mapping.items():
        flat |= (
            flattened(value, f"{prefix}{key}.") if value and isinstance(value, Mapping) else {f"{prefix}{key}": value}
        )
    return flat


def overridden(mapping: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A copy with these dotted or nested keys set."""
    result = dict(mapping)
    for key, value in flattened(overrides).items():
        head, dot, rest = key.partition(".")
        inner = result.get(head)
        if dot:
            result[head] = overridden(inner if isinstance(inner, Mapping) else {}, {rest: value})
        elif not (value == {} and isinstance(inner, Mapping)):  # an empty section changes nothing
            result[head] = value
    return result


def _describe(kind: type[BaseModel], problem: Any, origins: Origins) -> str:
    # Names in angle brackets are the branches of a union, and not keys.
    path = [part for part in problem["loc"] if not str(part).startswith("<")]
    key = ".".join(map(str, path))
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        text = f"{key} is not a known key.{_suggestion(kind, path)}"
    elif problem["type"] == "missing":
        text = f"{key} is missing."
    elif problem["type"] == "value_error":
        if isinstance(error := problem["ctx"]["error"], BadKey):
            key, text = (".".join([*map(str, path), end]) for end in (error.args[0], str(error)))
        else:
            text = f"{key}: {error}" if key else str(error)
        text = text if text.endswith((".", "?")) else f"{text}."
    else:
        wanted = (
            problem["msg"].removeprefix("Input ").replace("an object", "a mapping of keys").replace("array", "list")
        )
        text = f"{key}: {wanted}, not {json.dumps(problem['input'], ensure_ascii=False)[:80]}."
    origin = _origin(key, origins)
    return f"{origin}: {text}" if origin else text


def _origin(key: str, origins: Origins) -> str | None:
    """Of the key itself, else of the nearest key above it, else of one below it."""
    parts = key.split(".")
    above = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
    below = (name for name in origins if name.startswith(f"{key}."))
    return next((origins[name] for name in chain(above, below) if name in origins), None)


def _suggestion(kind: type[BaseModel], path: list[Any]) -> str:
    *section, name = [part for part in path if isinstance(part, str)]
    keys = list(_known_keys(kind))
    siblings = {key.rpartition(".")[2]: key for key in keys if key.split(".")[:-1] == section}
    elsewhere = [key for key in sorted(keys, key=lambda key: key.count(".")) if key.rpartition(".")[2] == name]
    typo, loose = ([siblings[m] for m in difflib.get_close_matches(name, siblings, 1, cut)] for cut in (0.8, 0.6))
    near = typo or elsewhere or loose
    return f" Did you mean {near[0]}?" if near else f" The keys there are {', '.join(siblings)}."


def _known_keys(kind: Any, prefix: str = "") -> Iterator[str]:
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        fields = {name: field.annotation for name, field in kind.model_fields.items()}
    elif isinstance(kind, type) and dataclasses.is_dataclass(kind):
        fields = {field.name: None for field in dataclasses.fields(kind)}
    else:
        fields = {}
        for member in get_args(kind):
            yield from _known_keys(member, prefix)
    for name, annotation in fields.items():
        yield prefix + name
        yield from _known_keys(annotation, f"{prefix}{name}.")
