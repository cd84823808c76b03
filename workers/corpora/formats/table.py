"""Rows of cells to pairs: the title, the header and the two columns. Shared by delimited text and workbooks."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from workers.corpora.config import option
from workers.corpora.formats.columns import CHOOSE_COLUMNS, is_label, named_columns, required_columns
from workers.corpora.formats.request import Request
from workers.corpora.pair import Pair, listed
from workers.errors import BadInput

SAMPLE_ROWS = 200
MAX_TITLE_ROWS = 10
# Numbers, dates, identifiers, addresses and Tatoeba's attributions.
_NOT_PROSE = re.compile(r"[\W\d_]*|(?=\S*\d)[!-~]+|https?://\S+|CC[- ]BY.*")
_NUMBERED_NAME = re.compile(r"(col|column|field|lang|language)[ _]?\w", re.IGNORECASE)


class Row(NamedTuple):
    line: int
    cells: list[str]


def table_pairs(rows: Iterable[Row], name: str, request: Request) -> Iterator[Pair]:
    rows = _filled(rows, request)
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        return
    header = find_header(sample, name, request)
    start = _first_full_row(sample) if header is None else header
    if header is None and _starts_with_header(sample[start], name, request):
        header = start
    if start:
        request.skipped["title_row"] += start
    body = sample[start if header is None else start + 1 :]
    where = f"{name}, line {sample[start].line}"
    chosen = request.options.columns
    if header is None:
        width = Counter(len(row.cells) for row in body if len(row.cells) > 1).most_common(1) or [(1, 0)]
        names = [
            str(position + 1) for position in range(max(len(row.cells) for row in body) if chosen else width[0][0])
        ]
    else:
        names = sample[header].cells
    columns = None if chosen or header is None else named_columns(names, request, where)
    if chosen or (header is not None and not columns and sum(is_label(cell, request) for cell in names) > 1):
        columns = required_columns(names, request, where if header is not None else f"{name}, read without a header,")
    source, target = columns or _prose_columns(body, len(names), name)
    may_be_ragged = chosen is not None and header is None
    for line, cells in chain(body, rows):
        if len(cells) != len(names):
            if not may_be_ragged and "".join(cells[len(names) :]).strip():
                raise BadInput(
                    f"{name}, line {line} has {len(cells)} fields where the table has {len(names)}, so its text may "
                    "hold the delimiter. Quote or mend that text. To ignore surplus fields in a table without a "
                    f"header, give positions: {option('columns', '1,2')}."
                )
            cells = cells + [""] * (len(names) - len(cells))
        yield Pair(cells[source], cells[target], line)


def find_header(sample: list[Row], name: str, request: Request) -> int | None:
    """The position of the row that names both sides."""
    if request.options.header is False:
        return None
    for position, row in enumerate(sample[: MAX_TITLE_ROWS + 1]):
        if named_columns(row.cells, request, f"{name}, line {row.line}") is None:
            continue
        below = sample[position + 1].cells if position + 1 < len(sample) else []
        # Some tables carry language codes on every row.
        if sum(cell == other and is_label(cell, request) for cell, other in zip(row.cells, below, strict=False)) > 1:
            return None
        # A row of group names may stand above the real one.
        if named_columns(below, request, f"{name}, line {row.line + 1}") is None:
            return position
    return None


def _filled(rows: Iterable[Row], request: Request) -> Iterator[Row]:
    for row in rows:
        if any(map(str.strip, row.cells)):
            yield row
        else:
            request.skipped["empty_row"] += 1


def _first_full_row(sample: list[Row]) -> int:
    """Skips a title: leading rows with text in their first cell only."""
    full = (position for position, row in enumerate(sample[: MAX_TITLE_ROWS + 1]) if "".join(row.cells[1:]).strip())
    return next(full, 0)


def _starts_with_header(row: Row, name: str, request: Request) -> bool:
    """Decides on a first row that does not name both sides."""
    if request.options.header is not None:
        return request.options.header
    chosen = request.options.columns or ()
    cells = [cell.strip() for cell in row.cells if cell.strip()]
    if any(isinstance(column, str) for column in chosen):
        return True
    if all(_NUMBERED_NAME.fullmatch(cell) for cell in cells) or cells == [str(n) for n in range(max(2, len(cells)))]:
        return True
    labels = [cell for cell in cells if is_label(cell, request)]
    if len(labels) < 2 or any(len(cell) > 40 or cell[-1] in ".!?" for cell in cells):
        return False
    if chosen:
        return True
    raise BadInput(
        f"{name}, line {row.line} looks like a header, but {listed(cells)} do not name both '{request.source}' and "
        f"'{request.target}'. {CHOOSE_COLUMNS}, or pass {option('no-header')} if it is a pair."
    )


def _prose_columns(body: list[Row], width: int, name: str) -> tuple[int, int]:
    """Without names, the sides are the only two columns that hold sentences, source first."""
    columns = {
        position: [row.cells[position].strip() for row in body if "".join(row.cells[position : position + 1]).strip()]
        for position in range(width)
    }
    if width == 2 or not body:
        return 0, 1
    filled = [position for position, values in columns.items() if values]
    prose = filled if len(filled) == 2 else [position for position in filled if _is_prose(columns[position])]
    if len(prose) == 2:
        return prose[0], prose[1]
    if len(filled) < 2:
        raise BadInput(
            f"{name} has one column. Give two aligned files, or name the separator with {option('delimiter')}."
        )
    raise BadInput(
        f"{name} has {width} columns and no header that names the languages; line {body[0].line} holds "
        f"{listed(body[0].cells)}. Choose two by position, such as {option('columns', '1,2')}."
    )


def _is_prose(values: list[str]) -> bool:
    is_constant_tag = len(values) > 2 and len(set(values)) == 1 and re.fullmatch(r"[\w-]+", values[0], re.ASCII)
    return not is_constant_tag and sum(not _NOT_PROSE.fullmatch(value[:200]) for value in values) * 5 > len(values)
