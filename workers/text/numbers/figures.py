"""Reads the numbers that a text has in digits, each with the values that it may stand for."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

import regex

from workers.text.numbers.numerals import CURRENCIES_AFTER, CURRENCIES_BEFORE, MAX_SPELLED_DIGITS, Numerals

_SPACE = "[ \xa0\u202f\u2009]"
_HALF_DAY = rf"{_SPACE}?(?P<half>[apAP])(?:\.{_SPACE}?[mM]\b(?:\.(?!$))?|[mM]\b)"
_AFTER_HOUR = rf":|{_SPACE}?(?:h|Uhr|heures?){_SPACE}?|\.(?=\d\d{_SPACE}?[ap]\.?m\b)"
_TIME = rf"(?P<hour>[01]?\d|2[0-4])(?:{_AFTER_HOUR})(?P<minute>[0-5]\d)"
_CLOCK = rf"(?:{_TIME}(?![\d:])(?:{_HALF_DAY})?|(?P<hour>1[0-2]|0?[1-9]){_HALF_DAY})"
_FRACTION = r"(?<![^\s\p{Sc}(=+\-−])\.\d++(?![.,]\d)"
_AMOUNT = rf"\d{{1,3}}(?:{_SPACE}\d{{3}}(?!\d))+(?:[.,]\d++)?|\d++(?:[.,'’٫٬]\d++)*+|{_FRACTION}"
_NUMBER = regex.compile(rf"{_CLOCK}|(?P<amount>{_AMOUNT})")
_DIGITS = re.compile(r"\d+")
_GROUPED = re.compile(r"([1-9]\d{0,2}(?:(\D)(?:\d\d\2)*\d{3}(?:\2\d{3})*)?|\d+)(?:(?!\2)([.,٫])(\d+))?")
_DECADE = re.compile(r"(?:19|20)[1-9]0(?:['’]?s|er)\b")
_ORDINAL_SUFFIX = re.compile(r"(?:st|nd|rd|th)\b")

# Letters and digits that belong together: B52, 3D, AB-1234, v1.2, m², 2.5GB, 1e-5.
_CODE = regex.compile(
    r"(?V1)(?<![\p{Cased}\d])\d++(?:[.,]\d++)?[eE^][\-+−]?\d++\b"
    r"|(?<![\p{Cased}\d])(?:\d++[.,](?=\d++\p{Lu}))?(?=\p{Lu}{1,6}-\d|[\p{Cased}\d]{0,64}?(?:\p{Cased}\d|\d\p{Lu}|\p{No}))"
    r"[\p{Cased}\d\p{No}]++(?:[\-./:](?=\p{Lu}{0,6}\d|(?<=\d-)\p{Lu}{1,6}\b)[\p{Cased}\d]++)*+"
)
_UNIT_NAMES = (
    "mg g kg t oz lb lbs mm cm dm m km ft yd mi nm µm ml mL cl dl l L ha ms s min h Hz kHz MHz GHz W kW MW GW Wh kWh "
    "MWh V kV mA mAh dB px pt dpi kB KB MB GB TB KiB MiB GiB Mbps Gbps kcal kJ mph km/h m/s rpm psi"
)
_UNITS = [*_UNIT_NAMES.split(), *CURRENCIES_AFTER]
# The s of "1990s" is no second.
_UNIT = regex.compile(rf"(?!(?<=0)s){_SPACE}?(\p{{Sc}}|[%‰]|°[CF]?|\L<units>(?![\w/'’\-]))", units=_UNITS)
_CURRENCY = rf"(?<!\w)(?:{'|'.join(CURRENCIES_BEFORE)}|[A-Z]{{1,2}}\p{{Sc}})|\p{{Sc}}"
_LEAD = regex.compile(rf"(?r)(?:(?<![\w)\]%])([\-−+]))?(?:({_CURRENCY}){_SPACE}?)?")
_LONGEST_LEAD = 6
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9, "tn": 10**12}
# Without a currency, M and B may be anything, and m metres.
_SHORT_SCALE = regex.compile(rf"(?<=\d)(?:k|[mbt]n|(?<=\p{{Sc}}{_SPACE}?[\d.,]{{1,12}})[KMBm])\b")
_METRES_OR_MILLIONS = re.compile(r"m\b")
_JOINT = re.compile(rf"[-–/:.,]|{_SPACE}|\){_SPACE}?")
_ANY_DIGIT = regex.compile(r"[\d\p{No}]")


@dataclass(frozen=True)
class Amount:
    whole: str
    fraction: str
    grouped: bool

    @property
    def value(self) -> str:
        """Zeros may matter: 007 is not 7, nor is version 3.10 version 3.1."""
        whole = self.whole if len(self.whole) > 2 else str(int(self.whole))
        return f"{whole}.{self.fraction}" if self.fraction.strip("0") else whole


@dataclass(frozen=True)
class Number:
    start: int
    end: int
    digits_end: int  # before a word such as "million"
    values: frozenset[str]  # any of these is the same number: 3 p.m. has 3, 15, 3:00 and 15:00
    amount: Amount | None = None  # if it can be read in only one way
    scale: int = 1
    clock: tuple[int, int] | None = None  # if it says a.m. or p.m.


@dataclass(frozen=True)
class Figure:
    """Numbers and signs that are written as one: $12.50, 2024-03-14, 12 kg. Or a code, which has no numbers."""

    start: int
    end: int
    numbers: tuple[Number, ...] = ()
    signs: tuple[str, ...] = ()


def has_digits(text: str) -> bool:
    return _ANY_DIGIT.search(text) is not None


def find_figures(text: str, numerals: Numerals) -> list[Figure]:
    figures: list[Figure] = []
    clocks = {match.start() for match in _NUMBER.finditer(text) if match["hour"]}
    scaled = {match.end() for match in _SHORT_SCALE.finditer(text)}
    codes = [Figure(*m.span()) for m in _CODE.finditer(text) if m.start() not in clocks and m.end() not in scaled]
    for start, end in zip(
        [0, *(code.end for code in codes)], [*(code.start for code in codes), len(text)], strict=True
    ):
        for chain in _chains(text, list(find_numbers(text, numerals, start, end))):
            earliest = max(start, figures[-1].end if figures else 0, chain[0].start - _LONGEST_LEAD)
            lead = _LEAD.match(text, earliest, chain[0].start)
            unit = _UNIT.match(text, chain[-1].end, end)
            assert lead is not None
            signs = tuple(filter(None, (*lead.groups(), unit and unit[1])))
            has_area_code = text[earliest : lead.start()].endswith("(") and ")" in text[lead.start() : chain[-1].end]
            figures.append(
                Figure(lead.start() - has_area_code, unit.end() if unit else chain[-1].end, tuple(chain), signs)
            )
    return sorted(figures + codes, key=lambda figure: figure.start)


def find_numbers(text: str, numerals: Numerals, start: int = 0, end: int | None = None) -> Iterator[Number]:
    for match in _NUMBER.finditer(text, start, end):
        if match["hour"]:
            yield _clock(match)
        elif amounts := readings(match[0], numerals):
            yield _amount(match, amounts, numerals)
        else:  # a date or a version, whose parts are numbers
            for part in _DIGITS.finditer(text, *match.span()):
                value = Amount(_in_ascii(part[0]), "", False).value
                yield Number(*part.span(), part.end(), frozenset([value]))


def readings(digits: str, numerals: Numerals) -> list[Amount]:
    """1,250 is read as the language reads it. What the language would not write is read as others do."""
    digits, found = "0" * digits.startswith(".") + _in_ascii(digits), {}
    if match := _GROUPED.fullmatch(digits):
        whole, group, mark, fraction = match.groups("")
        is_own = mark in ("", "٫", numerals.decimal_mark) and group != numerals.decimal_mark
        found[Amount("".join(_DIGITS.findall(whole)), fraction, bool(group))] = is_own
        if group in (".", ",", "٫") and not mark and whole.count(group) == 1:
            before, after = whole.split(group)
            found[Amount(before, after, grouped=False)] = group in ("٫", numerals.decimal_mark)
    own = [amount for amount, is_own in found.items() if is_own]
    return own if own and numerals.decimal_mark else list(found)


def ordinal_end(text: str, end: int) -> int:
    """Past an English ordinal's ending, which depends on the number."""
    suffix = _ORDINAL_SUFFIX.match(text, end)
    return suffix.end() if suffix else end


