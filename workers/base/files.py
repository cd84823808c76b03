"""Hashing files, and writing folders that appear whole or not at all."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from workers.base.errors import BadInput


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def atomic_folder(destination: Path) -> Iterator[Path]:
    """Yields an empty folder that takes `destination`'s place if the block succeeds."""
    draft = destination.with_name(f".{destination.name}.{uuid.uuid4().hex}.draft")
    replaced = draft.with_suffix(".replaced")
    draft.mkdir(parents=True)
    try:
        yield draft
        for path in draft.rglob("*"):
            if path.is_file():
                with path.open("rb") as file:
                    os.fsync(file.fileno())
        if destination.exists():
            destination.rename(replaced)
        draft.rename(destination)
        shutil.rmtree(replaced, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_json(path: Path, content: Any) -> None:
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.draft")
    draft.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    draft.replace(path)


class NewerFormat(BadInput):
    """Stored by a later release. Unlike damage, this must not be stepped around."""


def read_versioned_json(path: Path, newest_known: int) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        is_newer = content["format_version"] > newest_known
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise BadInput(f"{path} is damaged: it should be a JSON object with a format_version.") from error
    if is_newer:
        raise NewerFormat(
            f"{path} has format version {content['format_version']}, and this release reads up to {newest_known}. "
            "Upgrade Transduce."
        )
    return content
