"""How a language writes numbers, in digits and in words. The facts are CLDR's, from Babel and unicode-rbnf."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import time
from decimal import Decimal
from functools import cache, cached_property, lru_cache
from itertools import groupby
from operator import itemgetter
from os.path import commonprefix

import regex
from babel import dates, numbers, units
from unicode_rbnf import RbnfEngine
from unicode_rbnf.engine import RbnfError

from workers.base.language import Language
from workers.text.small_words import lexicon_of
from workers.text.words import LETTER

MAX_SPELLED_DIGITS = 12
# So much of a number word is looked for first, which rules out most places.
OPENING_LETTERS = 3
# Codes with their signs. Only the first few are known after an amount too, where CAD may be another word.
CURRENCIES_AFTER = {"USD": "$", "EUR": "€", "GBP": "£", "CHF": "", "JPY": "¥"}
CURRENCIES_BEFORE = CURRENCIES_AFTER | {"CAD": "", "AUD": "", "CNY": "", "INR": "₹"}
_CURRENCIES = {sign: code for code, sign in (CURRENCIES_BEFORE | {"RUB": "₽", "KRW": "₩"}).items() if sign}
SYMBOLS = {code: symbol for symbol, code in _CURRENCIES.items()} | {"US$": "$"}
_UNITS = {"%": "concentr-percent", "‰": "concentr-permille", "°": "angle-degree"}
_JOINTS = re.compile(r"[\s\-]")
_WORDS = re.compile(r"[^\W\d]+")


@dataclass(frozen=True)
class NumberWord:
    start: int
    end: int
    squashed: str  # in lower case, without spaces and hyphens
    value: int | None  # unless it is a word such as "million" by itself, or a large ordinal
    is_cardinal: bool
    is_whole: bool  # and not the start of a longer word, as in "dreimal" or "tennis"


@cache
def numerals_of(language: Language) -> "Numerals":
    return Numerals(language)


class Numerals:
    """What takes time to work out is left until a text needs it."""

    def __init__(self, language: Language) -> None:
        self.language, self.lexicon, self._locale = language, lexicon_of(language), language.locale
        self.decimal_mark = numbers.get_decimal_symbol(self._locale) if self._locale else None
        self.spellings = lru_cache(4096)(self._spellings)
        self._spelled = lru_cache(8192)(self._spelled_by)

    @property
    def vouches_for_words(self) -> bool:
        """Whether we know enough of the language to say that a number word is missing or made up."""
        return bool(self.lexicon.count_words)

    def has_cardinal(self, text: str) -> bool:
        """A quick test for a number word from two up."""
        text = text.lower()
        return not self._cardinals.isdisjoint(_WORDS.findall(text)) or any(word in text for word in self._multipliers)

    def number_words(self, text: str) -> Iterator[NumberWord]:
        for match in self._number_word.finditer(text) if self._rules else ():
            squashed = _squashed(match[0])
            value, is_cardinal = self._small.get(squashed), squashed in self._cardinals
            if value in (None, 100) and (large := self._large_value(squashed)):
                value, is_cardinal = large, True
            is_whole = not text[match.end() : match.end() + 1].isalpha() or not self.language.is_spaced
            yield NumberWord(match.start(), match.end(), squashed, value, is_cardinal, is_whole)

    def spells(self, value: str, text: str) -> bool:
        """Whether the text may have the value in words, alone or as in "dreijährig"."""
        if len(value) > 2:
            return any(map(_squashed(text).__contains__, self.spellings(value)))
        words = self.number_words(text)
        return any(str(word.value) == value and (word.is_whole or self.language.code != "en") for word in words)

    def _large_value(self, squashed: str) -> int | None:
        """Worked out from its parts, and believed only if that value is spelled this way."""
        total = group = 0
        for part in self._part.findall(squashed) if squashed not in self._multipliers else ():
            if (scale := self._multipliers.get(part)) is None:
                group += self._parts[part]
            elif scale == 100:
                group = (group or 1) * scale
            else:
                total, group = total + (group or 1) * scale, 0
        spellings = self.spellings(str(total + group))
        is_right = squashed in spellings or regex.sub(r"(?<=d|on)and", "", squashed) in spellings
        return total + group if total + group >= 100 and is_right else None

    def _spellings(self, value: str) -> frozenset[str]:
        """Squashed, in every gender and case, ordinals included."""
        if not value.isdigit() or len(value) > MAX_SPELLED_DIGITS:
            return frozenset()
        forms = set(map(_squashed, self._forms(int(value), "spellout")))
        if value.startswith("1") and len(value) % 3 != 2 and value != "1":  # "a hundred", "tausend"
            forms |= {form.removeprefix(one) for form in forms for one in self.spellings("1")}
        return frozenset(forms)

    @cached_property
    def scales(self) -> dict[str, int]:
        """Words such as million, Mio and 万, in lower case."""
        lengths = self._locale.compact_decimal_formats.values() if self._locale else ()
        patterns = [entry for length in lengths for plural in length.values() for entry in plural.items()]
        words = {p.suffix[0].strip("\xa0 .'").lower(): int(n) for n, p in patterns if p.pattern.count("0") == 1}
        return {word: scale for word, scale in words.items() if len(word) > 2 or (word and not word.isascii())}

    @cached_property
    def months(self) -> dict[str, int]:
        styles = self._locale.months.values() if self._locale else ()
        named = [entry for style in styles for width in ("wide", "abbreviated") for entry in style[width].items()]
        return {name.rstrip(".").lower(): month for month, name in named if name[0].isalpha()}

    @cached_property
    def late_day_periods(self) -> set[str]:
        """What says that an hour is after noon, in lower case and without spaces."""
        styles = self._locale.day_periods.values() if self._locale else ()
        named = [entry for style in styles for entry in style["wide"].items()]
        late = {name for period, name in named if period.startswith(("pm", "afternoon", "evening", "night"))}
        return {"pm", "p.m", *("".join(name.lower().split()) for name in late)}

    @cached_property
    def minus_words(self) -> set[str]:
        return {word for form in self._forms(-1, "spellout-numbering") for word in _WORDS.findall(form.lower())[:1]}

    def names_of(self, symbol: str) -> list[str]:
        """Word stems that may stand for a sign such as $ or %."""
        if self._locale and symbol in _CURRENCIES:
            names = [_CURRENCIES[symbol], *_WORDS.findall(self._locale.currencies.get(_CURRENCIES[symbol], ""))]
            names = [name for name in names if len(name) > 3 or name.isupper() or not name.isascii()]
        elif self._locale and symbol in _UNITS:
            names = [units.get_unit_name(_UNITS[symbol], locale=self._locale) or symbol]
        else:
            names = []
        return [symbol, *(_squashed(name)[:5] for name in names if name != "US")]

    def in_digits(self, whole: str, fraction: str, grouped: bool) -> str:
        group = numbers.get_group_symbol(self._locale) if self._locale else "\u202f"
        digits = group.join(regex.findall(r"(?r)\d{1,3}", whole)[::-1]) if grouped else whole
        return f"{digits}{self.decimal_mark or '.'}{fraction}" if fraction else digits

    def scaled(self, value: Decimal) -> str:
        """As "3,5 Millionen" or "350万"."""
        if not self._locale:
            return f"{value:f}"
        return numbers.format_compact_decimal(value, format_type="long", locale=self._locale, fraction_digits=12)

    def ordinal(self, digits: str) -> str:
        is_plain = digits.isdecimal() and len(digits) <= MAX_SPELLED_DIGITS
        return min(self._forms(int(digits), "digits-ordinal") if is_plain else [], key=len, default=digits)

    def clock(self, hour: int, minute: int) -> str:
        return dates.format_time(time(hour, minute), "short", locale=self._locale or "en_GB")

    @cached_property
    def _rules(self) -> RbnfEngine | None:
        language, known = self.language, RbnfEngine.get_supported_languages()
        names = [f"{language.code}_{language.region}", f"{language.code}_{language.script}", language.code]
        return next((RbnfEngine.for_language(name) for name in names if name in known), None)

    def _spelled_by(self, value: int, ruleset: str) -> str | None:
        with suppress(RbnfError):
            return self._rules.format_number(value, ruleset_names=[ruleset]).text if self._rules else None
        return None

    def _forms(self, value: int, *kinds: str) -> list[str]:
        rulesets = self._rules.rulesets.items() if self._rules else ()
        names = [name for name, ruleset in rulesets if name.startswith(kinds) and not ruleset.is_private]
        forms = [form for name in names if (form := self._spelled(value, name)) is not None]
        if 24 <= value < 100 and not value % 12 and kinds[0].startswith("spellout"):
            counts = self._forms(value // 12, "spellout-cardinal")
            forms += [f"{count} {dozens}" for count in counts for dozens in self.lexicon.dozens]
        return forms

    @cached_property
    def _multipliers(self) -> dict[str, int]:
        bare = {min(sorted(self.spellings(str(value))), key=len, default=""): value for value in (100, 1000)}
        return {word: scale for word, scale in (self.scales | bare).items() if word}

    @cached_property
    def _parts(self) -> dict[str, int]:
        values = [*range(100), *range(100, 1000, 100)]
        forms = ((self._forms(value, "spellout-cardinal", "spellout-numbering"), value) for value in values)
        return {_squashed(form): value for some, value in forms for form in some}

    @cached_property
    def _part(self) -> "regex.Pattern[str]":
        # The s of "deux cents" would be taken from "deux cent sept".
        plurals = tuple(f"{word}s" for word in self._multipliers)
        parts = [part for part in self._parts if not part.endswith(plurals)]
        return regex.compile(r"\L<parts>", parts=[*parts, *self._multipliers, "\0"])

    @cached_property
    def _small(self) -> dict[str, int]:
        return {form: value for value in range(100, -1, -1) for form in self.spellings(str(value))}

    @cached_property
    def _cardinals(self) -> frozenset[str]:
        forms = (self._forms(value, "spellout-cardinal", "spellout-numbering") for value in range(2, 100))
        return frozenset(_squashed(form) for some in forms for form in some) - self.lexicon.number_homonyms

    @cached_property
    def _number_word(self) -> "regex.Pattern[str]":
        """A number below a hundred, or several held together by hundreds, thousands and so on."""
        spelled = {form.lower() for value in range(100) for form in self._forms(value, "spellout")}
        small = spelled | {_JOINTS.sub(joint, form) for form in spelled for joint in " -"}
        rounds = [self.spellings(str(value)) for value in (*range(100, 1000, 100), 1000)]
        large = {*self.scales, *(form for forms in rounds for form in forms)}
        start = rf"(?<!{LETTER})" if self.language.is_spaced else ""
        part = r"(?:(?:and|und|y|e)\s?(?=(?&small)))?(?:(?&large)|(?&small))"
        # Not the "ein" of "fünf Millionen Einwohner".
        joined = rf"(?&large)(?:(?:[\s\-]?{part}){{1,12}}(?!{LETTER})|(?:{part}){{0,12}})"
        words = f"(?(DEFINE)(?P<small>{_any_of(small)})(?P<large>{_any_of(large)}))"
        opening = _any_of({word[:OPENING_LETTERS] for word in small | large})
        return regex.compile(rf"(?ipV1-f){start}(?={opening})(?:(?:(?&small)[\s\-]?)?{joined}|(?&small)){words}")


def _any_of(words: Collection[str]) -> str:
    """A pattern in which words share their beginnings. It compiles and fails far sooner than a list of them."""
    branches = []
    for _, alike in groupby(sorted(filter(None, words)), itemgetter(0)):
        stem = commonprefix(group := list(alike))  # noqa: RUF071 (by character is what is wanted)
        rests = [word[len(stem) :] for word in group]
        branches.append(regex.escape(stem) + (_any_of(rests) if any(rests) else ""))
    return f"(?:{'|'.join(branches) or '(?!)'}){'?' * ('' in words)}"


def _squashed(text: str) -> str:
    return _JOINTS.sub("", text.lower())