def _chains(text: str, numbers: list[Number]) -> Iterator[list[Number]]:
    """A space joins only the parts of a telephone number."""
    chain: list[Number] = []
    for number in numbers:
        joint = chain and _JOINT.fullmatch(text, chain[-1].end, number.start)
        is_phone = chain and (text[chain[0].start - 1 : chain[0].start] in ("+", "(") or text[chain[0].start] == "0")
        if chain and not (joint and chain[-1].scale == 1 and (is_phone or joint[0] in "-–/:.,")):
            yield chain
            chain = []
        chain.append(number)
    if chain:
        yield chain


def _clock(match: "regex.Match[str]") -> Number:
    hour, minute, half = int(match["hour"]), int(match["minute"] or 0), (match["half"] or "").lower()
    of_day = hour % 12 + 12 * (half == "p") if half else hour
    values = {f"{each}:{minute:02}" for each in (hour, of_day)} | ({str(hour), str(of_day)} if not minute else set())
    return Number(match.start(), match.end(), match.end(), frozenset(values), clock=(of_day, minute) if half else None)


def _amount(match: "regex.Match[str]", amounts: list[Amount], numerals: Numerals) -> Number:
    values, end, scale = {amount.value for amount in amounts}, match.end(), 1
    is_short = len(match[0]) <= MAX_SPELLED_DIGITS
    if is_short and (word := _scale_word(numerals).match(match.string, end)):
        end, scale = word.end(), numerals.scales[word[1].lower()]
        values = _times(values, scale)
    elif is_short and (letters := _SHORT_SCALE.match(match.string, end)):
        end, scale = letters.end(), _SHORT_SCALES[letters[0].lower()]
        values = _times(values, scale)
    elif is_short and _METRES_OR_MILLIONS.match(match.string, end):
        values |= _times(values, 10**6)
    elif _DECADE.match(match.string, match.start()):
        values.add(match[0][2:])  # "die 90er"
    elif "." in match[0] and len(amounts[0].fraction) == 2 and len(amounts[0].whole) <= 2:
        values.add(f"{int(amounts[0].whole)}:{amounts[0].fraction}")  # "10.30 Uhr"
    return Number(match.start(), end, match.end(), frozenset(values), amounts[0] if len(amounts) == 1 else None, scale)


def _times(values: set[str], scale: int) -> set[str]:
    return {f"{(Decimal(value) * scale).normalize():f}" for value in values}


@cache
def _scale_word(numerals: Numerals) -> "regex.Pattern[str]":
    ending = r"(?!\p{Cased})" if numerals.language.is_spaced else ""
    return regex.compile(rf"(?iV1-f)(?:{_SPACE}|-)?(\L<words>){ending}", words=list(numerals.scales) or ["\0"])


def _in_ascii(digits: str) -> str:
    return digits if digits.isascii() else "".join(str(unicodedata.decimal(each, each)) for each in digits)
