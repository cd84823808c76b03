"""YAML locale files. Each string is replaced where it stands, so comments, anchors and layout stay as they are."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ruamel.yaml import YAML, YAMLError, events
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.resolver import VersionedResolver

from workers.base.errors import BadInput
from workers.documents.passages import Passages
from workers.documents.source_file import SourceFile, is_language
from workers.text.edits import Edit, Edits
from workers.textfiles.limits import MAX_NESTING

_STRING = "tag:yaml.org,2002:str"
# Ruby and PyYAML read 1.1, in which `no` is false.
_RESOLVERS = VersionedResolver((1, 1)), VersionedResolver((1, 2))
_ANCHOR_AND_TAG = re.compile(r"(?:[&!]\S*+(?:\s++#.*+)*+\s*+)*+")
_RUBY_SYMBOL = re.compile(r":\w+")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def translated(file: SourceFile, passages: Passages) -> bytes:
    edits, top_keys = [], []
    for scalar, depth, is_key, in_flow in _scalars(file):
        if is_key and depth == 1:
            top_keys.append((scalar, in_flow))
        if not is_key and _is_text(scalar):
            translation = passages.string(scalar.value, f"line {scalar.start_mark.line + 1}")
            edits += [_edit(file.text, scalar, translation, in_flow)] if translation != scalar.value else []
    # Rails takes a file's language from this key, so left alone it would replace the source's strings.
    if len(top_keys) == 1 and _names_the_source(key := top_keys[0][0], file) and file.source != file.target:
        edits.append(_edit(file.text, key, file.target.tag, top_keys[0][1]))
    return file.encoded(Edits(sorted(edits)).applied(file.text))


def _scalars(file: SourceFile) -> Iterator[tuple[Any, int, bool, bool]]:
    """With its depth, whether it is a key or part of one, and whether it stands in brackets. No alias is expanded."""
    parents: list[tuple[Any, bool]] = []
    counts = [0]
    try:
        for event in YAML(typ="safe", pure=True).parse(file.text):
            if isinstance(event, events.CollectionEndEvent):
                del parents[-1], counts[-1]
            elif isinstance(event, events.NodeEvent):
                parent, in_key = parents[-1] if parents else (None, False)
                is_key = in_key or (isinstance(parent, events.MappingStartEvent) and counts[-1] % 2 == 0)
                counts[-1] += 1
                if isinstance(event, events.ScalarEvent):
                    yield event, len(parents), is_key, bool(parent and parent.flow_style)
                elif isinstance(event, events.CollectionStartEvent):
                    parents.append((event, is_key))
                    counts.append(0)
                    if len(parents) > MAX_NESTING:
                        raise file.too_deep(f"line {event.start_mark.line + 1}")
    except BadInput:
        raise
    except ReaderError as error:
        raise file.fault(file.line_at(error.position), "YAML allows no control character. Remove it.") from error
    except YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        raise file.fault(f"line {mark.line + 1 if mark else 1}", f"this is not valid YAML: {problem}.") from error
    except (AssertionError, OverflowError, ValueError) as error:  # the parser lets these two cases through
        raise BadInput(f"{file.name} is not valid YAML. Check its %YAML line and its \\U escapes.") from error


def _names_the_source(key: Any, file: SourceFile) -> bool:
    return bool(re.fullmatch(r"[a-z]{2,3}(?:[-_][A-Z\d]\w+)*", key.value)) and is_language(key.value, file.source)


def _is_text(scalar: Any) -> bool:
    if scalar.tag:
        return scalar.tag in (_STRING, "!")
    return bool(scalar.style) or _reads_as_text(scalar.value)


def _reads_as_text(plain: str) -> bool:
    tags = {str(resolver.resolve(ScalarNode, plain, (True, False))) for resolver in _RESOLVERS}
    return tags == {_STRING} and not _RUBY_SYMBOL.fullmatch(plain)


def _edit(source: str, scalar: Any, text: str, in_flow: bool) -> Edit:
    """In the scalar's own style, if that can hold the text. Double quotes can hold any."""
    start, end = scalar.start_mark.index, scalar.end_mark.index
    start = _ANCHOR_AND_TAG.match(source, start, end).end()  # type: ignore[union-attr]
    old = source[start:end]
    quoted = _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))
    if scalar.style in ("|", ">"):
        header, _, body = old.partition("\n")
        indent, ending = re.search(r"(?m)^ *+(?=.)", body)[0], old[len(old.rstrip()) :]  # type: ignore[index]
        words = text.rstrip() if scalar.style == "|" else re.sub(r"\n++", "\\g<0>\n", text.rstrip())
        own = f"{header}\n" + re.sub(r"(?m)^(?=.)", indent, words) + ending
        quoted += header.lstrip("|>+-0123456789") + ending
    elif "\n" in text or scalar.style == '"':
        own = quoted
    elif scalar.style == "'":
        own = "'{}'".format(text.replace("'", "''"))
    else:
        own = text if _reads_as_text(text) and not (in_flow and re.search(r"[,:?\[\]{}]", text)) else quoted
    return Edit(start, end, own if own == quoted or (not _UNPRINTABLE.search(text) and _spells(own, text)) else quoted)


def _spells(spelling: str, text: str) -> bool:
    with suppress(YAMLError):
        found = [event for event in YAML(typ="safe", pure=True).parse(f"key: {spelling}") if hasattr(event, "anchor")]
        return [getattr(event, "value", None) for event in found] == [None, "key", text]
    return False
