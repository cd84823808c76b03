"""Makes a job's paths absolute. A Ray job does not run in the user's folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.validation import flattened, overridden
from workers.data.config import TOKENIZER_KINDS
from workers.data.sources import is_catalogue_split


def with_absolute_paths(raw: Mapping[str, Any], base: Path) -> dict[str, Any]:
    """For any part of a job. Values of the wrong type pass through, for validation to name."""
    changes = {}
    for key, value in flattened(raw).items():
        if key in ("data.train", "data.dev", "data.test"):
            changes[key] = _corpus_paths(value, base)
        elif isinstance(value, str | Path) and _is_path(key, str(value), base):
            changes[key] = absolute(value, base)
        else:
            changes[key] = value
    return overridden({}, changes)


def _is_path(key: str, value: str, base: Path) -> bool:
    if key == "train.init_from":  # may also be a run id or a registry name
        return Path(absolute(value, base)).is_dir()
    return (key == "storage" and "://" not in value) or (key == "data.tokenizer" and value not in TOKENIZER_KINDS)


def _corpus_paths(value: Any, base: Path) -> Any:
    if isinstance(value, list | tuple):
        return [_corpus_paths(item, base) for item in value]
    if isinstance(value, Mapping):
        return {key: _corpus_paths(item, base) if key == "files" else item for key, item in value.items()}
    if isinstance(value, str) and is_catalogue_split(value):
        return value
    return absolute(value, base) if isinstance(value, str | Path) else value


def absolute(path: str | Path, base: Path) -> str:
    return str(base / Path(path).expanduser()) if str(path).startswith("~/") else str(base / path)
