"""A model is one folder: weights, tokenizer and a description. Checking one needs no PyTorch."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from model.config import SearchConfig, TransformerConfig
from workers.base.errors import BadInput
from workers.base.files import read_versioned_json, sha256_of
from workers.base.section import Section
from workers.tokenizers.subwords import TOKENIZER_FILE

FORMAT_VERSION = 1
DESCRIPTION_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"


class ModelDescription(Section):
    format_version: int = FORMAT_VERSION
    task: str = "translation"
    source: str
    target: str
    model: TransformerConfig
    decode: SearchConfig
    tokenizer_sha256: str
    weights_sha256: str
    origin: dict[str, Any]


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
        if sha256_of(folder / name) != expected:
            raise BadInput(
                f"{folder / name} is damaged or belongs to another model: its SHA-256 is not the one in {path.name}."
            )
    return description
