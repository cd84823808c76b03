"""Gettext catalogues and templates. Only what has no translation is filled, and it is marked fuzzy."""

import re
from typing import Any

from translate.storage import poparser, pypo

from workers.base.errors import BadInput
from workers.corpora.formats.po import unescape
from workers.documents.formats.po_accelerators import marks_in, with_accelerator, without_accelerator
from workers.documents.formats.po_plurals import Form, plural_forms, usual_rule
from workers.documents.passages import Passages
from workers.documents.source_file import SourceFile, is_language
from workers.text.protected import protected_texts

Entry = Any  # the toolkit has no types of its own

_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"')
_KEYWORD = re.compile(r"(?m)^(msg[a-z]+)")
# The text is decoded already, and is written as UTF-8.
_CHARSET = re.compile(r'(msgid ""\s++msgstr (?:".*+\s++){0,50}?".*?charset=\s*)[\w.:-]+')


def translated(file: SourceFile, passages: Passages) -> bytes:
    catalogue = _parsed(file)
    entries: list[Entry] = [entry for entry in catalogue.unit_iter() if str(entry.source)]
    forms = _complete_header(catalogue, entries, file)
    marks = marks_in(str(entry.source) for entry in entries)
    for entry in entries:
        place = f"line {entry.line_number}"
        singular, plural = (_text(lines, file, entry) for lines in (entry.msgid, entry.msgid_plural))
        if not entry.hasplural():
            if not entry.target:
                entry.target = _translation(singular, marks, passages, place)
                entry.markfuzzy()
        elif missing := [index for index in range(len(forms)) if not pypo.unquotefrompo(entry.msgstr.get(index, []))]:
            # A template has two empty forms, whatever the language.
            written = {index: lines for index, lines in entry.msgstr.items() if pypo.unquotefrompo(lines)}
            for index in missing:
                text, count = _source_for(forms[index], singular, plural)
                written[index] = entry.quote(_translation(text, marks, passages, place, count))
            entry.msgstr = written
            entry.settypecomment("fuzzy")
    return file.encoded(bytes(catalogue).decode())


def _parsed(file: SourceFile) -> pypo.pofile:
    try:
        catalogue = pypo.pofile.parsestring(_CHARSET.sub(r"\1UTF-8", file.text, count=1).encode())
    except poparser.PoParseError as error:
        raise file.fault(
            f"line {error.parse_state.lineno}", "this is not valid PO. Check its quotes and order."
        ) from error
    except (ValueError, IndexError) as error:
        raise BadInput(f"{file.name} is not valid PO. Run msgfmt on it to see where.") from error
    for entry in catalogue.units:
        if entry.msgid and not entry.msgstr:
            raise file.fault(f"line {entry.line_number}", "this entry has no msgstr. Add one.")
    # The toolkit drops an unfinished last entry without a word.
    last = max(_KEYWORD.finditer(file.text), key=re.Match.start, default=None)
    if last and last[1] != "msgstr":
        raise file.fault(file.line_at(last.start()), "this entry has no msgstr. The file may be cut short.")
    return catalogue


def _complete_header(catalogue: pypo.pofile, entries: list[Entry], file: SourceFile) -> list[Form]:
    header = catalogue.parseheader()
    language, rule = header.get("Language", ""), header.get("Plural-Forms", "")
    # A template may name the language of its messages.
    if is_language(language, file.source) and not any(str(entry.target) for entry in entries):
        language = rule = ""
    file.check_language("the header's Language", language, file.target)
    changes: dict[str, str | None] = {} if language else {"Language": file.target.tag.replace("-", "_")}
    if not rule or "INTEGER" in rule:
        rule = usual_rule(file.target)
        changes["Plural_Forms"] = rule or None
    forms = plural_forms(rule)
    if not forms and any(entry.hasplural() for entry in entries):
        example = "nplurals=2; plural=(n != 1);"
        raise file.fault("the header's Plural-Forms", f"it needs the target language's rule, such as {example}")
    if changes or "UTF-8" not in header.get("Content-Type", ""):
        if not header:
            catalogue.updateheader(add=True, Content_Type="text/plain; charset=UTF-8")
            # The toolkit's own header has the time, which would make every run's result another.
            catalogue.header().target = "MIME-Version: 1.0\n"
        catalogue.updateheader(add=True, Content_Type="text/plain; charset=UTF-8", **changes)
    return forms


def _text(lines: list[str], file: SourceFile, entry: Entry) -> str:
    """The toolkit knows only some of C's escapes."""
    return "".join(unescape(part, file.name, entry.line_number) for line in lines for part in _STRING.findall(line))


def _source_for(form: Form, singular: str, plural: str) -> tuple[str, str]:
    """With the number that the model is to read. Russian's form for 1 is also for 21, so it cannot say "one file"."""
    says_its_number = len(protected_texts(singular)) >= len(protected_texts(plural))
    if form.is_for_one and (form.example is None or says_its_number):
        return singular, "1"
    return plural, "" if form.example is None else str(form.example)


def _translation(text: str, marks: str, passages: Passages, place: str, count: str = "") -> str:
    label, accelerator = without_accelerator(text, marks)
    translation = passages.string(label, place, count)
    return text if translation == label else with_accelerator(translation, accelerator)
