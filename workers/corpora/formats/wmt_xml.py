"""WMT's test sets from 2021: each document holds its source and its translations."""

import shlex
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from workers.base.errors import BadInput, OptionNeeded
from workers.base.pair import Pair, excerpt, listed
from workers.corpora.corpus_config import Request, option
from workers.corpora.formats.wmt_sgml import choose_reference
from workers.corpora.formats.xml_stream import Unit, line_of
from workers.corpora.language_choice import is_reversed, missing_languages


class _Translator(NamedTuple):
    is_system: bool
    name: str


def read(units: Iterable[Unit], name: str, request: Request) -> Iterator[Pair]:
    """Reads a reference; or a system's output, but only one that is asked for by name.

    Only the whole file shows which translators there are. Test sets are small enough to hold.
    """
    translations: dict[_Translator, list[Pair]] = {}
    seen_tags: set[str] = set()
    segments = 0
    for document, _ in units:
        if (original := document.find("src")) is None:
            continue
        sources = _segments(original, name)
        segments += len(sources)
        for version in (child for child in document if child.tag in ("ref", "hyp")):
            languages = (original.get("lang"), version.get("lang") or version.get("language"))
            seen_tags.update(filter(None, languages))
            if (reverse := is_reversed(languages, *request.tags)) is None:
                continue
            translator = _Translator(version.tag == "hyp", version.get("translator") or version.get("system", ""))
            pairs = translations.setdefault(translator, [])
            translated = _segments(version, name)
            if stray := next((key for key in translated if key not in sources), None):
                raise BadInput(
                    f"{name}, line {line_of(translated[stray])}: the source has no segment '{excerpt(stray)}'. "
                    "Mend the ids."
                )
            for key in filter(translated.__contains__, sources):
                texts = ["".join(side[key].itertext()) for side in (sources, translated)]
                pairs.append(Pair(texts[reverse], texts[not reverse], line_of(sources[key])))
    if not translations and seen_tags:
        raise missing_languages(name, request.tags, sorted(seen_tags))
    references = [translator for translator in translations if not translator.is_system]
    if translations and not references and request.options.reference is None:
        systems = sorted(translator.name for translator in translations)
        raise OptionNeeded(
            f"{name} has no reference translation for {request.source}-{request.target}, only the output of "
            f"{listed(systems)}.",
            "Use the file that has the references, or take a system's output on purpose with "
            f"{option('reference', shlex.quote(excerpt(systems[0])))}.",
        )
    candidates = references if request.options.reference is None else list(translations)
    by_name = {translator.name: translations[translator] for translator in sorted(candidates, reverse=True)}
    chosen = by_name[choose_reference(sorted(by_name), name, request)] if by_name else []
    if segments > len(chosen):
        request.counts["untranslated"] += segments - len(chosen)
    yield from chosen


def _segments(version: Element, name: str) -> dict[str, Element]:
    segments: dict[str, Element] = {}
    for position, segment in enumerate(version.iter("seg"), 1):
        key = segment.get("id", str(position))
        if segments.setdefault(key, segment) is not segment:
            raise BadInput(f"{name}, line {line_of(segment)}: a second segment '{excerpt(key)}'. Ids must be unique.")
    return segments
