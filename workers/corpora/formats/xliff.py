"""Localisation files (XLIFF 1.0 to 2.2).

translate-toolkit loads a file whole, ignores its segments, and reads deleted text as part of the translation.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

from workers.base.pair import Pair
from workers.corpora.corpus_config import Request
from workers.corpora.formats.inline import has_words, text_of
from workers.corpora.formats.placeholders import plain_pair
from workers.corpora.formats.xliff_segments import Segment, segments
from workers.corpora.formats.xml_stream import Unit
from workers.corpora.language_choice import VarietyGuard, is_reversed, missing_languages

_UNTRANSLATED_STATES = {"new", "needs-translation", "initial"}
_FINISHED_STATES = {"translated", "signed-off", "final"}
_DOUBTFUL_QUALIFIERS = ("fuzzy-match", "mt-suggestion", "tm-suggestion", "rejected-")
# Trados, memoQ and Phrase each keep the state in an attribute of their own. These are nobody's finished work.
_UNCONFIRMED = {
    "conf": {"Draft", "RejectedTranslation", "RejectedSignOff"},
    "mq:status": {"NotStarted", "PreTranslated", "MachineTranslated", "AssembledFromFragments"}
    | {"Edited", "PartiallyEdited", "Rejected"},
    "m:confirmed": {"0"},
}


def read(units: Iterable[Unit], name: str, request: Request) -> Iterator[Pair]:
    """A document may hold files in several language pairs. Those in other pairs are skipped."""
    seen: Counter[tuple[str | None, str | None]] = Counter()
    varieties = VarietyGuard(*request.tags)
    for segment in segments(units, request.counts):
        if reason := _reason_to_skip(segment):
            request.counts[reason] += 1
            continue
        languages = segment.languages
        reverse = is_reversed(languages, *request.tags)
        seen[languages] += reverse is not None
        if reverse is None:
            request.counts["other_language"] += 1
            continue
        varieties.check("source", languages[reverse], f"{name}, line {segment.line}")
        varieties.check("target", languages[not reverse], f"{name}, line {segment.line}")
        for source, target, line in plain_pair(segment.source, segment.target, segment.line, request.counts):
            yield Pair(target, source, line) if reverse else Pair(source, target, line)
    if seen and not seen.total():
        raise missing_languages(name, request.tags, sorted({tag for tags in seen for tag in tags if tag}))


def _reason_to_skip(segment: Segment) -> str | None:
    attributes = segment.attributes
    if attributes.get("translate") == "no" or attributes.get("restype") == "x-gettext-domain-header":
        return "not_translatable"
    if not text_of(segment.target).strip():
        return "untranslated"
    if attributes.get("equiv-trans") == "no":  # the translator has moved words between units
        return "not_equivalent"
    state = attributes.get("state", "")
    if attributes.get("approved") == "yes" or state in _FINISHED_STATES:
        return None
    if state in _UNTRANSLATED_STATES or _is_prefilled(segment):
        return "untranslated"
    if state.startswith("needs-") or attributes.get("state-qualifier", "").startswith(_DOUBTFUL_QUALIFIERS):
        return "fuzzy"
    return "unconfirmed" if any(attributes.get(key) in values for key, values in _UNCONFIRMED.items()) else None


def _is_prefilled(segment: Segment) -> bool:
    """Trados may copy the source, or only its signs, into a segment that has no state yet."""
    attributes = segment.attributes
    has_no_state = "xmlns:sdl" in attributes and "conf" not in attributes
    return has_no_state and (attributes.get("origin") == "source" or not has_words(text_of(segment.target)))
