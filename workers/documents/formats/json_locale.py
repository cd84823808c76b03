"""JSON locale files. Each string is replaced where it stands, so layout, numbers and repeated keys stay as they are."""

import json
import re
from collections.abc import Iterator
from pathlib import PurePath

from workers.documents.passages import Passages
from workers.documents.source_file import SourceFile
from workers.text.edits import Edit, Edits
from workers.textfiles.limits import MAX_NESTING
from workers.textfiles.streams import format_suffix

_TOKEN = re.compile(r'(?P<string>"(?:[^"\\]++|\\.)*+"?)(?P<colon>\s*+:)?|[\[\]{}]', re.DOTALL)


def translated(file: SourceFile, passages: Passages) -> bytes:
    strings = list(_strings(file))
    try:
        content = json.loads(file.text, parse_int=str)
    except json.JSONDecodeError as error:
        raise file.fault(f"line {error.lineno}", f"this is not valid JSON: {error.msg}. Mend it.") from error
    is_flutter = format_suffix(file.name) == ".arb" or (isinstance(content, dict) and "@@locale" in content)
    is_extension = PurePath(file.name).name.lower() == "messages.json" and _has_only_messages(content)
    edits = []
    for top, key, token in strings:
        text = json.loads(token[0])
        if is_flutter and top == '"@@locale"':
            translation = file.target.tag.replace("-", "_")
        elif (is_flutter and top.startswith('"@')) or (is_extension and key != '"message"'):
            continue  # notes for translators, and the definitions of placeholders
        else:
            translation = passages.string(text, file.line_at(token.start()))
        if translation != text:
            edits.append(Edit(*token.span(), json.dumps(translation, ensure_ascii=False)))
    return file.encoded(Edits(edits).applied(file.text))


def _strings(file: SourceFile) -> Iterator[tuple[str, str, re.Match[str]]]:
    """Each that is a value, with its outermost and its own key, as they are spelled."""
    keys = [""]
    for token in _TOKEN.finditer(file.text):
        if token["colon"]:
            keys[-1] = token["string"]
        elif token["string"]:
            yield keys[min(1, len(keys) - 1)], keys[-1], token
        elif token[0] in "[{":
            keys.append("")
            if len(keys) > MAX_NESTING + 1:
                raise file.too_deep(file.line_at(token.start()))
        elif len(keys) > 1:
            keys.pop()


def _has_only_messages(content: object) -> bool:
    """As a browser extension's file does."""
    return isinstance(content, dict) and all(isinstance(each, dict) and "message" in each for each in content.values())
