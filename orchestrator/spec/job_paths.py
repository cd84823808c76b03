"""Finds the paths in a job, and makes them absolute. A Ray job does not run in the user's folder."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from orchestrator.base.validation import flattened, overridden
from orchestrator.spec.job import Job
from workers.base.key_rules import Rule, keys_with
from workers.base.locations import is_uri
from workers.dataset.data_config import MODEL_KEYS, TOKENIZER_KINDS, is_catalogue_split

CORPUS_KEYS = keys_with(Job, Rule.CORPUS)
# From a key and a path or URI under it to what should stand there.
Change = Callable[[str, str], str]


def with_absolute_paths(raw: Mapping[str, Any], base: Path) -> dict[str, Any]:
    """For any part of a job."""
    parent = flattened(raw).get("train.init_from")  # may also be a run id or a registry name
    if isinstance(parent, str | Path) and Path(absolute(parent, base)).is_dir():
        raw = overridden(overridden({}, raw), {"train.init_from": absolute(parent, base)})
    if isinstance(entries := flattened(raw).get("data.train"), list | tuple):
        raw = overridden(overridden({}, raw), {"data.train": [_with_absolute_model(each, base) for each in entries]})
    return mapped_paths(raw, lambda key, path: path if is_uri(path) else absolute(path, base))


def _with_absolute_model(entry: Any, base: Path) -> Any:
    def resolved(reference: str) -> str:
        if os.path.isdir(folder := absolute(reference, base)):  # noqa: PTH112 (Path's raises for a long ensemble)
            return folder
        return "+".join(map(resolved, reference.split("+"))) if "+" in reference else reference

    if not isinstance(entry, Mapping):
        return entry
    return {
        key: resolved(str(v)) if key in MODEL_KEYS and v and isinstance(v, str | Path) else v
        for key, v in entry.items()
    }


def mapped_paths(raw: Mapping[str, Any], change: Change) -> dict[str, Any]:
    """Values of the wrong type pass through, for validation to name."""
    changes = {}
    for key, value in flattened(raw).items():
        if key in CORPUS_KEYS:
            changes[key] = _corpus_paths(key, value, change)
        elif isinstance(value, str | Path) and _is_path(key, str(value)):
            changes[key] = change(key, str(value))
        else:
            changes[key] = value
    return overridden({}, changes)


def _is_path(key: str, value: str) -> bool:
    if key == "train.init_from":
        return Path(value).is_absolute()
    return key == "storage" or (key == "data.tokenizer" and value not in TOKENIZER_KINDS)


def _corpus_paths(key: str, value: Any, change: Change) -> Any:
    if isinstance(value, list | tuple):
        return [_corpus_paths(key, item, change) for item in value]
    if isinstance(value, Mapping):
        return {name: _corpus_paths(key, item, change) if name == "files" else item for name, item in value.items()}
    if isinstance(value, str) and is_catalogue_split(value):
        return value
    return change(key, str(value)) if isinstance(value, str | Path) else value


def absolute(path: str | Path, base: Path) -> str:
    return str(base / Path(path).expanduser()) if str(path).startswith("~/") else str(base / path)
