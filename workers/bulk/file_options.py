"""How the files of a batch are translated. These are `translate`'s options."""

from typing import Annotated

from pydantic import Field

from model.config import SearchConfig
from workers.base.directions import Direction
from workers.base.key_rules import Rule
from workers.base.section import Section
from workers.documents.kinds import Format, format_of
from workers.engines import EngineName
from workers.engines.length_batches import BATCH_SIZE
from workers.translation.requests import TextRequest


class FileOptions(Section):
    direction: Direction  # as the model spells it
    languages: Direction  # as the user does, which may choose among a glossary's regional columns
    search: SearchConfig
    engine: EngineName = "auto"
    n_best: int | None = None
    format: Format | None = None
    glossary: str | None = None
    memory: str | None = None
    prefix: str = ""
    alignments: bool = False
    split_sentences: bool = True
    # Neither changes the result of a shard that has been read.
    encoding: Annotated[str | None, Rule.LAYOUT] = None
    batch_size: Annotated[int, Rule.LAYOUT] = Field(BATCH_SIZE, ge=1)

    def format_of(self, name: str) -> Format:
        return self.format or format_of(name) or "text"

    @property
    def request(self) -> TextRequest:
        """What each line's request is made from."""
        return TextRequest("", "text", self.prefix, {}, self.alignments, self.split_sentences)
