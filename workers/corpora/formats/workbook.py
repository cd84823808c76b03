"""Excel workbooks (xlsx)."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from typing import IO, Any

import openpyxl

from workers.base.errors import BadInput, OptionNeeded
from workers.base.pair import Pair, excerpt, listed
from workers.corpora.corpus_config import Request, option
from workers.corpora.formats.table import MAX_TITLE_ROWS, SAMPLE_ROWS, Row, find_header, table_pairs
from workers.textfiles.limits import MAX_UNPACKED_BYTES, MAX_WORKBOOK_EXPANSION
from workers.textfiles.streams import Input

_EXCEL_ROWS = 1_048_576
# Small workbooks of repeated text compress without bound, and are harmless.
_HARMLESS_BYTES = 10_000_000
# How a workbook spells the control characters that XML cannot hold.
_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f])_")


def read(file: Input, request: Request) -> Iterator[Pair]:
    with file.seekable() as stream:
        with _explaining_damage(file.name), warnings.catch_warnings():
            # They concern styles and extensions, which are not read.
            warnings.simplefilter("ignore")
            _check_archive(stream, file.name)
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            rows = _rows(_choose_sheet(book.worksheets, file.name, request), file.name)
            sample = list(islice(rows, SAMPLE_ROWS))
            # A sheet stores no trailing empty cells, and a cell cannot spill into the next as CSV text can.
            width = max((len(row.cells) for row in sample), default=0)
            even = (Row(line, (cells + [""] * width)[:width]) for line, cells in chain(sample, rows))
            yield from table_pairs(even, file.name, request)


@contextmanager
def _explaining_damage(name: str) -> Iterator[None]:
    try:
        yield
    except BadInput:
        raise
    # A damaged workbook makes openpyxl raise nearly anything.
    except Exception as error:
        raise BadInput(
            f"{name} is not a readable xlsx workbook ({excerpt(str(error), 80)}). "
            "Save it again as xlsx, without a password, or as CSV."
        ) from error


def _check_archive(stream: IO[bytes], name: str) -> None:
    with zipfile.ZipFile(stream) as archive:
        members = archive.infolist()
    if not any(member.filename == "[Content_Types].xml" for member in members):
        raise BadInput(f"{name} is a zip archive but not an xlsx workbook. Unpack it, or save it as xlsx or CSV.")
    unpacked = sum(member.file_size for member in members)
    packed = sum(member.compress_size for member in members)
    if unpacked > min(MAX_UNPACKED_BYTES, max(_HARMLESS_BYTES, packed * MAX_WORKBOOK_EXPANSION)):
        raise BadInput(
            f"{name} unpacks to {unpacked:,} bytes, over the limit of {MAX_WORKBOOK_EXPANSION} times its size "
            f"or {MAX_UNPACKED_BYTES:,} bytes. Save it as CSV."
        )


def _choose_sheet(sheets: list[Any], name: str, request: Request) -> Any:
    """The sheet asked for; else the only one that holds a table; else the only one that names both sides."""
    titles = [sheet.title for sheet in sheets]
    if (wanted := request.options.sheet) is not None:
        by_title = [sheet for sheet in sheets if sheet.title.casefold() == str(wanted).casefold()]
        by_position = [sheet for position, sheet in enumerate(sheets, 1) if str(position) == str(wanted)]
        if not by_title + by_position:
            raise OptionNeeded(
                f"{name} has no sheet {wanted!r}.", f"Choose one of {listed(titles)} with {option('sheet')}."
            )
        return (by_title + by_position)[0]
    tables = []
    for sheet in sheets:
        opening = list(islice((row for row in _rows(sheet, name) if row.cells), MAX_TITLE_ROWS + 2))
        if any(sum(map(bool, row.cells)) > 1 for row in opening):
            tables.append((sheet, find_header(opening, name, request) is not None))
    candidates = [sheet for sheet, has_header in tables if has_header] or [sheet for sheet, _ in tables]
    if len(candidates) > 1:
        raise OptionNeeded(
            f"{name} has tables on several sheets: {listed([sheet.title for sheet in candidates])}.",
            f"Choose one with {option('sheet')}.",
        )
    if len(tables) > 1:
        request.counts["other_sheet"] += len(tables) - 1
    if not sheets:
        raise BadInput(f"{name} has no worksheet. Check that it is the right file.")
    return (candidates or sheets)[0]


def _rows(sheet: Any, name: str) -> Iterator[Row]:
    # Some writers record a sheet's size wrongly, which would cut it short.
    sheet.reset_dimensions()
    with _explaining_damage(name):
        for number, row in enumerate(sheet.iter_rows(), 1):
            if number > _EXCEL_ROWS:
                raise BadInput(f"{name} has more than Excel's limit of {_EXCEL_ROWS:,} rows. Save it as CSV.")
            cells = [_text(cell) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            yield Row(number, cells)


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, str):
        return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return str(value)
