"""Translation memories (TMX 1.1 to 1.4)."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from workers.base.language import Language
from workers.base.pair import Pair
from workers.corpora.corpus_config import Request
from workers.corpora.formats.inline import OMEGAT_CODES, Notation
from workers.corpora.formats.placeholders import plain_pair
from workers.corpora.formats.xml_stream import Unit, line_of
from workers.corpora.language_choice import VarietyGuard, missing_languages


def read(units: Iterable[Unit], name: str, request: Request) -> Iterator[Pair]:
    seen_tags: set[str] = set()
    has_pairs = False
    varieties = VarietyGuard(*request.tags)
    notation = Notation()
    for unit, _ in units:
        if unit.tag == "header":
            is_omegat = any(unit.get(key, "").startswith("OmegaT") for key in ("creationtool", "o-tmf"))
            notation = Notation(in_text=OMEGAT_CODES if is_omegat else None)
            continue
        variants = [(tuv.get("xml:lang") or tuv.get("lang", ""), tuv.find("seg")) for tuv in unit.findall("tuv")]
        segments = [(tag, segment) for tag, segment in variants if segment is not None]
        if not has_pairs and len(seen_tags) < 100:
            seen_tags.update(tag for tag, _ in segments)
        sources, targets = (_in_language(segments, language) for language in request.tags)
        if not sources or not targets or sources == targets:
            request.counts["untranslated"] += 1
            continue
        has_pairs = True
        for side, fitting in (("source", sources), ("target", targets)):
            for tag, _ in fitting:
                varieties.check(side, tag, f"{name}, line {line_of(unit)}")
        if alternatives := len(sources) + len(targets) - 2:
            request.counts["alternative"] += alternatives
        source, target = notation.pieces(sources[0][1]), notation.pieces(targets[0][1])
        yield from plain_pair(source, target, line_of(unit), request.counts)
    if seen_tags and not has_pairs:
        raise missing_languages(name, request.tags, sorted(seen_tags))


def _in_language(segments: list[tuple[str, Element]], language: str) -> list[tuple[str, Element]]:
    return [segments[index] for index in Language.of(language).best_fits([Language.of(tag) for tag, _ in segments])]
