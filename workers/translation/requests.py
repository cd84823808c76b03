"""What can be asked of a translator. A request checks itself without PyTorch, so a server can refuse it early."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from workers.errors import BadInput

MAX_TEXT_CHARACTERS = 1_000_000
MAX_PREFIX_CHARACTERS = 1_000
SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class TextRequest:
    text: str
    format: Literal["text", "html"] = "text"
    prefix: str = ""  # how the first sentence's translation begins
    glossary: Mapping[str, str] = field(default_factory=dict, hash=False)
    alignments: bool = False
    split_sentences: bool = True

    def __post_init__(self) -> None:
        check_string("The text", self.text, MAX_TEXT_CHARACTERS)
        check_string("The prefix", self.prefix, MAX_PREFIX_CHARACTERS)
        if self.format not in ("text", "html"):
            raise BadInput("The format must be text or html.")
        if self.prefix and self.format == "html":
            raise BadInput("A prefix cannot be combined with the format html.")


def check_string(name: str, value: object, limit: int) -> None:
    if not isinstance(value, str):
        raise BadInput(f"{name} is {type(value).__name__}, not a string.")
    if len(value) > limit:
        raise BadInput(f"{name} has {len(value):,} characters, and the limit is {limit:,}.")
    if SURROGATE.search(value):
        raise BadInput(f"{name} has a lone surrogate, so it was decoded wrongly somewhere.")
