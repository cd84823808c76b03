"""Localisation files (XLIFF 1.0 to 2.2)."""

from collections import Counter
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from workers.corpora.formats.request import Request
from workers.corpora.formats.xml_stream import Unit, inline_text, line_of
from workers.corpora.languages import VarietyGuard, is_reversed, missing_languages
from workers.corpora.pair import Pair

_TEXT_TAGS = {"g", "mrk", "pc"}
_UNTRANSLATED_STATES = {"new", "needs-translation", "initial"}
_FINISHED_STATES = {"translated", "signed-off", "final"}


def read(units: Iterable[Unit], name: str, request: Request) -> Iterator[Pair]:
    """A document may hold files in several language pairs. Those in other pairs are skipped."""
    seen: Counter[tuple[str | None, str | None]] = Counter()
    varieties = VarietyGuard(*request.tags)
    for unit, inherited in units:
        for segment in [unit] if unit.tag == "trans-unit" else unit.findall("segment"):
            source, target = segment.find("source"), segment.find("target")
            texts = ["" if side is None else inline_text(side, _TEXT_TAGS) for side in (source, target)]
            if reason := _reason_to_skip(inherited | unit.attrib | segment.attrib, target, texts[1]):
                request.skipped[reason] += 1
                continue
            languages = (
                _language(source, inherited.get("source-language") or inherited.get("srcLang")),
                _language(target, inherited.get("target-language") or inherited.get("trgLang")),
            )
            reverse = is_reversed(languages, *request.tags)
            seen[languages] += reverse is not None
            if reverse is None:
                request.skipped["other_language"] += 1
                continue
            varieties.check("source", languages[reverse], f"{name}, line {line_of(segment)}")
            varieties.check("target", languages[not reverse], f"{name}, line {line_of(segment)}")
            yield Pair(texts[reverse], texts[not reverse], line_of(segment))
    if seen and not seen.total():
        raise missing_languages(name, request.tags, sorted({tag for tags in seen for tag in tags if tag}))


def _language(side: Element | None, declared: str | None) -> str | None:
    return declared or (None if side is None else side.get("xml:lang"))


def _reason_to_skip(attributes: dict[str, str], target: Element | None, translation: str) -> str | None:
    if attributes.get("translate") == "no" or attributes.get("restype") == "x-gettext-domain-header":
        return "not_translatable"
    if target is None or not translation.strip():
        return "untranslated"
    # Version 1 keeps the state on the target, and version 2 on the segment.
    state = target.get("state") or attributes.get("state", "")
    if attributes.get("approved") == "yes" or state in _FINISHED_STATES:
        return None
    if state in _UNTRANSLATED_STATES:
        return "untranslated"
    return "fuzzy" if state.startswith("needs-") or target.get("state-qualifier") == "fuzzy-match" else None
