"""Rows of cells to pairs: the title, the header and the two columns. Shared by delimited text and workbooks."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from statistics import mode
from typing import NamedTuple

from workers.base.errors import BadInput, OptionNeeded
from workers.base.pair import Pair, listed
from workers.corpora.corpus_config import Request, option
from workers.corpora.formats.columns import (
    CHOOSE_COLUMNS,
    is_label,
    language_columns,
    named_columns,
    oriented,
    required_columns,
)
from workers.corpora.formats.weblate import WeblateTable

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
    start, has_header = _find_start(sample, name, request)
    if start:
        request.counts["title_row"] += start
    body = sample[start + has_header :]
    names = sample[start].cells if has_header else _numbered_names(body, request)
    where = f"{name}, line {sample[start].line}" if has_header else f"{name}, read without a header,"
    if request.options.columns or (has_header and sum(is_label(cell, request) for cell in names) > 1):
        source, target = required_columns(names, request, where)
    else:
        source, target = named_columns(names, request, where) or _prose_columns(body, len(names), name)
    languages = language_columns(names, (source, target))
    weblate = WeblateTable(names, (source, target), request.counts)
    may_be_ragged = request.options.columns is not None and not has_header
    for line, cells in chain(body, rows):
        if has_header and cells == names:
            # Files joined with `cat` keep their headers.
            request.counts["repeated_header"] += 1
            continue
        if len(cells) != len(names):
            if not may_be_ragged and "".join(cells[len(names) :]).strip():
                raise OptionNeeded(
                    f"{name}, line {line} has {len(cells)} fields where the table has {len(names)}, so its text may "
                    "hold the delimiter. Quote or mend that text.",
                    "To ignore surplus fields in a table without a "
                    f"header, give positions: {option('columns', '1,2')}.",
                )
            cells = cells + [""] * (len(names) - len(cells))
        pair = Pair(cells[source], cells[target], line)
        if languages:
            yield from oriented(pair, (cells[languages[0]], cells[languages[1]]), request)
        elif weblate.is_recognised:
            yield from weblate.finished(pair, cells)
        else:
            yield pair


def find_header(sample: list[Row], name: str, request: Request) -> int | None:
    """The position of the row that names both sides."""
    if request.options.header is False or _has_codes_on_every_row(sample, request):
        return None
    found = (named_columns(row.cells, request, f"{name}, line {row.line}") for row in sample[: MAX_TITLE_ROWS + 2])
    for position, (columns, below) in enumerate(pairwise(chain(found, [None]))):
        # A row of group names may stand above the real header.
        if columns and (not below or language_columns(sample[position].cells, columns)):
            return position
    return None


def _has_codes_on_every_row(sample: list[Row], request: Request) -> bool:
    """As in `eng, deu, Hello, Hallo`, where the first row only looks like a header."""
    columns = zip(*(row.cells for row in sample), strict=False)
    return len(sample) > 1 and sum(len(set(cells)) == 1 and is_label(cells[0], request) for cells in columns) > 1


def _find_start(sample: list[Row], name: str, request: Request) -> tuple[int, bool]:
    """The position of the table's first row, and whether that is a header."""
    if (header := find_header(sample, name, request)) is not None:
        return header, True
    # A title has text in its first cell only.
    full = (position for position, row in enumerate(sample[: MAX_TITLE_ROWS + 1]) if "".join(row.cells[1:]).strip())
    start = next(full, 0)
    return start, _starts_with_header(sample[start:], name, request)


def _numbered_names(body: list[Row], request: Request) -> list[str]:
    widths = [len(row.cells) for row in body if len(row.cells) > 1] or [1]
    return [str(position + 1) for position in range(max(widths) if request.options.columns else mode(widths))]


def _filled(rows: Iterable[Row], request: Request) -> Iterator[Row]:
    for row in rows:
        if any(map(str.strip, row.cells)):
            yield row
        else:
            request.counts["empty_row"] += 1


def _starts_with_header(sample: list[Row], name: str, request: Request) -> bool:
    """Decides on a first row that does not name both sides."""
    if request.options.header is not None:
        return request.options.header
    if _has_codes_on_every_row(sample, request):
        return False
    row, chosen = sample[0], request.options.columns or ()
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
    raise OptionNeeded(
        f"{name}, line {row.line} looks like a header, but {listed(cells)} do not name both '{request.source}' and "
        f"'{request.target}'.",
        f"{CHOOSE_COLUMNS}, or pass {option('no-header')} if it is a pair.",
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
        raise BadInput(f"{name} has text in only one column. Source and target need one each.")
    raise OptionNeeded(
        f"{name} has {width} columns and no header that names the languages; line {body[0].line} holds "
        f"{listed(body[0].cells)}.",
        f"Choose two by position, such as {option('columns', '1,2')}.",
    )


def _is_prose(values: list[str]) -> bool:
    tags = set(values)
    is_category = len(values) > max(2, 2 * len(tags) - 1) and all(
        re.fullmatch(r"[\w-]+", tag, re.ASCII) for tag in tags
    )
    return not is_category and sum(not _NOT_PROSE.fullmatch(value[:200]) for value in values) * 5 > len(values)
