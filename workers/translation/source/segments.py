"""A segment is what the network is given in one pass: a sentence, without the marks that it would damage."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, cycle

from workers.text.edits import Edit, Edits, blanked
from workers.text.numbers.audit import SourceNumbers
from workers.text.passages import Mark, Passage
from workers.text.protected import is_number
from workers.text.words import Span, words_of
from workers.tokenizers.subwords import Tokenizer
from workers.translation.source.letter_case import Case

# A model that never saw a placeholder still knows where a name or a number goes in a sentence.
# Names, since a small model makes more sense of them than of letters.
NAMES = ("Tom", "Bob", "Max", "Ben")
NUMBERS = tuple(map(str, (5, 4, 6, 3, 7, 8, 10, 9, 2, *range(12, 100))))
_NO_NUMBERS = SourceNumbers("", [])


@dataclass(eq=False)
class Pin:
    """Words of the segment whose translation is fixed."""

    mark: Mark
    start: int  # in the segment
    end: int
    wanted: str  # what the model should write: the stand-in, or the term's translation
    shown: str  # what a reader sees in the end
    is_number: bool = False  # its stand-in is one, which the model may also spell out


@dataclass
class Segment:
    origin: Span  # the part of the request that its translation replaces
    text: str
    passage: Passage
    places: range | list[int]  # where each character is in the passage
    pins: list[Pin] = field(default_factory=list)
    cuts: list[tuple[int, Mark]] = field(default_factory=list)  # tags and signs, and where they were taken out
    ids: list[int] = field(default_factory=list)
    given: str | None = None  # the translation, if a glossary or a memory has all of it
    prefix: str = ""
    prefix_ids: list[int] = field(default_factory=list)
    numbers: SourceNumbers = _NO_NUMBERS
    case: Case | None = None
    ending: str | None = None

    def origin_of(self, start: int, end: int) -> Span:
        return self.passage.origin(self.places[start], self.places[end - 1] + 1)

    def without(self, pins: Iterable[Pin], filler: str = " ") -> str:
        return blanked(self.text, [(pin.start, pin.end) for pin in pins], filler)

    def edited(self, edits: Sequence[Edit]) -> "Segment":
        if not edits:
            return self
        changes, places = Edits(edits), list[int]()
        for start, end, new in changes.stretches(len(self.text)):
            old = self.places[start:end]
            places += old if new is None else [*[old[0]] * (len(new) - 1), old[-1 if len(new) > 1 else 0]]
        moved, case = changes.moved, self.case
        return replace(
            self,
            text=changes.applied(self.text),
            places=places,
            pins=[replace(pin, start=moved(pin.start), end=moved(pin.end)) for pin in self.pins],
            cuts=[(moved(at), mark) for at, mark in self.cuts],
            case=case and replace(case, stressed=[(moved(start), moved(end)) for start, end in case.stressed]),
        )


def build_segment(passage: Passage, start: int, end: int, marks: list[Mark]) -> Segment:
    origin = passage.origin(start, end)
    if not marks:
        return Segment(origin, passage.text[start:end], passage, range(start, end))
    origin = min(origin[0], marks[0].origin[0]), max(origin[1], marks[-1].origin[1])
    source, taken = passage.text, set(words_of(passage.text[start:end]))
    taken |= set(filter(str.isdigit, source[start:end]))  # "5pm" may become "5 Uhr"
    names, numbers = stand_ins(NAMES, taken), stand_ins(NUMBERS, taken)
    if passage.count:
        numbers = chain([passage.count], numbers)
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
            counts = mark.is_number or (mark.kind == "placeholder" and is_number(shown))
            stand_in = next(numbers if counts else names)
            write(" " * (bool(characters) and characters[-1].isalnum()), at)
            pins.append(Pin(mark, len(places), len(places) + len(stand_in), stand_in, shown, counts))
            write(stand_in + " " * after.isalnum(), at)
            at = mark.end
        else:
            cuts.append((len(places), mark))
            if shown:
                spaced = not characters or characters[-1] == " "
                write(" " * (not spaced and (after.isalnum() or shown.isspace())), at)
                at = mark.end + (spaced and after == " ")
    copy(end)
    return Segment(origin, "".join(characters), passage, places, pins, cuts)


def stand_ins(pool: tuple[str, ...], taken: set[str]) -> Iterator[str]:
    """Words that the sentence does not have, so that each can be told from the sentence's own."""
    unused = [word for word in pool if word not in taken]
    return cycle(unused or [next(word for n in range(len(taken) + 1) if (word := f"{pool[0]}{n}") not in taken)])


def encode_line(tokenizer: Tokenizer, line: str) -> list[int]:
    """Without outer white space or byte-order marks, like the lines that the model was trained on."""
    return tokenizer.encode(line.replace("\ufeff", "").strip())
