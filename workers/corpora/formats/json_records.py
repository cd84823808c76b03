"""JSON Lines and JSON: a sequence of records, an array of them, or an object that wraps them.

ijson gives no line numbers, refuses the NaN that Python writes, and turns half a surrogate pair into "?".
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from workers.base.errors import BadInput
from workers.base.pair import Pair, excerpt, listed
from workers.corpora.corpus_config import Request
from workers.corpora.formats.record_fields import record_pairs
from workers.textfiles.encodings import decode
from workers.textfiles.limits import MAX_NESTING, MAX_RECORD_CHARACTERS
from workers.textfiles.streams import Input

_SPACE = re.compile(r"[\s\ufeff]*")
_OPEN_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+\\?')
# Numbers stay as they were written: "1.50" is text here.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


def read(file: Input, request: Request) -> Iterator[Pair]:
    scanner = _Scanner(decode(file, request.options.encoding), file.name)
    return record_pairs(_records(scanner, file.name), file.name, request)


def _records(scanner: "_Scanner", name: str) -> Iterator[tuple[int, Any]]:
    is_first = True
    while opening := scanner.peek():
        if opening == "[" and scanner.opens_array_of_records():
            yield from scanner.array_items()
        else:
            line, value = scanner.value()
            is_whole_file = is_first and not scanner.peek()
            yield from ((line, record) for record in (_unwrap(value, name) if is_whole_file else [value]))
        is_first = False


def _unwrap(document: Any, name: str) -> list[Any]:
    """The records in `{"data": [...]}`, and in the column layouts that pandas and Hugging Face write."""
    if not isinstance(document, dict):
        return [document] if document != [] else []
    if isinstance(document.get("columns"), list) and isinstance(rows := document.get("data"), list):
        names = list(map(str, document["columns"]))
        return [dict(zip(names, row, strict=False)) if isinstance(row, list) else row for row in rows]
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    tables = [key for key, value in lists.items() if isinstance(value[0], dict | list)]
    if len(tables) > 1:
        raise BadInput(f"{name} holds several lists of records: {listed(tables)}. Save the one to read by itself.")
    if tables:
        return lists[tables[0]]
    if len(lists) > 1:
        if len({len(values) for values in lists.values()}) > 1:
            counts = listed([f"{key}: {len(values)}" for key, values in lists.items()])
            raise BadInput(f"{name} holds lists of unequal length ({counts}). Each needs one item for every pair.")
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if len(document) > 1 and all(isinstance(value, dict) for value in document.values()):
        indices = dict.fromkeys(index for column in document.values() for index in column)
        if all(index.isdecimal() for index in indices):
            return [{key: column.get(index) for key, column in document.items()} for index in indices]
        if all(key.isdecimal() for key in document):
            return list(document.values())
    return [document]


class _Scanner:
    """Feeds the standard decoder one value at a time, so that a long array is never held whole."""

    def __init__(self, pieces: Iterable[str], name: str) -> None:
        self._pieces = iter(pieces)
        self._name = name
        self._text = ""
        self._position = 0
        self._line = 1

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while True:
            self._move_to(_end_of_space(self._text, self._position))
            if self._position < len(self._text) or not self._read_more():
                return self._text[self._position : self._position + 1]

    def opens_array_of_records(self) -> bool:
        """Tells `[{...}, ...]` from the record `["Hello", "Hallo"]`."""
        while (inside := _end_of_space(self._text, self._position + 1)) == len(self._text):
            if not self._read_more():
                return False
        return self._text[inside] in "[{"

    def array_items(self) -> Iterator[tuple[int, Any]]:
        self._position += 1
        while self.peek() != "]":
            yield self.value()
            if self.peek() == ",":
                self._position += 1
            elif self.peek() != "]":
                raise self._invalid(self._line, "a comma or the closing ] is missing")
        self._position += 1

    def value(self) -> tuple[int, Any]:
        """The next value and the line on which it starts."""
        line = self._line
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
                break
            except json.JSONDecodeError as error:
                at = line + self._text.count("\n", self._position, error.pos)
                found = self._text[error.pos : error.pos + 40]
                may_be_unfinished = len(found) < 16 or _OPEN_STRING.fullmatch(self._text, error.pos)
                if not (may_be_unfinished and self._read_more()):
                    reason = error.msg.removesuffix(" at").lower()
                    raise self._invalid(
                        at, f"{reason} at '{excerpt(found, 30)}'" if found else "it ends too soon"
                    ) from error
            except RecursionError as error:
                raise BadInput(
                    f"{self._name}, line {line} is nested beyond the limit of {MAX_NESTING} levels. Flatten it."
                ) from error
        self._move_to(end)
        return line, value

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        """Doubles the unread text, which keeps the cost of retrying a long value linear."""
        unread = self._text[self._position :]
        if len(unread) > MAX_RECORD_CHARACTERS:
            raise BadInput(
                f"{self._name}, line {self._line}: one JSON value is over the limit of {MAX_RECORD_CHARACTERS:,} "
                "characters. Save the corpus as JSON Lines, or as a plain array of records."
            )
        pieces, size = [unread], 0
        for piece in self._pieces:
            pieces.append(piece)
            size += len(piece)
            if size > min(len(unread), MAX_RECORD_CHARACTERS - len(unread)):
                break
        self._text, self._position = "".join(pieces), 0
        return size > 0

    def _invalid(self, line: int, reason: str) -> BadInput:
        return BadInput(f"{self._name}, line {line} is not valid JSON: {reason}. Mend it, or export the file again.")


def _end_of_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start
