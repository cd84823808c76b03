"""The files of a model in Hugging Face's layout. They are only ever read as data."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from workers.base.errors import BadInput

CONFIG_FILE = "config.json"
CARD_FILE = "README.md"
SMALL_FILES = (
    *(CONFIG_FILE, "generation_config.json", CARD_FILE),
    *("tokenizer.json", "tokenizer_config.json", "added_tokens.json", "vocab.json"),
    *("spiece.model", "sentencepiece.bpe.model", "source.spm", "target.spm"),
)
# The better format first. Each is the weights, whole or in shards, and the shards' index.
WEIGHT_PATTERNS = (
    ("model*.safetensors", "model.safetensors.index.json"),
    ("pytorch_model*.bin", "pytorch_model.bin.index.json"),
)
MODEL_TYPES = ("marian", "m2m_100", "t5", "mt5")
SUPPORTED = "Supported are Marian (OPUS-MT), M2M-100, NLLB, T5, T5 1.1, Flan-T5, mT5 and MADLAD-400."
MAX_JSON_BYTES = 200_000_000
MAX_CARD_CHARACTERS = 100_000


@dataclass(frozen=True)
class Repository:
    folder: Path
    hub_name: str | None = None

    @property
    def name(self) -> str:
        return self.hub_name or str(self.folder)

    def refusal(self, problem: str) -> BadInput:
        return BadInput(f"{self.name} cannot be imported: {problem}. {SUPPORTED}")

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def read(self, name: str) -> bytes:
        try:
            if (self.folder / name).stat().st_size > MAX_JSON_BYTES:
                raise self.refusal(f"{name} is over the limit of {MAX_JSON_BYTES:,} bytes")
            return (self.folder / name).read_bytes()
        except OSError as error:
            raise self.refusal(f"{name}: {error.strerror}") from error

    def json(self, name: str) -> dict[str, Any]:
        """Empty if there is no such file."""
        try:
            content = json.loads(self.read(name)) if self.has(name) else {}
        except BadInput:
            raise
        except (ValueError, RecursionError) as error:
            raise self.refusal(f"{name} is damaged ({error})") from error
        if not isinstance(content, dict):
            raise self.refusal(f"{name} is not a JSON object")
        return content

    @cached_property
    def config(self) -> dict[str, Any]:
        """With the settings for generation, which newer models keep in a file of their own."""
        given = self.json(CONFIG_FILE), self.json("generation_config.json")
        return {key: value for each in given for key, value in each.items() if value is not None}

    def check_supported(self) -> None:
        if (kind := self.config.get("model_type")) not in MODEL_TYPES:
            raise self.refusal(f"its model_type is {str(kind)[:50]!r}" if kind else f"{CONFIG_FILE} has no model_type")

    @property
    def licence(self) -> str | None:
        """From the front matter of its card."""
        from ruamel.yaml import YAML, YAMLError  # a logged model's environment lacks it

        lines = (
            self.read(CARD_FILE).decode(errors="replace")[:MAX_CARD_CHARACTERS].splitlines()
            if self.has(CARD_FILE)
            else []
        )
        if lines[:1] != ["---"] or "---" not in lines[1:]:
            return None
        try:
            card = YAML(typ="safe").load("\n".join(lines[1 : lines.index("---", 1)]))
        except (YAMLError, RecursionError):
            return None
        named = isinstance(card, dict) and (card.get("license_name") or card.get("license"))
        names = named if isinstance(named, list) else [named]
        return ", ".join(name for name in names if isinstance(name, str))[:200] or None

    def weight_files(self) -> list[Path]:
        for pattern, index in WEIGHT_PATTERNS:
            if self.has(whole := pattern.replace("*", "")):
                return [self.folder / whole]
            if isinstance(places := self.json(index).get("weight_map"), dict):
                shards = sorted(set(map(str, places.values())))
                if lost := next((name for name in shards if Path(name).name != name or not self.has(name)), None):
                    raise self.refusal(f"{lost[:100]} is missing")
                return [self.folder / name for name in shards]
        raise self.refusal("it has neither model.safetensors nor pytorch_model.bin")

    def files_read(self) -> list[Path]:
        self.check_supported()
        return [*(self.folder / name for name in SMALL_FILES if self.has(name)), *self.weight_files()]
