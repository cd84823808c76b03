"""Gettext catalogues.

polib and translate-toolkit load a catalogue whole. polib also breaks lines at U+2028 and accepts an unclosed quote.
"""

import codecs
import gettext
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from workers.base.errors import BadInput
from workers.base.pair import Pair, excerpt
from workers.corpora.corpus_config import Request
from workers.corpora.keys import keyed_file
from workers.corpora.language_choice import fits, is_reversed, missing_languages
from workers.textfiles.limits import MAX_LINE_CHARACTERS
from workers.textfiles.lines import lines_of
from workers.textfiles.streams import Input

_CHARSET = re.compile(rb'"Content-Type:[^"]*charset=([\w.:-]+)', re.IGNORECASE)
_STATEMENT = re.compile(r'(msgctxt|msgid|msgid_plural|msgstr|msgstr\[\d{1,2}\])?\s*"((?:[^"\\]++|\\.)*+)"')
_ESCAPE = re.compile(r"((?:\\[0-3]?[0-7]{1,2}|\\x[0-9A-Fa-f]{2})+)|\\(.)")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "a": "\a", "b": "\b", "f": "\f", "v": "\v", '"': '"', "\\": "\\"}


@dataclass
class _Entry:
    line: int = 0
    is_fuzzy: bool = False
    strings: dict[str, str] = field(default_factory=dict)

    @property
    def is_complete(self) -> bool:
        return any(keyword.startswith("msgstr") for keyword in self.strings)


def read(file: Input, request: Request) -> Iterator[Pair]:
    charset = _CHARSET.search(file.head)
    lines = lines_of(file, request.options.encoding, charset[1].decode() if charset else None)
    reverse, forms = False, (0, 1)
    for entry in _entries(lines, file.name, request):
        strings = entry.strings
        if not strings["msgid"] and "msgctxt" not in strings:
            header = {
                key.strip().lower(): value.strip()
                for key, _, value in (line.partition(":") for line in strings.get("msgstr", "").split("\n"))
            }
            if header.get("x-crowdin-sourcekey") == "msgstr" and not request.options.columns:
                raise keyed_file(file.name, "its header says X-Crowdin-SourceKey: msgstr")
            reverse, forms = _direction(header, file.name, request), _plural_forms(header)
            continue
        messages = [(strings["msgid"], strings.get("msgstr", strings.get(f"msgstr[{forms[0]}]", "")))]
        if "msgid_plural" in strings:
            messages.append((strings["msgid_plural"], strings.get(f"msgstr[{forms[1]}]", "")))
        for message in messages:
            if not message[1].strip() or entry.is_fuzzy:
                request.counts["fuzzy" if message[1].strip() else "untranslated"] += 1
            else:
                yield Pair(message[reverse], message[not reverse], entry.line)


def _direction(header: dict[str, str], name: str, request: Request) -> bool:
    # Qt writes "C" for an unnamed source language.
    original = header.get("x-source-language", "").removeprefix("C") and header["x-source-language"]
    languages = (original or None, header.get("language") or None)
    reverse = is_reversed(languages, *request.tags)
    # Messages are English by convention, so a catalogue is read backwards only into English.
    if reverse is None or (reverse and not original and not fits("en", request.tags[1])):
        raise missing_languages(name, request.tags, [tag for tag in languages if tag])
    return reverse


def _plural_forms(header: dict[str, str]) -> tuple[int, int]:
    """Which of the language's forms translate the singular, and the plural."""
    rule = re.search(r"\bplural\s*=([^;]+)", header.get("plural-forms", ""))
    try:
        form_for = gettext.c2py(rule[1] if rule else "n != 1")
        # Some languages have a special form for two.
        return form_for(1), form_for(3)
    except (ValueError, ZeroDivisionError):
        return 0, 1


def _entries(lines: Iterable[str], name: str, request: Request) -> Iterator[_Entry]:
    entry, keyword = _Entry(), None
    for number, line in enumerate(map(str.strip, lines), 1):
        statement = _STATEMENT.fullmatch(line)
        if entry.is_complete and (line.startswith("#") or (statement and statement[1] in ("msgid", "msgctxt"))):
            yield entry
            entry, keyword = _Entry(), None
        if line.startswith("#,") and "fuzzy" in map(str.strip, line[2:].split(",")):
            entry.is_fuzzy = True
        elif re.match(r"#~\s*msgid\s", line):
            request.counts["obsolete"] += 1
            entry = _Entry()
        if not line or line.startswith("#"):
            continue
        keyword = (statement[1] or keyword) if statement else None
        is_in_order = keyword in ("msgctxt", "msgid") or "msgid" in entry.strings
        if not statement or not keyword or not is_in_order or statement[1] in entry.strings:
            raise BadInput(f"{name}, line {number} is not valid PO: '{excerpt(line, 60)}'. Check its quotes and order.")
        entry.line = number if statement[1] == "msgid" else entry.line or number
        entry.strings[keyword] = entry.strings.get(keyword, "") + unescape(statement[2], name, number)
        if len(entry.strings[keyword]) > MAX_LINE_CHARACTERS:
            raise BadInput(f"{name}, line {number}: a text is over the limit of {MAX_LINE_CHARACTERS:,} characters.")
    if entry.is_complete:
        yield entry
    elif entry.strings:
        raise BadInput(f"{name}, line {entry.line}: this entry has no msgstr. The file may be cut short.")


def unescape(text: str, name: str, line: int) -> str:
    def replace(escape: re.Match[str]) -> str:
        if escape[1]:
            return codecs.decode(escape[1], "unicode_escape").encode("latin-1").decode()
        return _ESCAPED.get(escape[2], escape[0])

    try:
        return _ESCAPE.sub(replace, text)
    except UnicodeDecodeError as error:
        raise BadInput(f"{name}, line {line}: its escaped bytes are not UTF-8. Convert it with msgconv.") from error
