"""What can be asked of a translator. A request checks itself without PyTorch, so a server can refuse it early."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from workers.base.errors import BadInput
from workers.text.glossary import Glossary
from workers.text.string_checks import check_string

MAX_TEXT_CHARACTERS = 1_000_000
MAX_PREFIX_CHARACTERS = 1_000

TextFormat = Literal["text", "html"]
_NO_TERMS = Glossary({})


@dataclass(frozen=True)
class TextRequest:
    text: str
    format: TextFormat = "text"
    prefix: str = ""  # how the first sentence's translation begins
    glossary: Mapping[str, str] = field(default_factory=lambda: _NO_TERMS, hash=False)  # becomes a `Glossary`
    alignments: bool = False
    split_sentences: bool = True
    is_wrapped: bool = False  # the caller has found that the text's lines belong together
    count: str = ""  # the number that a plural form is for, which the model reads in place of %d and the like

    def __post_init__(self) -> None:
        check_string("The text", self.text, MAX_TEXT_CHARACTERS)
        check_string("The prefix", self.prefix, MAX_PREFIX_CHARACTERS)
        if self.format not in ("text", "html"):
            raise BadInput("The format must be text or html.")
        if self.prefix and self.format == "html":
            raise BadInput("A prefix cannot be combined with the format html.")
        if self.prefix and self.prefix.splitlines() != [self.prefix]:
            raise BadInput("The prefix begins the first sentence, so it cannot hold a line break.")
        object.__setattr__(self, "glossary", Glossary.of(self.glossary))
