"""A job's settings as pages show them, and where two models' differ."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

Difference = tuple[str, str, str]  # a key, and its value on each side


def setting_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def differing(first: Mapping[str, Any], second: Mapping[str, Any], prefix: str = "") -> Iterator[Difference]:
    """A key that one side lacks is unknown there: it is an older release's run, or a model from a folder."""
    for key in first:
        if key not in second:
            continue
        if isinstance(first[key], Mapping) and isinstance(second[key], Mapping):
            yield from differing(first[key], second[key], f"{prefix}{key}.")
        elif first[key] != second[key]:
            yield prefix + key, setting_text(first[key]), setting_text(second[key])
