"""A model is one folder: weights, tokenizer and a description. Checking one needs no PyTorch."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError, model_validator

from model.config import SearchConfig, TransformerConfig
from workers.base.directions import Directions
from workers.base.errors import BadInput
from workers.base.files import read_versioned_json, sha256_of
from workers.base.section import Section
from workers.tokenizers.subwords import TOKENIZER_FILE

FORMAT_VERSION = 2
DESCRIPTION_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
# A smaller file could be written twice within one tick of the file system's clock.
REMEMBERED_FROM_BYTES = 50_000_000
_NON_COMMERCIAL = re.compile(r"\bnc\b|non-?commercial", re.IGNORECASE)


class Ancestor(Section):
    """The public model whose weights these are, or began as."""

    name: str  # as a MODEL, with its revision
    family: Literal["marian", "m2m_100", "nllb", "t5"]
    licence: str | None

    @property
    def licence_notice(self) -> str | None:
        if self.licence and _NON_COMMERCIAL.search(self.licence):
            return f"The licence of {self.name} is {self.licence}, which allows no commercial use."
        if self.family == "nllb" and not self.licence:
            return f"{self.name} states no licence. NLLB's own is CC BY-NC 4.0, which allows no commercial use."
        return None


class ModelDescription(Section):
    format_version: int = FORMAT_VERSION
    task: str = "translation"
    directions: Directions
    model: TransformerConfig
    decode: SearchConfig
    tokenizer_sha256: str
    weights_sha256: str
    origin: dict[str, Any]
    ancestor: Ancestor | None = None

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, stored: Any) -> Any:
        """Version 1 has one direction."""
        if not (isinstance(stored, dict) and stored.get("format_version") == 1 and {"source", "target"} <= {*stored}):
            return stored
        kept = {key: value for key, value in stored.items() if key not in ("format_version", "source", "target")}
        return kept | {"directions": [{"sources": {stored["source"]: ()}, "targets": {stored["target"]: {}}}]}


def _sha256(path: Path) -> str:
    """A command finds a model and then opens it. Large weights are read once for both, unless they have changed."""
    found = path.stat()
    if found.st_size < REMEMBERED_FROM_BYTES:
        return sha256_of(path)
    return _sha256_as_of(path, found.st_dev, found.st_ino, found.st_size, found.st_ctime_ns)


@lru_cache(32)
def _sha256_as_of(path: Path, *state: int) -> str:
    return sha256_of(path)


def read_description(folder: Path) -> ModelDescription:
    """Also verifies the other two files: a tokenizer of the right size from another model would load happily."""
    path = folder / DESCRIPTION_FILE
    if not path.is_file():
        raise BadInput(f"{folder} is not a model folder: it has no {DESCRIPTION_FILE}.")
    try:
        description = ModelDescription.model_validate(read_versioned_json(path, FORMAT_VERSION))
    except ValidationError as error:
        problem = error.errors()[0]
        raise BadInput(f"{path} is damaged: {'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from error
    for name, expected in ((TOKENIZER_FILE, description.tokenizer_sha256), (WEIGHTS_FILE, description.weights_sha256)):
        if not (folder / name).is_file():
            raise BadInput(f"{folder / name} is missing. Copy the whole model folder.")
        if _sha256(folder / name) != expected:
            raise BadInput(
                f"{folder / name} is damaged or belongs to another model: its SHA-256 is not the one in {path.name}."
            )
    return description
