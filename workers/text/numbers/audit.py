"""Compares a translation's numbers with its source's. A right conversion passes: 1,250 as 1.250, 2 as zwei."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from workers.text.edits import blanked
from workers.text.numbers.figures import Figure, Number, find_figures, find_numbers, has_digits, ordinal_end
from workers.text.numbers.numerals import SYMBOLS, NumberWord, Numerals
from workers.text.words import Span, find_whole

_WORD = re.compile(r"[^\W\d]+")
_MINUS = re.compile(r"(?<!\w)[-−–]\s?\D?\d")
_PER_HUNDRED = re.compile(r"(?<=\d\s)p\.\s?100\b")  # how Canadian French writes %
_IN_RUN = re.compile(r"\w{0,2}\W?")  # after an ending, as in "ciento veinte"
_ROMAN = re.compile(r"\b(?=[IVX])(X{0,3})(IX|IV|V?I{0,3})(?=e?\b)")
_ROMAN_UNITS = ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"]

# Whether the model wrote this part of the translation while it looked at this part of the source.
Attends = Callable[[Span, Span], bool]


class Written(NamedTuple):
    """A number as the translation has it."""

    start: int
    end: int
    is_ordinal: bool = False


@dataclass(frozen=True)
class SourceNumbers:
    text: str  # of the sentence
    figures: list[Figure]  # each must be in the translation. Number words that must are among them
    stand_ins: list[Number] = field(default_factory=list)  # digits that the model reads in place of something else


@dataclass
class Audit:
    missing: list[Figure] = field(default_factory=list)
    stand_ins: dict[int, Written] = field(default_factory=dict)  # by where each starts in the source
    made_up: list[Span] = field(default_factory=list)


def source_figures(text: str, source: Numerals, target: Numerals) -> list[Figure]:
    figures = find_figures(text, source) if has_digits(text) else []
    if source.vouches_for_words and target.vouches_for_words and source.has_cardinal(text):
        words = list(source.number_words(blanked(text, [(figure.start, figure.end) for figure in figures])))
        for index, word in enumerate(words):
            # "Two" has many right translations without a number: both, a pair, twins.
            if _stands_alone(text, words, index) and word.value != 2:
                number = Number(word.start, word.end, word.end, frozenset([str(word.value)]))
                figures.append(Figure(word.start, word.end, (number,)))
    return sorted(figures, key=lambda figure: figure.start)


def audit(numbers: SourceNumbers, translation: str, source: Numerals, target: Numerals, attends: Attends) -> Audit:
    checks_words = source.vouches_for_words and target.vouches_for_words and target.has_cardinal(translation)
    if not (numbers.figures or numbers.stand_ins or checks_words or has_digits(translation)):
        return Audit()
    result = Audit()
    if not _PER_HUNDRED.search(numbers.text):
        translation = _PER_HUNDRED.sub(lambda found: "%".ljust(len(found[0])), translation)
    for code in (figure for figure in numbers.figures if not figure.numbers):
        spelling = r"[-\s]?".join(map(re.escape, numbers.text[code.start : code.end].split("-")))
        if found := re.search(rf"(?<![a-z0-9]){spelling}(?!\d)", translation, re.IGNORECASE):
            translation = blanked(translation, [found.span()])
        else:
            result.missing.append(code)
    unclaimed = _Unclaimed(translation, target, attends)
    all_due: list[Figure | Number] = [*numbers.figures, *numbers.stand_ins]
    for due in sorted(all_due, key=lambda due: due.start):
        if isinstance(due, Figure):
            typed = numbers.text[due.start : due.end]
            # A quotation or a title may rightly stay in the source's language.
            is_quoted = typed[0].isalpha() and find_whole(translation.lower(), typed.lower())
            result.missing += [] if _is_kept(due, unclaimed) or is_quoted else [due]
        elif written := unclaimed.claim(due, is_stand_in=True):
            result.stand_ins[due.start] = written

    implied = {value for _, value in _implied_values(numbers.text, source)}
    for number in unclaimed.digits:
        if not any(value in implied or source.spells(value, numbers.text) for value in number.values):
            result.made_up.append((number.start, number.digits_end))
    checks_words = checks_words and source.lexicon.count_words.isdisjoint(_WORD.findall(numbers.text.lower()))
    stood_in = {value for number in numbers.stand_ins for value in number.values}
    for index, word in enumerate(unclaimed.all_words):
        value = str(word.value)
        # However it is written, a stand-in's second appearance would show a reader a number that nobody typed.
        is_echo = value in stood_in and word.is_cardinal and word.is_whole
        is_count = is_echo or (checks_words and _stands_alone(translation, unclaimed.all_words, index))
        if is_count and word in unclaimed.words and value not in implied and not source.spells(value, numbers.text):
            result.made_up.append((word.start, word.end))
    return result


class _Unclaimed:
    """The translation's numbers that no number of the source has accounted for yet."""

    def __init__(self, text: str, numerals: Numerals, attends: Attends) -> None:
        self.text, self.numerals, self._attends = text, numerals, attends
        self.digits = list(find_numbers(text, numerals))
        self.all_words = list(numerals.number_words(blanked(text, [(each.start, each.end) for each in self.digits])))
        self.words = list(self.all_words)

    def claim(self, wanted: Number, is_stand_in: bool = False) -> Written | None:
        for number in self.digits:
            # Any "million" after a stand-in is the source's own word.
            values = {self.text[number.start : number.digits_end]} if is_stand_in else number.values
            if values & wanted.values:
                self.digits.remove(number)
                end = ordinal_end(self.text, number.digits_end)
                return Written(number.start, end, end > number.digits_end)
        for word in self.words:
            if any(word.squashed in self.numerals.spellings(value) for value in wanted.values):
                # "Ein" is an article too, and "tennis" no number.
                is_plain = word.is_whole and word.value != 1
                if is_plain or self._attends((word.start, word.end), (wanted.start, wanted.end)):
                    self.words.remove(word)
                    return Written(word.start, word.end, not word.is_cardinal and word.value != 1)
        named = _implied_values(self.text, self.numerals) if not is_stand_in else ()
        return next((Written(*span) for span, value in named if value in wanted.values), None)


