"""Reads a glossary from a JSON object, a TBX file, or from any file that could hold a corpus."""

import json
from collections.abc import Iterator
from pathlib import Path

from workers.base.errors import BadInput, OptionNeeded
from workers.base.pair import excerpt
from workers.corpora.formats.tbx import read_terms
from workers.corpora.reader import read_pairs
from workers.text.glossary import MAX_TERMS, Glossary, check_entry
from workers.text.words import words_of
from workers.textfiles.lines import read_lines
from workers.textfiles.streams import format_suffix

MAX_JSON_BYTES = 32_000_000


def read_glossary(path: Path, source: str, target: str) -> Glossary:
    entries: dict[tuple[str, ...], tuple[str, str, str]] = {}
    for place, term, translation in _entries(path, source, target):
        check_entry(f"{path}, {place}", term, translation)
        earlier, _, settled = entries.setdefault(words_of(term), (place, term, translation))
        if settled != translation:
            raise BadInput(f"{path}, {place} translates '{excerpt(term)}' otherwise than {earlier} does. Keep one.")
        if len(entries) > MAX_TERMS:
            raise BadInput(f"{path} has more than the limit of {MAX_TERMS:,} terms.")
    return Glossary({term: translation for _, term, translation in entries.values()})


def _entries(path: Path, source: str, target: str) -> Iterator[tuple[str, str, str]]:
    try:
        if format_suffix(path.name) == ".tbx":
            yield from ((f"line {pair.line}", pair.source, pair.target) for pair in read_terms(path, source, target))
        elif (mapping := _json_object(path, source, target)) is not None:
            yield from ((f"entry {number}", *entry) for number, entry in enumerate(mapping, 1))
        else:
            pairs = read_pairs([path], source, target, allow_keys=True)
            yield from ((f"line {pair.line}", pair.source, pair.target) for pair in pairs)
    except OptionNeeded as error:
        advice = f"Save the glossary in UTF-8, as two columns headed {source} and {target}."
        raise BadInput(f"{error.args[0]} {advice}") from error


def _json_object(path: Path, source: str, target: str) -> tuple[tuple[str, str], ...] | None:
    """{"term": "translation"}, as in a request. None for anything else, such as a list of records."""
    if path.suffix.lower() != ".json" or not path.is_file() or path.stat().st_size > MAX_JSON_BYTES:
        return None
    try:
        content = json.loads("\n".join(read_lines(path)), object_pairs_hook=tuple)
    except (json.JSONDecodeError, RecursionError):
        return None  # the corpus reader says where
    if not isinstance(content, tuple) or any(isinstance(value, list | tuple) for _, value in content):
        return None
    return None if {key for key, _ in content} in ({source, target}, {"source", "target"}) else content
