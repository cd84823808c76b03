"""Parquet, with flat columns or Hugging Face's `translation` struct."""

from collections.abc import Iterator
from itertools import islice
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workers.base.errors import BadInput, OptionNeeded
from workers.base.pair import Pair, excerpt
from workers.corpora.corpus_config import Request
from workers.corpora.formats.columns import CHOOSE_COLUMNS, language_columns, oriented, required_columns
from workers.corpora.formats.record_fields import record_pairs
from workers.textfiles.limits import MAX_UNPACKED_BYTES
from workers.textfiles.streams import Input

BATCH_ROWS = 1024
BUFFER_BYTES = 1 << 20


def read(file: Input, request: Request) -> Iterator[Pair]:
    row = 0
    with file.seekable() as stream:
        try:
            for pair in _pairs(stream, file.name, request):
                row = pair.line
                yield pair
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise BadInput(
                f"{file.name}, row {row + 1}: not readable as Parquet ({excerpt(str(error).strip())}). "
                "If the file is cut short or damaged, copy or download it again."
            ) from error


def _pairs(stream: IO[bytes], name: str, request: Request) -> Iterator[Pair]:
    table = pq.ParquetFile(stream, buffer_size=BUFFER_BYTES, pre_buffer=False)
    if any(pa.types.is_map(field.type) for field in table.schema_arrow):
        _refuse_huge_values(stream, table, [leaf.path for leaf in table.schema], name)
        # A map's keys are data, so only the rows show which languages there are.
        rows = (row for batch in table.iter_batches(BATCH_ROWS) for row in batch.to_pylist(maps_as_pydicts="lossy"))
        yield from record_pairs(enumerate(rows, 1), name, request)
        return
    names = _flat(table.schema_arrow.empty_table()).column_names
    sides = required_columns(names, request, name)
    needed = [names[position] for position in (*sides, *(language_columns(names, sides) or ()))]
    _refuse_huge_values(stream, table, needed, name)
    batches = table.iter_batches(BATCH_ROWS, columns=needed, use_threads=False)
    parts = (_flat(pa.Table.from_batches([batch])) for batch in batches)
    values = (row for part in parts for row in zip(*(_texts(part, column, name) for column in needed), strict=True))
    for number, (source, target, *languages) in enumerate(values, 1):
        yield from oriented(Pair(source, target, number), languages, request)


def _flat(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def _texts(table: pa.Table, column: str, name: str) -> list[str]:
    values = table[column]
    if pa.types.is_nested(values.type):
        raise OptionNeeded(
            f"{name}: '{excerpt(column)}' should be text, not {excerpt(str(values.type))}.", f"{CHOOSE_COLUMNS}."
        )
    return values.cast(pa.large_string()).fill_null("").to_pylist()


def _refuse_huge_values(stream: IO[bytes], table: pq.ParquetFile, needed: list[str], name: str) -> None:
    """A batch is unpacked whole, so its size is judged first."""
    if any(size > MAX_UNPACKED_BYTES for size in _batch_sizes(stream, table, needed)):
        raise BadInput(
            f"{name}: {BATCH_ROWS:,} rows could unpack to over the limit of {MAX_UNPACKED_BYTES:,} bytes. "
            "Put one sentence in each row."
        )


def _batch_sizes(stream: IO[bytes], table: pq.ParquetFile, needed: list[str]) -> Iterator[float]:
    """Estimates from the index, and from the dictionaries: the index counts a repeated value only once."""
    texts = [leaf.path for leaf in table.schema if leaf.path in needed and leaf.physical_type == "BYTE_ARRAY"]
    encoded = pq.ParquetFile(
        stream, metadata=table.metadata, read_dictionary=texts, buffer_size=BUFFER_BYTES, pre_buffer=False
    )
    for number in range(table.num_row_groups):
        group = table.metadata.row_group(number)
        columns = [column for column in map(group.column, range(group.num_columns)) if column.path_in_schema in needed]
        for column in columns:
            yield column.total_uncompressed_size * min(1, BATCH_ROWS / max(group.num_rows, 1))
        if paths := [column.path_in_schema for column in columns if column.has_dictionary_page]:
            # The first row comes with its group's whole dictionary.
            for batch in islice(encoded.iter_batches(1, [number], paths, use_threads=False), 1):
                yield max(map(_longest_in_dictionary, batch.columns)) * min(BATCH_ROWS, table.metadata.num_rows)


def _longest_in_dictionary(values: pa.Array) -> int:
    if pa.types.is_struct(values.type):
        return max(map(_longest_in_dictionary, values.flatten()), default=0)
    if pa.types.is_dictionary(values.type):
        return pc.max(pc.binary_length(values.dictionary)).as_py() or 0
    return _longest_in_dictionary(values.values) if pa.types.is_nested(values.type) else 0
