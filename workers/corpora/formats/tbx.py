"""Termbases (TBX 2 and 3), which are read only as glossaries."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from workers.base.errors import BadInput
from workers.base.language import Language
from workers.base.pair import Pair, listed
from workers.corpora.formats.xml_stream import line_of, units
from workers.textfiles.streams import open_input

_CONCEPTS = {root: {"termEntry", "conceptEntry"} for root in ("martif", "tbx")}
_STATUSES = ("administrativeStatus", "normativeAuthorization", "usageStatus")
_NOT_TO_USE = ("deprecated", "superseded", "forbidden", "notrecommended", "obsolete")


def read_terms(path: Path, source: str, target: str) -> Iterator[Pair]:
    """Each of a concept's terms in the source language, with its best in the target language."""
    tags, has_pairs = set[str](), False
    with open_input(path) as file:
        for _, (concept, _) in units(file, None, _CONCEPTS, "TBX"):
            sections = [section for section in concept if section.tag in ("langSet", "langSec")]
            tags.update(section.get("xml:lang", "") for section in sections)
            flags = concept.get("weblate-flags", "")
            terms = _terms(sections, source)
            usable = [each for each in _terms(sections, target) if not each[1].startswith(_NOT_TO_USE)]
            # Weblate marks so a term that stays as it is, and a translation that must not be used.
            if ("read-only" in flags or usable) and "forbidden" not in flags:
                best = min(usable, key=lambda each: not each[1].startswith("preferred"), default=("", ""))[0]
                has_pairs = has_pairs or bool(terms)
                yield from (Pair(term, term if "read-only" in flags else best, line_of(concept)) for term, _ in terms)
    if not has_pairs:
        names = listed(sorted(tags)) or "no language"
        raise BadInput(f"{path} has no term in both '{source}' and '{target}'; it names {names}.")


def _terms(sections: list[Element], language: str) -> list[tuple[str, str]]:
    """Each with its status."""
    found = []
    for index in Language.of(language).best_fits([Language.of(section.get("xml:lang", "")) for section in sections]):
        for group in sections[index]:
            term = group.find(".//term")
            notes = (note.text or "" for note in group.iter() if _is_a_status(note))
            if term is not None and (text := " ".join("".join(term.itertext()).split())):
                found.append((text, "".join(next(notes, "").lower().split())))
    return found


def _is_a_status(note: Element) -> bool:
    """TBX 3 may also spell it as an element of its own."""
    return note.get("type") in _STATUSES or note.tag.rpartition(":")[2] in _STATUSES
