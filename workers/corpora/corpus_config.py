"""How a corpus is read, and which of its pairs are dropped."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from pydantic import Field, field_validator

from workers.base.section import Section
from workers.textfiles.encodings import is_text_encoding

Format = Literal["text", "tsv", "csv", "xlsx", "json", "jsonl", "parquet", "tmx", "xliff", "po", "sgml", "xml"]


class ReadOptions(Section):
    """Settles what a file leaves open. Whatever is None is worked out from the file."""

    format: Format | None = None
    """The files' format. By default, their suffix or content decides."""
    encoding: str | None = None
    """The Python name of an encoding other than Unicode, such as `cp1252`."""
    columns: tuple[str | int, str | int] | None = None
    """The source's and the target's column, by name or by position from 1."""
    header: bool | None = None
    """Whether a table's first row has names."""
    delimiter: str | None = None
    """What separates a table's fields: any text, or `tab`."""
    quoting: bool | None = None
    """Whether quotes enclose a table's fields."""
    sheet: str | int | None = None
    """A workbook's sheet, by name or position."""
    reference: str | None = None
    """The translator or system to take from a WMT file."""

    @field_validator("encoding")
    @classmethod
    def _names_an_encoding(cls, encoding: str | None) -> str | None:
        if encoding is not None and not is_text_encoding(encoding):
            raise ValueError(f"{encoding!r} is not a known encoding; examples are utf-8, cp1252 and shift_jis")
        return encoding

    @field_validator("columns")
    @classmethod
    def _are_two_columns(cls, columns: tuple[str | int, str | int] | None) -> tuple[str | int, str | int] | None:
        if columns is not None and columns[0] == columns[1]:
            raise ValueError("source and target must be different columns")
        if any(column < 1 if isinstance(column, int) else not column.strip() for column in columns or ()):
            raise ValueError("a column is a name, or a position counted from 1")
        return columns

    @field_validator("delimiter")
    @classmethod
    def _can_separate_fields(cls, delimiter: str | None) -> str | None:
        if delimiter is not None and (not delimiter or set(delimiter) & set('"\r\n')):
            raise ValueError("a delimiter cannot be empty, or hold a quote or a line break")
        return "\t" if delimiter in ("tab", "\\t") else delimiter


@dataclass(frozen=True)
class Request:
    """What every reader is given besides the file."""

    source: str
    target: str
    options: ReadOptions
    # Entries that are not pairs, by reason, and pairs that were changed, by `Mend`.
    counts: Counter[str]

    @property
    def tags(self) -> tuple[str, str]:
        """The language tags to look for in a file that has them. `columns` overrides the languages."""
        first, second = self.options.columns or (None, None)
        return (first, second) if isinstance(first, str) and isinstance(second, str) else (self.source, self.target)


class CleaningRules(Section):
    """Each rule drops whole pairs, and only from training data."""

    drop_empty: bool = True
    """Drops a pair with a blank side."""
    max_length_ratio: float | None = Field(default=None, gt=1)
    """Drops a pair if one side is over this many times as long as the other."""
    drop_copies: bool = False
    """Drops a pair whose two sides are the same."""
    drop_duplicates: bool = False
    """Drops a pair that came earlier in its corpus."""
    drop_overlap: bool = True
    """Drops a pair whose source or target is in the dev or test set."""


def option(name: str, example: str = "") -> str:
    """An option's two spellings, for messages: `--encoding cp1252 (data.encoding in a job)`."""
    return f"{f'--{name} {example}'.strip()} (data.{name.removeprefix('no-')} in a job)"