def _is_kept(figure: Figure, unclaimed: _Unclaimed) -> bool:
    places = [written.start for written in map(unclaimed.claim, figure.numbers) if written]
    # A date's parts may change places, but not those of a score or a telephone number.
    is_date = len(figure.numbers) == 3 and any(number.end - number.start == 4 for number in figure.numbers)
    if len(places) < len(figure.numbers) or not (is_date or places == sorted(places)):
        return False
    text, numerals = "".join(unclaimed.text.lower().split()), unclaimed.numerals
    for hour in (number.clock[0] for number in figure.numbers if number.clock and number.clock[0] > 12):
        if str(hour) not in text and not any(name in text for name in numerals.late_day_periods):
            return False
    for sign in (SYMBOLS.get(sign, sign) for sign in figure.signs):
        if sign in "-−":
            is_there = bool(_MINUS.search(unclaimed.text)) or any(name in text for name in numerals.minus_words)
        elif not sign[0].isalpha():
            is_there = any(name in text for name in numerals.names_of(sign[0]))
        else:  # other scripts have their own letters for units
            is_there = numerals.language.script != "Latn" or bool(_unit(sign).search(unclaimed.text))
            is_there |= len(sign) > 1 and sign.isupper() and sign in unclaimed.text  # CHF and A$ may come first
        if not is_there:
            return False
    return True


def _unit(sign: str) -> re.Pattern[str]:
    """The symbol, or a word that may spell it out: kg as Kilogramm."""
    spelled = r"\w{0,4}".join(map(re.escape, sign)).replace("c", "[cz]") + r"|kilos?\b" * (sign == "kg")
    return re.compile(rf"\d[\s-]?{re.escape(sign)}\b|(?<![^\W\d])(?=\w{{4}})(?:{spelled})", re.IGNORECASE)


def _implied_values(text: str, numerals: Numerals) -> Iterator[tuple[Span, str]]:
    """Months and Roman numerals."""
    for word in _WORD.finditer(text):
        if month := numerals.months.get(word[0].lower()):
            yield word.span(), str(month)
    for roman in _ROMAN.finditer(text):
        if roman[0] not in ("", "I"):
            yield roman.span(), str(10 * len(roman[1]) + _ROMAN_UNITS.index(roman[2]))


def _stands_alone(text: str, words: list[NumberWord], index: int) -> bool:
    """A plain count. Not part of "four-wheeler", "nineteen eighty" or a name such as Take Five."""
    word = words[index]
    near = [other for other in words[max(0, index - 1) : index + 2] if other is not word]
    beside = [other for other in near if other.is_cardinal or other.value in (None, 100)]
    is_named = text[word.start].isupper() and text[max(0, word.start - 3) : word.start].strip()[-1:].isalpha()
    is_joined = "-" in (text[word.start - 1 : word.start], text[word.end : word.end + 1])
    gaps = (text[min(word.end, other.end) : max(word.start, other.start)] for other in beside)
    is_in_run = any(map(_IN_RUN.fullmatch, gaps))
    return word.is_cardinal and word.is_whole and not (is_named or is_joined or is_in_run)
