"""A segment is what the network is given in one pass: a sentence, without the marks that it would damage."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import cycle

from workers.data.tokenizer import Tokenizer
from workers.translation.passages import Mark, Passage
from workers.translation.protected import is_number
from workers.translation.words import Span, find_whole, words_of

# A model that never saw a placeholder still knows where a name or a number goes in a sentence.
# Names, since a small model makes more sense of them than of letters.
NAMES = ("Tom", "Bob", "Max", "Ben")
NUMBERS = ("5", "4", "6", "3")

# To a model, a no-break or typographic space joins two words into one that it does not know.
_ODD_SPACE = re.compile(r"[\xa0\u2000-\u200a\u202f](?=[^\W\d])")


@dataclass(eq=False)
class Pin:
    """Words of the segment whose translation is fixed."""

    mark: Mark
    start: int  # in the segment
    end: int
    wanted: str  # what the model should write: the stand-in, or the term's translation
    shown: str  # what a reader sees in the end


@dataclass
class Segment:
    origin: Span  # the part of the request that its translation replaces
    text: str
    passage: Passage
    places: range | list[int]  # where each character is in the passage
    pins: list[Pin] = field(default_factory=list)
    cuts: list[tuple[int, Mark]] = field(default_factory=list)  # tags and signs, and where they were taken out
    ids: list[int] = field(default_factory=list)
    given: str | None = None  # the translation, if the glossary has all of it
    prefix: str = ""
    prefix_ids: list[int] = field(default_factory=list)

    def origin_of(self, start: int, end: int) -> Span:
        return self.passage.origin(self.places[start], self.places[end - 1] + 1)


def build_segment(passage: Passage, start: int, end: int, marks: list[Mark]) -> Segment:
    origin = passage.origin(start, end)
    if not marks:
        return Segment(origin, _ODD_SPACE.sub(" ", passage.text[start:end]), passage, range(start, end))
    origin = min(origin[0], marks[0].origin[0]), max(origin[1], marks[-1].origin[1])
    source, taken = passage.text, set(words_of(passage.text[start:end]))
    taken |= set(filter(str.isdigit, source[start:end]))  # "5pm" may become "5 Uhr"
    names, numbers = _stand_ins(NAMES, taken), _stand_ins(NUMBERS, taken)
    characters: list[str] = []
    places: list[int] = []
    pins, cuts, at = [], [], start

    def copy(until: int) -> None:
        characters.extend(source[at:until])
        places.extend(range(at, until))

    def write(text: str, place: int) -> None:
        characters.extend(text)
        places.extend([place] * len(text))

    for mark in marks:
        copy(mark.start)
        at, shown = max(at, mark.start), source[mark.start : mark.end]
        after = source[mark.end : min(mark.end + 1, end)]
        if mark.kind in ("term", "symbol"):  # the model reads these as they are
            wanted = mark.translation or shown
            pins.append(Pin(mark, len(places), len(places) + len(shown), wanted, wanted))
        elif mark.is_word:
            stand_in = next(numbers if is_number(shown) else names)
            write(" " * (bool(characters) and characters[-1].isalnum()), at)
            pins.append(Pin(mark, len(places), len(places) + len(stand_in), stand_in, shown))
            write(stand_in + " " * after.isalnum(), at)
            at = mark.end
        else:
            cuts.append((len(places), mark))
            if shown:
                spaced = not characters or characters[-1] == " "
                write(" " * (not spaced and (after.isalnum() or shown.isspace())), at)
                at = mark.end + (spaced and after == " ")
    copy(end)
    return Segment(origin, _ODD_SPACE.sub(" ", "".join(characters)), passage, places, pins, cuts)


def set_prefix(segment: Segment, prefix: str, tokenizer: Tokenizer) -> None:
    """What the prefix holds of the segment's marks is not placed again, and the model sees it as in the source."""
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
    segment.prefix_ids = encode_line(tokenizer, " ".join(seen.split()))


def _stand_ins(pool: tuple[str, ...], taken: set[str]) -> Iterator[str]:
    """Words that the sentence does not have, so that each can be told from the sentence's own."""
    unused = [word for word in pool if word not in taken]
    return cycle(unused or [next(word for n in range(len(taken) + 1) if (word := f"{pool[0]}{n}") not in taken)])


def encode_line(tokenizer: Tokenizer, line: str) -> list[int]:
    """Without outer white space or byte-order marks, like the lines that the model was trained on."""
    return tokenizer.encode(line.replace("\ufeff", "").strip())
