"""Finding the wanted languages among a file's tags and column names."""

import re
import unicodedata
from functools import cache, lru_cache

from babel import Locale

from workers.base.errors import BadInput, OptionNeeded
from workers.base.language import Language
from workers.base.pair import listed
from workers.corpora.corpus_config import option

_FILLER_WORDS = {"text", "sentence", "sentences", "segment", "source", "src", "target", "tgt", "trg", "translation"}


@lru_cache(maxsize=4096)
def fits(wanted: str, tag: str) -> bool:
    return bool(Language.of(wanted).best_fits([Language.of(tag)]))


def is_reversed(found: tuple[str | None, str | None], source: str, target: str) -> bool | None:
    """Whether text tagged `found` runs from `target` to `source`; None if it is in other languages."""
    for reverse, wanted in ((False, (source, target)), (True, (target, source))):
        if all(not tag or fits(language, tag) for language, tag in zip(wanted, found, strict=True)):
            return reverse
    return None


def missing_languages(name: str, wanted: tuple[str, str], found: list[str]) -> BadInput:
    return OptionNeeded(
        f"{name} has no pairs of '{wanted[0]}' and '{wanted[1]}'; it names {listed(found) or 'no language'}.",
        f"Check {option('source')} and {option('target')}, or name the tags with {option('columns', 'SOURCE,TARGET')}.",
    )


def ambiguous_variety(where: str, side: str, wanted: str, names: list[str]) -> BadInput:
    return OptionNeeded(
        f"{where}: '{wanted}' could be any of {listed(names)}.",
        f"Name one with {option(side)}, or name both sides with {option('columns', 'SOURCE,TARGET')}.",
    )


class VarietyGuard:
    """Refuses a file in which one side is now `pt-PT` and now `pt-BR`, unless the user has chosen."""

    def __init__(self, source: str, target: str) -> None:
        self._wanted = {"source": source, "target": target}
        self._first: dict[str, str] = {}

    def check(self, side: str, tag: str | None, where: str) -> None:
        if tag and Language.of(tag).details - Language.of(self._wanted[side]).details:
            first = self._first.setdefault(side, tag)
            if Language.of(first) != Language.of(tag):
                raise ambiguous_variety(where, side, self._wanted[side], [first, tag])


def words_of(label: str) -> list[str]:
    return re.findall(r"[^\s_\-.,:/()\[\]\ufeff]+", unicodedata.normalize("NFC", label).casefold())


@lru_cache(maxsize=4096)
def language_of_label(label: str, source: str, target: str) -> str | None:
    """The tag for a column name such as `de`, `en-US`, `text_de`, `German` or `Deutsch`."""
    if len(label) > 40 or label.rstrip().endswith("."):
        return None
    words = [word for word in words_of(label) if word not in _FILLER_WORDS]
    if not words:
        return None
    own = (Language.of(source), Language.of(target))
    names = _language_names((own[0].code, own[1].code))
    if " ".join(words) in names:
        return names[" ".join(words)]
    code, rest = names.get(words[0], words[0]), " ".join(words[1:])
    tag = "-".join([code, *_region_names().get(rest, rest).split()])
    language = Language.of(tag)
    is_language = language.name or language.code in (own[0].code, own[1].code)
    is_region = language.region is None or language.region in Locale("en").territories
    return tag if is_language and is_region and not language.variants else None


@cache
def _language_names(spoken: tuple[str, ...]) -> dict[str, str]:
    """Every language's name, in English and in the corpus's own languages."""
    return {
        " ".join(words_of(name)): code
        for locale in filter(None, (Language.of(code).locale for code in (*spoken, "en")))
        for code, name in locale.languages.items()
    }


@cache
def _region_names() -> dict[str, str]:
    return {" ".join(words_of(name)): code for code, name in Locale("en").territories.items()} | {"uk": "GB"}
