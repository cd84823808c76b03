"""Telling which language a tag or a column name stands for."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache

from babel import Locale, localedata
from babel.core import get_global

from workers.corpora.config import option
from workers.corpora.pair import listed
from workers.errors import BadInput

Tag = tuple[str, ...]

_FILLER_WORDS = {"text", "sentence", "sentences", "segment", "source", "src", "target", "tgt", "trg", "translation"}


@lru_cache(maxsize=4096)
def parse_tag(tag: str) -> Tag:
    """`EN_us` -> `('en', 'us')`, and `deu` -> `('de',)`."""
    language, *rest = re.split(r"[-_@]", tag.strip().lower())
    return (get_global("language_aliases").get(language, language).split("_")[0], *rest)


def matching(wanted: str, tags: Sequence[Tag | None]) -> list[int]:
    """The positions of the tags that fit best. `en` fits `en-US` and the reverse, but `en-GB` does not."""
    goal = parse_tag(wanted)
    same_language = [(index, set(tag[1:])) for index, tag in enumerate(tags) if tag and tag[0] == goal[0]]
    details = set(goal[1:])
    return (
        [index for index, found in same_language if found == details]
        or [index for index, found in same_language if found > details]
        or [index for index, found in same_language if found < details]
    )


def fits(wanted: str, tag: str) -> bool:
    return bool(matching(wanted, [parse_tag(tag)]))


def is_reversed(found: tuple[str | None, str | None], source: str, target: str) -> bool | None:
    """Whether text tagged `found` runs from `target` to `source`; None if it is in other languages."""
    for reverse, wanted in ((False, (source, target)), (True, (target, source))):
        if all(not tag or fits(language, tag) for language, tag in zip(wanted, found, strict=True)):
            return reverse
    return None


def missing_languages(name: str, wanted: tuple[str, str], found: list[str]) -> BadInput:
    return BadInput(
        f"{name} has no pairs of '{wanted[0]}' and '{wanted[1]}'; it names {listed(found) or 'no language'}. "
        f"Check {option('source')} and {option('target')}, or name the tags with {option('columns', 'SOURCE,TARGET')}."
    )


def ambiguous_variety(where: str, side: str, wanted: str, names: list[str]) -> BadInput:
    return BadInput(
        f"{where}: '{wanted}' could be any of {listed(names)}. "
        f"Name one with {option(side)}, or name both sides with {option('columns', 'SOURCE,TARGET')}."
    )


class VarietyGuard:
    """Refuses a file in which one side is now `pt-PT` and now `pt-BR`, unless the user has chosen."""

    def __init__(self, source: str, target: str) -> None:
        self._wanted = {"source": source, "target": target}
        self._first: dict[str, str] = {}

    def check(self, side: str, tag: str | None, where: str) -> None:
        if tag and len(parse_tag(tag)) > len(parse_tag(self._wanted[side])):
            first = self._first.setdefault(side, tag)
            if parse_tag(first) != parse_tag(tag):
                raise ambiguous_variety(where, side, self._wanted[side], [first, tag])


def words_of(label: str) -> list[str]:
    return re.findall(r"[^\s_\-.,:/()\[\]\ufeff]+", unicodedata.normalize("NFC", label).casefold())


@lru_cache(maxsize=4096)
def language_of_label(label: str, source: str, target: str) -> Tag | None:
    """The language in a column name such as `de`, `en-US`, `text_de`, `German` or `Deutsch`."""
    if len(label) > 40 or label.rstrip().endswith("."):
        return None
    words = [word for word in words_of(label) if word not in _FILLER_WORDS]
    if not words:
        return None
    own = (parse_tag(source)[0], parse_tag(target)[0])
    names = _language_names(own)
    if " ".join(words) in names:
        return parse_tag(names[" ".join(words)])
    tag = parse_tag("-".join([names.get(words[0], words[0]), *words[1:]]))
    is_language = tag[0] in own or tag[0] in Locale("en").languages
    region = " ".join(words[1:])
    if is_language and region in _region_names():
        return (tag[0], _region_names()[region])
    return tag if is_language and all(part in _subtags() for part in tag[1:]) else None


@cache
def _language_names(spoken: tuple[str, ...]) -> dict[str, str]:
    """Every language's name, in English and in the corpus's own languages."""
    return {
        " ".join(words_of(name)): code
        for locale in (*spoken, "en")
        if locale.isalpha() and localedata.exists(locale)
        for code, name in Locale(locale).languages.items()
    }


@cache
def _region_names() -> dict[str, str]:
    return {" ".join(words_of(name)): code.lower() for code, name in Locale("en").territories.items()} | {"uk": "gb"}


@cache
def _subtags() -> set[str]:
    # mBART's language codes use XX for "any region".
    return {code.lower() for code in (*Locale("en").territories, *Locale("en").scripts, "XX")}
