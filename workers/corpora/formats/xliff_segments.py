"""The segments of XLIFF's units. A unit is often a paragraph, of which only some sentences are translated."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from workers.corpora.formats.codes import MAX_MARKUP_CHARACTERS
from workers.corpora.formats.inline import PHRASE_CODES, Notation, Piece, has_words, text_of
from workers.corpora.formats.xml_stream import Unit, line_of

# Trados lists the markup of its codes in a file's header, each in a <tag>.
UNIT_TAGS = {"trans-unit", "unit", "tag"}


class Segment(NamedTuple):
    source: list[Piece]
    target: list[Piece]
    # Those of the segment, its target and all that encloses them.
    attributes: dict[str, str]
    languages: tuple[str | None, str | None]
    line: int


def segments(units: Iterable[Unit], counts: Counter[str]) -> Iterator[Segment]:
    markup: dict[str, str] = {}
    trados = Notation(markup)
    for unit, inherited in units:
        attributes = inherited | unit.attrib
        if unit.tag == "tag":
            markup[unit.get("id", "")] = (unit.findtext("*") or "")[:MAX_MARKUP_CHARACTERS]
        elif unit.tag == "unit":
            yield from _version_2(unit, attributes, counts)
        else:
            is_phrase = "memsource.com/mxlf" in attributes.get("xmlns:m", "")
            yield from _version_1(unit, attributes, _phrase_notation(unit) if is_phrase else trados, counts)


def _phrase_notation(unit: Element) -> Notation:
    contents = ((mark.get("id", ""), content) for mark in unit.iter("m:mark") for content in mark.iter("m:content"))
    return Notation({identity: content.text or "" for identity, content in contents}, PHRASE_CODES)


def _version_2(unit: Element, attributes: dict[str, str], counts: Counter[str]) -> Iterator[Segment]:
    data = (entry for group in unit.findall("originalData") for entry in group)
    notation = Notation({entry.get("id", ""): text_of(Notation().pieces(entry)) for entry in data})
    for part in unit:
        source, target = part.find("source"), part.find("target")
        if part.tag == "segment":
            sides = notation.pieces(source), notation.pieces(target)
            own = part.attrib | ({} if target is None else target.attrib)
            yield Segment(*sides, attributes | own, _languages(attributes, source, target), line_of(part))
        elif part.tag == "ignorable" and has_words(text_of(notation.pieces(source))):
            counts["outside_segment"] += 1


def _version_1(
    unit: Element, attributes: dict[str, str], notation: Notation, counts: Counter[str]
) -> Iterator[Segment]:
    source, segmented, target = (unit.find(tag) for tag in ("source", "seg-source", "target"))
    languages = _languages(attributes, source, target)
    attributes = attributes | ({} if target is None else target.attrib)
    source = source if segmented is None else segmented
    whole_source, whole_target = notation.pieces(source), notation.pieces(target)
    sources, targets = _marked(source, notation), _marked(target, notation)
    if not sources or targets.keys() - sources.keys() or (not targets and text_of(whole_target).strip()):
        # The sides are not divided alike, so only the whole of one translates the whole of the other.
        is_complete = all(text_of(pieces).strip() for _, pieces in targets.values())
        yield Segment(whole_source, whole_target if is_complete else [], attributes, languages, line_of(unit))
        return
    # Trados describes each segment apart from its text. A split segment's id has a space, which its mark escapes.
    states = {state.get("id", "").replace(" ", "_x0020_"): state.attrib for state in unit.iter("sdl:seg")}
    for key, (line, pieces) in sources.items():
        translation = targets[key][1] if key in targets else []
        yield Segment(pieces, translation, attributes | states.get(key, {}), languages, line)
    if _letter_count(whole_source) > sum(_letter_count(pieces) for _, pieces in sources.values()):
        counts["outside_segment"] += 1


def _marked(side: Element | None, notation: Notation) -> dict[str, tuple[int, list[Piece]]]:
    """Each segment's line and content, by its id or else its position. Formatting may cut one into several marks."""
    marked: dict[str, tuple[int, list[Piece]]] = {}
    waiting = [] if side is None else list(reversed(side))
    while waiting:
        element = waiting.pop()
        if element.tag == "mrk" and element.get("mtype") == "seg":
            _, pieces = marked.setdefault(element.get("mid", f"#{len(marked)}"), (line_of(element), []))
            pieces += notation.pieces(element)
        elif element.tag != "sub":
            waiting += reversed(element)
    return marked


def _letter_count(pieces: list[Piece]) -> int:
    return sum(map(str.isalpha, text_of(pieces)))


def _languages(
    attributes: dict[str, str], source: Element | None, target: Element | None
) -> tuple[str | None, str | None]:
    own = [None if side is None else side.get("xml:lang") for side in (source, target)]
    return (
        attributes.get("source-language") or attributes.get("srcLang") or own[0],
        attributes.get("target-language") or attributes.get("trgLang") or own[1],
    )
