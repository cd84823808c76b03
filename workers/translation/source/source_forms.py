"""Puts a segment into the form that one model reads best, and notes what its translation must get back."""

from dataclasses import replace

import regex

from workers.base.language import Language
from workers.text.edits import Edit, Edits, blanked
from workers.text.numbers.audit import SourceNumbers, audit, source_figures
from workers.text.numbers.figures import Figure, Number, has_digits, ordinal_end
from workers.text.numbers.localization import converted
from workers.text.numbers.numerals import numerals_of
from workers.text.passages import Mark
from workers.text.words import find_whole
from workers.tokenizers.familiarity import Vocabulary
from workers.tokenizers.subwords import Tokenizer
from workers.translation.source.endings import ending_of, without_unknown_ending
from workers.translation.source.letter_case import Case, Casing
from workers.translation.source.segments import NUMBERS, Pin, Segment, encode_line, stand_ins
from workers.translation.source.spelling import Spelling
from workers.translation.source.unknown_letters import plain_spellings

# A single letter is no word, unless its script has no capitals.
_WORD = regex.compile(r"(?V1)\p{L}[\p{L}\p{M}]+|[\p{L}--\p{Cased}]")


class SourceForms:
    def __init__(self, tokenizer: Tokenizer, source: Language, target: Language, max_tokens: int) -> None:
        self._tokenizer, self._language, self._max_tokens = tokenizer, source, max_tokens
        self._source, self._target = numerals_of(source), numerals_of(target)
        self.vocabulary = Vocabulary(tokenizer)
        self._spelling, self._casing = Spelling(self.vocabulary, source), Casing(self.vocabulary, source)

    def readable(self, segment: Segment) -> Segment | None:
        """None if it has no words, around which a model would invent a sentence."""
        ending = ending_of(segment.without(segment.pins, "_"), self._language)
        segment = segment.edited(self._spelling.edits(segment.text))
        edits, case = self._casing.recased(segment.without(pin for pin in segment.pins if pin.mark.kind != "term"))
        segment = segment.edited(edits)
        segment.case = case
        if ending == "" and (opening := self._casing.label_opening(segment.without(segment.pins, "_"))):
            segment = segment.edited([opening])
            segment.case = replace(segment.case or Case(), opening_capital=True)
        if edits := plain_spellings(segment.without(segment.pins), self.vocabulary):
            case, typed = segment.case or Case(), segment.text
            names = {edit.text.lower(): typed[edit.start : edit.end] for edit in edits if edit.text[0].isupper()}
            segment = replace(segment, case=replace(case, names=names | case.names)).edited(edits)
        own = segment.without(segment.pins, "_")
        figures = source_figures(own, self._source, self._target)
        if not self._has_words(own, figures) and not _settle_terms(segment):
            return None
        segment.numbers, segment.ending = _numbers(segment, figures), ending
        segment.ids = [] if segment.given else self._encoded(segment)
        return segment

    def with_stand_ins(self, segment: Segment) -> Segment:
        """A model that cannot copy 48213 can still place a 5, which is then replaced."""
        text, figures = segment.text, segment.numbers.figures
        taken = {pin.wanted for pin in segment.pins} | {str(word.value) for word in self._source.number_words(text)}
        unused, edits, pins = stand_ins(NUMBERS, taken), [], []
        for figure in figures:
            shown, end = converted(figure, text, self._target), ordinal_end(text, figure.end)
            # The words after a 1 are in the singular.
            digits = "1" if text[figure.start : end] == "1" else next(unused)
            edits.append(Edit(figure.start, end, digits + "th" * (end > figure.end)))
            first, last = segment.places[figure.start], segment.places[figure.end - 1] + 1
            mark = Mark("figure", first, last, segment.passage.origin(first, last))
            pins.append(Pin(mark, figure.start, figure.end, digits, shown, is_number=True))
        masked, moved = segment.edited(edits), Edits(edits).moved
        pins = [replace(pin, start=moved(pin.start), end=moved(pin.start) + len(pin.wanted)) for pin in pins]
        masked.pins = sorted(masked.pins + pins, key=lambda pin: pin.start)
        masked.numbers, masked.ids = _numbers(masked, []), self._encoded(masked)[: self._max_tokens]
        return masked

    def set_prefix(self, segment: Segment, prefix: str) -> None:
        """What the prefix holds of the segment is not placed again, and the model sees it as in the source."""
        segment.prefix, segment.given = prefix, None
        seen = prefix
        for pin in sorted(segment.pins, key=lambda pin: -len(pin.shown)):
            if found := find_whole(prefix, pin.shown):
                at = found[0]
                prefix = prefix[:at] + "\n" * len(pin.shown) + prefix[at + len(pin.shown) :]
                seen = seen.replace(pin.shown, pin.wanted, 1)
                segment.pins.remove(pin)
        for at, mark in list(segment.cuts):
            if (sign := segment.passage.text[mark.start : mark.end]) in prefix:
                prefix, seen = prefix.replace(sign, "\n", 1), seen.replace(sign, " ", 1)
                segment.cuts.remove((at, mark))
        numbers = SourceNumbers(segment.text, segment.numbers.figures)
        segment.numbers = _numbers(
            segment, audit(numbers, prefix, self._source, self._target, lambda *_: False).missing
        )
        segment.prefix_ids = encode_line(self._tokenizer.for_target, " ".join(seen.split()))

    def _has_words(self, text: str, figures: list[Figure]) -> bool:
        """A unit or a code is no word, but "million" is."""
        spans = [(f.start, f.end) for f in figures if has_digits(text[f.start : f.end]) and not _is_scaled(f)]
        words = (word[0] for word in _WORD.finditer(blanked(text, spans)))
        return not all(map(self._casing.is_unknown_acronym, words))

    def _encoded(self, segment: Segment) -> list[int]:
        return encode_line(self._tokenizer, without_unknown_ending(segment.text, self.vocabulary))


def _is_scaled(figure: Figure) -> bool:
    return any(number.scale > 1 for number in figure.numbers)


def _numbers(segment: Segment, figures: list[Figure]) -> SourceNumbers:
    stood_in = [Number(p.start, p.end, p.end, frozenset([p.wanted])) for p in segment.pins if p.is_number]
    return SourceNumbers(segment.text, figures, stood_in)


def _settle_terms(segment: Segment) -> bool:
    """Whether a segment without other words has a term. If that is all it has, it needs no model."""
    if len(segment.pins) == 1 and (pin := segment.pins[0]).mark.kind == "term":
        rest = segment.text[: pin.start], segment.text[pin.end :]
        segment.given = None if any(map(str.isalnum, "".join(rest))) else pin.wanted.join(rest)
    return any(pin.mark.kind == "term" for pin in segment.pins)
