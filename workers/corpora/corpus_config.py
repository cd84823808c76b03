"""How a corpus is read, and which of its pairs are dropped."""

from typing import Literal

from pydantic import Field, field_validator

from workers.base.section import Section
from workers.textfiles.encodings import is_text_encoding

Format = Literal["text", "tsv", "csv", "xlsx", "json", "jsonl", "parquet", "tmx", "xliff", "po", "sgml", "xml"]


class ReadOptions(Section):
    """Settles what a file leaves open. Whatever is None is worked out from the file."""

    format: Format | None = None
    encoding: str | None = None
    # Source, then target: names, or positions counted from 1.
    columns: tuple[str | int, str | int] | None = None
    header: bool | None = None
    delimiter: str | None = None
    quoting: bool | None = None
    sheet: str | int | None = None
    reference: str | None = None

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


class CleaningRules(Section):
    """Each rule drops whole pairs, and only from training data."""

    drop_empty: bool = True
    max_length_ratio: float | None = Field(default=None, gt=1)
    drop_copies: bool = False
    drop_duplicates: bool = False
    drop_overlap: bool = True


def option(name: str, example: str = "") -> str:
    """An option's two spellings, for messages: `--encoding cp1252 (data.encoding in a job)`."""
    return f"{f'--{name} {example}'.strip()} (data.{name.removeprefix('no-')} in a job)"
