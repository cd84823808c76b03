"""TSV and CSV: which character separates the fields, and whether quotes are syntax or text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from workers.base.errors import BadInput, OptionNeeded
from workers.base.pair import Pair
from workers.corpora.corpus_config import Request, option
from workers.corpora.formats.table import SAMPLE_ROWS, Row, find_header, table_pairs
from workers.textfiles.limits import MAX_LINE_CHARACTERS, MAX_RECORD_CHARACTERS
from workers.textfiles.lines import lines_of
from workers.textfiles.streams import Input

QUOTING_SAMPLE_LINES = 5000
# The csv module ends a row at a stray \r. A lone surrogate can stand in, since decoded text holds none.
_HIDDEN_RETURN = "\ud800"
_QUOTED_FIELD = r'"[^"]*+(?:""[^"]*+)*+"'
_WELL_QUOTED_TSV = re.compile(rf'(?:(?:{_QUOTED_FIELD}|[^"\t\n]*+)[\t\n])*+')


def read(file: Input, request: Request) -> Iterator[Pair]:
    options = request.options
    lines = lines_of(file, options.encoding)
    sample = _take(lines, SAMPLE_ROWS)
    delimiter = options.delimiter
    if sample and (announced := re.fullmatch(r'"?sep=(.)"?', sample[0], re.IGNORECASE)):
        delimiter, sample[0] = delimiter or announced[1], ""
    if not any(map(str.strip, sample)):
        delimiter = delimiter or "\t"
    if len(sample) == 1 and _holds_several_rows(sample[0]):
        raise BadInput(f"{file.name} ends its rows with \\r and its last with \\n. Use one kind of line end.")
    delimiter = delimiter or _find_delimiter(sample, file, request)
    lines = chain(sample, lines)
    if options.quoting is False or len(delimiter) > 1:
        rows = _plain_rows(lines, delimiter)
    elif options.quoting or delimiter != "\t":
        rows = _quoted_rows(lines, delimiter, file.name)
    else:
        rows = _tab_rows(lines, file.name)
    yield from table_pairs(rows, file.name, request)


def _take(lines: Iterator[str], count: int) -> list[str]:
    taken, size = [], 0
    for line in islice(lines, count):
        taken.append(line)
        if (size := size + len(line)) > MAX_RECORD_CHARACTERS:
            break
    return taken


def _holds_several_rows(line: str) -> bool:
    parts = [part for part in line.split("\r") if part.strip()]
    delimiters = "\t" if "\t" in line else ",;"
    return len(parts) > 1 and any(all(delimiter in part for part in parts) for delimiter in delimiters)


def _find_delimiter(sample: list[str], file: Input, request: Request) -> str:
    kind = request.options.format or file.suffix.lstrip(".")
    filled = [line for line in sample if line.strip()]
    tabbed = sum("\t" in line for line in filled)
    if (kind in ("tsv", "tab") and tabbed) or (kind != "csv" and tabbed * 2 >= len(filled)):
        return "\t"
    regularity = {}
    for delimiter in "\t,;":
        rows: list[Row] = []
        unparsed = 0
        is_plain = delimiter == "\t" or request.options.quoting is False
        try:
            rows.extend(_plain_rows(sample, delimiter) if is_plain else _quoted_rows(sample, delimiter, file.name))
        except BadInput:
            unparsed = len(sample) - (rows[-1].line if rows else 0)
        rows = [row for row in rows if "".join(row.cells).strip()]
        if find_header(rows, file.name, request) is not None:
            return delimiter
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        regularity[delimiter] = max(widths.values(), default=0) / max(len(rows) + unparsed, 1)
    best = [delimiter for delimiter, share in regularity.items() if share == max(regularity.values())]
    if best == [",", ";"]:
        # Punctuation is followed by a space, and a separator seldom is.
        best = [delimiter for delimiter in best if re.search(rf"{delimiter}\S", "\n".join(filled))] or best
    # Commas are common in sentences, so a file not called CSV has to be perfectly regular.
    is_regular = regularity[best[0]] > 0.5 if kind == "csv" else regularity[best[0]] == 1 and len(filled) >= 5
    if is_regular and (len(best) == 1 or best[0] == "\t"):
        return best[0]
    if is_regular:
        raise OptionNeeded(
            f"{file.name}: the fields could be separated by ',' or ';'.", f"Say which with {option('delimiter')}."
        )
    if kind == "csv" and request.options.quoting is not False:
        # If broken quoting is the cause, this says where.
        list(_quoted_rows(sample, max(",;", key="".join(sample).count), file.name))
    raise OptionNeeded(
        f"{file.name} does not hold two columns separated by tabs, commas or semicolons.",
        "Give two aligned files, "
        f"or name the separator with {option('delimiter')} or the format with {option('format')}.",
    )


def _plain_rows(lines: Iterable[str], delimiter: str, first: int = 1) -> Iterator[Row]:
    return (Row(number, line.split(delimiter)) for number, line in enumerate(lines, first))


def _quoted_rows(lines: Iterable[str], delimiter: str, name: str, first: int = 1) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    guarded = (line.replace("\r", _HIDDEN_RETURN) + "\n" for line in lines)
    reader = csv.reader(guarded, delimiter=delimiter, skipinitialspace=True, strict=True)
    start = first
    try:
        for cells in reader:
            yield Row(start, [cell.replace(_HIDDEN_RETURN, "\r") for cell in cells])
            start = first + reader.line_num
    except csv.Error as error:
        raise OptionNeeded(
            f"{name}, line {start}: a quoted field is not closed properly.",
            f"Double the quotes inside it, or pass {option('no-quoting')} if quotes are part of the text.",
        ) from error


def _tab_rows(lines: Iterator[str], name: str) -> Iterator[Row]:
    """Plain and quoted TSV agree up to the first quote; the lines from there on show which this is."""
    width = 0
    for number, line in enumerate(lines, 1):
        if '"' in line:
            sample = [line, *_take(lines, QUOTING_SAMPLE_LINES)]
            rest = chain(sample, lines)
            is_quoted = _is_quoted(sample, width)
            yield from _quoted_rows(rest, "\t", name, number) if is_quoted else _plain_rows(rest, "\t", number)
            return
        cells = line.split("\t")
        width = len(cells) if len(cells) > 1 else width
        yield Row(number, cells)


def _is_quoted(sample: list[str], width_above: int) -> bool:
    """True only if quoting explains every quote, and something shows that a CSV writer was at work."""
    text = "\n".join(sample) + "\n"
    rest = text[_WELL_QUOTED_TSV.match(text).end() :]  # type: ignore[union-attr]
    is_cut_inside_a_field = len(sample) > QUOTING_SAMPLE_LINES and re.fullmatch(_QUOTED_FIELD, rest + '"')
    if rest and not is_cut_inside_a_field:
        return False
    fields = re.findall(_QUOTED_FIELD, text)
    has_doubled_quotes = any('""' in field[1:-1] for field in fields)
    if any("\n" in field or "\t" in field for field in fields):
        # Two stray quotes look like one long field. They are text if the lines are regular as they stand.
        plain = {line.count("\t") + 1 for line in sample if line.strip()} | {width_above} - {0}
        quoted = {line.count("\t") + 1 for line in re.sub(_QUOTED_FIELD, "x", text).split("\n") if line.strip()}
        is_regular = len(quoted | {width_above} - {0}) == 1 and min(quoted) > 1
        swallows_rows = len(plain) == 1 and any("\n" in field for field in fields)
        if not is_regular or swallows_rows:
            return has_doubled_quotes and not swallows_rows
        if len(plain) > 1:
            return True
    quotes_everything = not width_above and not re.search(r"[^\W\d]", re.sub(_QUOTED_FIELD, "", text))
    return has_doubled_quotes or quotes_everything
