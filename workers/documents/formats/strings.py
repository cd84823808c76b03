"""Apple's .strings files. Each value is replaced where it stands, so comments and layout stay as they are."""

import re

from workers.documents.escapes import joined_surrogates
from workers.documents.passages import Passages
from workers.documents.source_file import SourceFile
from workers.text.edits import Edit, Edits

_GAP = r"(?:\s++|//[^\n]*+|/\*(?>.*?\*/))*+"
_STRING = r'(?:"(?:[^"\\]++|\\.)*+"|[\w$.:/-]++)'
_BETWEEN = re.compile(_GAP, re.DOTALL)
_ENTRY = re.compile(rf"(?P<key>{_STRING}){_GAP}(?:={_GAP}(?P<value>{_STRING}){_GAP})?;", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:[uU]([0-9a-fA-F]{1,4})|([0-7]{1,3})|(.))", re.DOTALL)
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_ESCAPED = str.maketrans({"\\": "\\\\", '"': '\\"'} | {control: f"\\{letter}" for letter, control in _CONTROLS.items()})


def translated(file: SourceFile, passages: Passages) -> bytes:
    edits, at = [], 0
    while (at := _BETWEEN.match(file.text, at).end()) < len(file.text):  # type: ignore[union-attr]
        if not (entry := _ENTRY.match(file.text, at)):
            raise file.fault(file.line_at(at), 'this is not of the form "key" = "value"; Check quotes and semicolon.')
        # A key by itself is its own value.
        spelled = (entry["value"] or entry["key"]).removeprefix('"').removesuffix('"')
        text = joined_surrogates(_ESCAPE.sub(_unescaped, spelled))
        if (translation := passages.string(text, file.line_at(at))) != text:
            value, after_key = f'"{translation.translate(_ESCAPED)}"', entry.end("key")
            edits.append(
                Edit(*entry.span("value"), value) if entry["value"] else Edit(after_key, after_key, f" = {value}")
            )
        at = entry.end()
    return file.encoded(Edits(edits).applied(file.text))


def _unescaped(escape: re.Match[str]) -> str:
    if escape[3]:
        return _CONTROLS.get(escape[3], escape[3])
    return chr(int(escape[1], 16) if escape[1] else int(escape[2], 8))
