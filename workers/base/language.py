"""What a language tag stands for, however it is spelled. The facts are CLDR's, as Babel ships them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from babel import Locale, localedata
from babel.core import get_global

# Scripts with no spaces between words, by ISO 15924 code. Babel lacks this part of CLDR.
CHINESE_SCRIPTS = ("Hani", "Hans", "Hant", "Hanb")
UNSPACED_ALPHABETS = ("Thai", "Laoo", "Khmr", "Mymr", "Tibt", "Lana", "Tale", "Talu", "Tavt", "Bali", "Java")
UNSPACED_SYLLABARIES = ("Hira", "Kana", "Bopo", "Yiii")
_UNSPACED_SCRIPTS = {*CHINESE_SCRIPTS, *UNSPACED_ALPHABETS, *UNSPACED_SYLLABARIES, "Jpan", "Hrkt"}

# ISO 639 has given these away (`src` is a Sardinian), but whoever types one means a side of a corpus, or "unknown".
_NO_LANGUAGE = {"src", "tgt", "trg", "und"}
_GETTEXT_SCRIPTS = {"latin": "latn", "cyrillic": "cyrl"}
_REGION = re.compile("[a-z]{2}|[0-9]{3}")


@dataclass(frozen=True)
class Language:
    """Tags that say the same are equal: `de`, `DEU`, `ger` and `deu_Latn`. `de-AT` is another, which fits them."""

    code: str  # the shortest, in lower case: `zh` for `zho` and `cmn`. A name that is no language's stands for itself
    script: str | None  # as given, or else the likely one
    region: str | None  # only as given
    variants: tuple[str, ...]
    # What the tag itself says beyond the code.
    details: frozenset[str] = field(compare=False, repr=False)

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(tag: str) -> "Language":
        """Takes BCP 47, ISO 639, POSIX and FLORES spellings, and any other string as an unknown language."""
        code, *subtags = re.split("[-_@]", re.sub(r"\.[^@]*", "", tag.strip().lower()))
        if code not in _NO_LANGUAGE:
            # An alias may say more than a code: `sh` is `sr_Latn`.
            alias: str = get_global("language_aliases").get(code, code)
            code, *subtags = alias.lower().split("_") + subtags
        script, region, variants = _sorted_out(subtags)
        details = frozenset(filter(None, (script, region, *variants)))
        return Language(code, script or _likely_script(code, region), region, variants, details)

    @property
    def is_spaced(self) -> bool:
        """Whether its script puts spaces between words. An unknown one is taken to."""
        return self.script not in _UNSPACED_SCRIPTS

    @cached_property
    def locale(self) -> Locale | None:
        """The nearest for which Babel has data."""
        if self.code in _NO_LANGUAGE or not re.fullmatch("[a-z]{2,3}", self.code):
            return None
        for script, region in ((self.script, self.region), (self.script, None), (None, self.region), (None, None)):
            if localedata.exists("_".join(filter(None, (self.code, script, region)))):
                return Locale(self.code, region, script)
        return None

    @property
    def name(self) -> str | None:
        """In English, without script or region."""
        return None if self.code in _NO_LANGUAGE else Locale("en").languages.get(self.code)

    @property
    def tag(self) -> str:
        """In BCP 47, with a script only if one was given that the code and region do not imply."""
        script = self.script if self.script != _likely_script(self.code, self.region) or self.code == "zh" else None
        return "-".join(filter(None, (self.code, script if script in self.details else None, self.region)))

    def best_fits(self, others: Sequence["Language | None"]) -> list[int]:
        """Positions. `en` fits `en-US` and the reverse, `zh-TW` fits `zh-Hant`. `en-GB` does not fit `en-US`."""
        distances = [None if other is None else self._distance(other) for other in others]
        least = min((distance for distance in distances if distance is not None), default=-1)
        return [index for index, distance in enumerate(distances) if distance == least]

    def _distance(self, other: "Language") -> int | None:
        if self.code != other.code:
            return None
        same_script = self.script == other.script
        same_variety = self.variants == other.variants and None in (self.region, other.region)
        nearest_first = (
            other.details == self.details,
            other.details > self.details,
            other.details < self.details and same_script,
            same_variety and same_script,
            other.details < self.details,
        )
        return nearest_first.index(True) if any(nearest_first) else None


def _sorted_out(subtags: list[str]) -> tuple[str | None, str | None, tuple[str, ...]]:
    """The script, the region and the rest."""
    script = region = None
    variants: list[str] = []
    for position, subtag in enumerate(_GETTEXT_SCRIPTS.get(subtag, subtag) for subtag in subtags):
        if len(subtag) == 1:  # extensions and private use follow, which only look like scripts and regions
            variants += subtags[position:]
            break
        if len(subtag) == 4 and subtag.title() in Locale("en").scripts:
            script = subtag.title()
        elif _REGION.fullmatch(subtag):
            region = subtag.upper()
        elif subtag:
            variants.append(subtag)
    # mBART's codes use XX for "any region".
    return script, None if region == "XX" else region, tuple(variants)


def _likely_script(code: str, region: str | None) -> str | None:
    likely = get_global("likely_subtags")
    full = code not in _NO_LANGUAGE and (likely.get(f"{code}_{region}") or likely.get(code))
    return full.split("_")[1] if full else None
