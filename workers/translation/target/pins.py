"""Gives each of a segment's pins exactly one place among the words of a draft, whatever the model wrote."""

from dataclasses import dataclass

import numpy as np

from workers.text.edits import blanked
from workers.text.numbers.numerals import numerals_of
from workers.text.protected import blank_protected
from workers.text.words import find_whole, has_letters, space_between, word_spans
from workers.translation.source.segments import Pin
from workers.translation.target.alignment import MIN_SHARE, Draft

# The word that translates a pin takes a neighbour with it, if this share of the neighbour's attention is on the pin.
NEIGHBOUR_SHARE = 0.6


@dataclass
class Word:
    text: str  # empty for a pin, unless it is to be shown in another form
    start: int  # in the draft
    end: int
    gap: str = ""  # the white space before it
    pin: Pin | None = None

    @property
    def shown(self) -> str:
        return self.text or (self.pin.shown if self.pin else "")


def pinned_words(draft: Draft) -> list[Word]:
    """The model's own words, less any number, placeholder, address or emoji that it made up."""
    words = _pinned_numbers(draft)
    numbers = {*draft.audit.made_up, *((word.start, word.end) for word in words)}
    text = blanked("\n" * draft.start + draft.text[draft.start :], list(numbers))
    by_wanted: dict[str, list[Pin]] = {}
    for pin in sorted(draft.segment.pins, key=lambda pin: -len(pin.wanted)):
        if not pin.is_number:
            by_wanted.setdefault(pin.wanted, []).append(pin)
    for wanted, pins in by_wanted.items():
        written = [Word("", at, at + len(wanted)) for at in find_whole(text, wanted)]
        _match(draft, pins, written)
        for word in written:
            # A stand-in that the model repeated means nothing, but a term is a real word.
            if word.pin or pins[0].shown != wanted:
                text = text[: word.start] + " " * len(wanted) + text[word.end :]
        words += [word for word in written if word.pin]
    text = blank_protected(text, draft.segment.text)
    words += [Word(text[start:end], start, end) for start, end in word_spans(text)]
    words.sort(key=lambda word: word.start)
    for word, end in zip(words, [draft.start, *(word.end for word in words)], strict=False):
        gap = text[end : word.start]
        # A comma or full stop stays close, though the word before it was removed.
        is_close = word.text[:1] in (",", ".", "!", "?", ":", ";") and draft.text[word.start - 1 : word.start].strip()
        word.gap = "" if is_close else gap if gap in ("", "\xa0", "\u202f") else " "
    placed = {word.pin for word in words}
    for pin in draft.segment.pins:
        if pin not in placed:
            _impose(draft, pin, words)
    return words


def _pinned_numbers(draft: Draft) -> list[Word]:
    """A number that the model made up is most likely a stand-in that it got wrong."""
    words, lost = [], []
    for pin in (pin for pin in draft.segment.pins if pin.is_number):
        if written := draft.audit.stand_ins.get(pin.start):
            is_ordinal = written.is_ordinal and pin.mark.kind == "figure"
            shown = numerals_of(draft.plan.target).ordinal(pin.shown) if is_ordinal else ""
            words.append(Word(shown, written.start, written.end, pin=pin))
        else:
            lost.append(pin)
    made_up = [Word("", *span) for span in draft.audit.made_up]
    if lost:
        _match(draft, lost, made_up)
    return words + [word for word in made_up if word.pin]


def _match(draft: Draft, pins: list[Pin], written: list[Word]) -> None:
    """Pairs pins with the places where the model wrote what they want."""
    if len(pins) == len(written):
        for pin, word in zip(pins, written, strict=True):
            word.pin = pin
    elif written:
        covers = np.array([draft.covering(pin.start, pin.end) for pin in pins])
        shares = covers @ np.array([draft.weights(word.start, word.end) for word in written]).T
        for _ in range(min(shares.shape)):
            row, column = divmod(int(shares.argmax()), len(written))
            written[column].pin = pins[row]
            shares[row] = shares[:, column] = -1


def _impose(draft: Draft, pin: Pin, words: list[Word]) -> None:
    """In place of the words that translate it, or else between those that translate its neighbours."""
    weights = np.array([weights_of(draft, word) for word in words]).reshape(len(words), len(draft.source_words))
    shares = weights @ draft.covering(pin.start, pin.end)
    for index, word in enumerate(words):
        if word.pin or not has_letters(word.text):
            shares[index] = 0
        elif _is_a_form_of(word.text, pin.wanted):
            shares[index] += MIN_SHARE
    if words and shares.max() >= MIN_SHARE:
        first = last = int(shares.argmax())
        while first > 0 and shares[first - 1] >= NEIGHBOUR_SHARE:
            first -= 1
        while last + 1 < len(words) and shares[last + 1] >= NEIGHBOUR_SHARE:
            last += 1
        words[first : last + 1] = [Word("", words[first].start, words[last].end, words[first].gap, pin)]
        following = first + 1
    else:
        leaning = weights @ draft.covering(0, pin.start) - weights @ draft.covering(pin.end, len(draft.segment.text))
        first = int(np.cumsum([0, *leaning]).argmax())
        at = words[first - 1].end if first else draft.start
        before = words[first - 1].shown if first else draft.segment.prefix
        words.insert(first, Word("", at, at, space_between(before, pin.shown), pin))
        following = first + 1
    if following < len(words) and (words[following].pin or has_letters(words[following].text)):
        words[following].gap = words[following].gap or space_between(pin.shown, words[following].shown)


def weights_of(draft: Draft, word: Word) -> np.ndarray:
    if word.pin is None:
        return draft.weights(word.start, word.end)
    covered = draft.covering(word.pin.start, word.pin.end)
    return covered / max(1, covered.sum())


def _is_a_form_of(word: str, term: str) -> bool:
    """As "kleinen" is of "kleiner"."""
    stem = max(4, min(len(word), len(term)) - 2)
    return word[:stem].lower() == term[:stem].lower()
