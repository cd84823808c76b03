"""WMT's test sets up to 2020: one file a side. They are not XML, since `&` and `<` stand bare in the text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from workers.base.errors import BadInput, OptionNeeded
from workers.base.pair import Pair, listed
from workers.corpora.corpus_config import Request, option
from workers.corpora.language_choice import is_reversed, missing_languages
from workers.textfiles.encodings import whole_text
from workers.textfiles.limits import MAX_RECORD_CHARACTERS
from workers.textfiles.streams import Input

_TAG = re.compile(r"<(/?)(srcset|refset|tstset|doc|seg)((?:\s[^<>]{0,2000})?)>", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""\b(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+))""")
# The four that mteval, the scorer these files were made for, replaces.
_ENTITIES = {"&quot;": '"', "&amp;": "&", "&lt;": "<", "&gt;": ">"}


class Segment(NamedTuple):
    text: str
    line: int


class Side(NamedTuple):
    language: str | None
    # By document and segment id, in file order.
    segments: dict[tuple[str, str], Segment]


def read(first: Input, second: Input, request: Request) -> Iterator[Pair]:
    """Matches segments by id, since the two files may list their documents in different orders."""
    sources, targets = read_side(first, request), read_side(second, request)
    languages = (sources.language, targets.language)
    if (reverse := is_reversed(languages, *request.tags)) is None:
        raise missing_languages(f"{first.name} with {second.name}", request.tags, [tag for tag in languages if tag])
    if reverse:
        raise BadInput(
            f"{first.name} and {second.name} are the wrong way round. Give the '{request.source}' file first."
        )
    for file, side, other in ((first, sources, targets), (second, targets, sources)):
        for key, segment in side.segments.items():
            if key not in other.segments:
                raise BadInput(
                    f"{file.name}, line {segment.line}: the other file lacks this segment ({listed(list(key))}). "
                    f"{first.name} has {len(sources.segments)} segments and {second.name} has {len(targets.segments)}."
                )
    for key, segment in sources.segments.items():
        yield Pair(segment.text, targets.segments[key].text, segment.line)


def read_side(file: Input, request: Request) -> Side:
    text = whole_text(file, request.options.encoding, MAX_RECORD_CHARACTERS, "SGML")
    text = text if "\n" in text else text.replace("\r", "\n")
    by_translator: dict[str, dict[tuple[str, str], Segment]] = {}
    collection: dict[str, str] = {}
    document: dict[str, str] = {}
    opened: tuple[str, int, int] | None = None
    language, line, counted = None, 1, 0
    for tag in _TAG.finditer(text):
        line, counted = line + text.count("\n", counted, tag.start()), tag.start()
        name = tag[1] + tag[2].lower()
        attributes = {key.lower(): "".join(values) for key, *values in _ATTRIBUTE.findall(tag[3])}
        if opened and name != "/seg":
            break
        if name == "seg":
            opened = (attributes.get("id", ""), tag.end(), line)
        elif name == "/seg" and opened:
            segments = by_translator.setdefault(collection.get("refid") or document.get("sysid", ""), {})
            key = (document.get("docid", ""), opened[0] or str(len(segments) + 1))
            if key in segments:
                raise BadInput(f"{file.name}, line {line}: a second segment {listed(list(key))}. Ids must be unique.")
            content = re.sub("|".join(_ENTITIES), lambda entity: _ENTITIES[entity[0]], text[opened[1] : tag.start()])
            segments[key], opened = Segment(content, opened[2]), None
        elif name == "/seg":
            raise BadInput(f"{file.name}, line {line}: </seg> without a <seg>. Mend the markup.")
        elif name == "doc":
            document = attributes
        elif not tag[1]:
            collection = attributes
            language = attributes.get("srclang" if name == "srcset" else "trglang")
    if opened:
        raise BadInput(f"{file.name}, line {opened[2]}: this <seg> is never closed. The file may be cut short.")
    chosen = choose_reference(list(by_translator), file.name, request) if len(by_translator) > 1 else None
    segments = next(iter(by_translator.values()), {}) if chosen is None else by_translator[chosen]
    return Side(None if language == "any" else language, segments)


def choose_reference(names: list[str], file_name: str, request: Request) -> str:
    wanted = request.options.reference
    if wanted is None and len(names) == 1:
        return names[0]
    if wanted is None or wanted not in names:
        raise OptionNeeded(
            f"{file_name} holds translations by {listed(names)}.", f"Choose one with {option('reference')}."
        )
    return wanted
