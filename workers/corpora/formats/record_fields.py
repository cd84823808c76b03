"""Records with named fields to pairs. Shared by JSON and Parquet."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from workers.base.errors import BadInput, OptionNeeded
from workers.base.pair import Pair, excerpt
from workers.corpora.corpus_config import Request
from workers.corpora.formats.columns import CHOOSE_COLUMNS, language_columns, named_columns, oriented, required_columns
from workers.textfiles.limits import MAX_NESTING

SAMPLE_RECORDS = 200
_SURROGATE = re.compile("[\ud800-\udfff]")


def record_pairs(records: Iterable[tuple[int, Any]], name: str, request: Request) -> Iterator[Pair]:
    """Nested keys are joined with dots, so Hugging Face's shape has the field `translation.en`."""
    flattened = ((line, _fields(record, name, line, request)) for line, record in records)
    sample = list(islice(flattened, SAMPLE_RECORDS))
    if not sample:
        return
    known = tuple(dict.fromkeys(key for _, fields in sample for key in fields))

    @lru_cache(maxsize=256)
    def own_keys(keys: tuple[str, ...]) -> tuple[str, str] | None:
        columns = named_columns(keys, request, name)
        return (keys[columns[0]], keys[columns[1]]) if columns else None

    usual = next(filter(None, (own_keys(tuple(fields)) for _, fields in sample)), None)
    if usual is None or request.options.columns:
        columns = (0, 1) if known == ("1", "2") and not request.options.columns else None
        columns = columns or required_columns(known, request, f"{name}, line {sample[0][0]}")
        usual = (known[columns[0]], known[columns[1]])
    languages = language_columns(known, (known.index(usual[0]), known.index(usual[1])))
    for line, fields in chain(sample, flattened):
        # Joined files may spell their keys differently.
        source, target = usual if usual[0] in fields and usual[1] in fields else own_keys(tuple(fields)) or usual
        pair = Pair(_text(fields, source, name, line), _text(fields, target, name, line), line)
        yield from oriented(pair, [_text(fields, known[position], name, line) for position in languages or ()], request)


def _fields(record: Any, name: str, line: int, request: Request) -> dict[str, Any]:
    if isinstance(record, list):
        record = {str(position): value for position, value in enumerate(record, 1)}
    if not isinstance(record, dict):
        raise BadInput(
            f"{name}, line {line}: expected a record such as "
            f'{{"{request.source}": "...", "{request.target}": "..."}}, but found \'{excerpt(str(record), 40)}\'.'
        )
    fields: dict[str, Any] = {}
    level = [("", record)]
    for _ in range(MAX_NESTING):
        nested = []
        for prefix, group in level:
            for key, value in group.items():
                if isinstance(value, dict):
                    nested.append((f"{prefix}{key[:200]}.", value))
                else:
                    fields[prefix + key] = value
        if not (level := nested):
            return fields
    raise BadInput(f"{name}, line {line} is nested beyond the limit of {MAX_NESTING} levels. Flatten it.")


def _text(fields: dict[str, Any], key: str, name: str, line: int) -> str:
    value = fields.get(key)
    if value is None:
        return ""
    if not isinstance(value, str):
        raise OptionNeeded(
            f"{name}, line {line}: '{excerpt(key)}' should be text, not {type(value).__name__}.", f"{CHOOSE_COLUMNS}."
        )
    if not value.isascii() and _SURROGATE.search(value):
        raise BadInput(f"{name}, line {line}: '{excerpt(key)}' holds half a character (a lone surrogate). Remove it.")
    return value
