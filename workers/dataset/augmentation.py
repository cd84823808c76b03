"""Copies of training pairs as people also type them: in capitals, in title case, or without the last full stop.

They are stored with the corpus, so that batches count their tokens, and a resume does not depend on this code.
The shares are those of Firefox Translations.
"""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import blake2b
from struct import unpack

import numpy as np
import regex

from workers.base.language import Language
from workers.corpora.chunks import Chunk
from workers.corpora.held_out import HeldOut
from workers.text.protected import blank_protected

NO_STOP_SHARE = 0.2
CAPITALS_SHARE = 0.07
TITLE_CASE_SHARE = 0.05
# In place of a line number, as a variant stands in no file.
NO_LINE = 0

# Georgian has capitals in Unicode, but its text does not use them.
_CASELESS = regex.compile(r"[\p{Lo}\p{Georgian}]")
_MARKUP = regex.compile(r"<[^<>]*+>|`[^`]*+`")
_WORD = regex.compile(r"\S+")
# Another case would make something else of an option, a path, an identifier, an entity, an escape or 5µm.
_CODE = regex.compile(r"^[-.:]\w|^--|[_\\/=@#&$%µ]|\w[.:]\w|\p{Ll}\p{Lu}|\d\p{L}|\p{L}\d")
_FIRST_LETTER = regex.compile(r"^\W*+\p{Ll}")
_FULL_STOPS = tuple(".。．।։።۔")
# An ellipsis, or the last dot of "U.S."
_NO_FULL_STOP = regex.compile(r"\.\s?\w?\.")
_UNACCENTED_GREEK = str.maketrans("ΆΈΉΊΌΎΏ", "ΑΕΗΙΟΥΩ")


@dataclass(frozen=True)
class Variants:
    languages: tuple[str, str]
    held_out: HeldOut
    # All that a given vocabulary can spell, if it has no bytes for the rest.
    alphabet: frozenset[str] | None = None

    def __call__(self, chunk: Chunk) -> Chunk:
        """Each variant follows its pair, so that the order does not depend on where chunks end."""
        sides: list[str] = []
        lines: list[int] = []
        for source, target, line in chunk.pairs():
            sides += source, target
            lines.append(line)
            if variant := self.of(source, target):
                sides += variant
                lines.append(NO_LINE)
        return Chunk("\n".join(sides).encode(), np.array(lines, np.int64))

    def of(self, source: str, target: str) -> tuple[str, str] | None:
        """The pair's own text draws the lots."""
        digest = blake2b(f"{source}\n{target}".encode(), digest_size=8, person=b"variant").digest()
        stop_lot, case_lot = (number / 2**32 for number in unpack("<2I", digest))
        variant = source, target
        if stop_lot < NO_STOP_SHARE:
            variant = without_stops(*variant)
        if case_lot < CAPITALS_SHARE:
            variant = in_capitals(*variant, self.languages)
        elif case_lot < CAPITALS_SHARE + TITLE_CASE_SHARE:
            variant = in_title_case(*variant, self.languages)
        if variant[0] == source or self.held_out.overlaps(*variant):
            return None
        can_be_spelled = self.alphabet is None or set("".join(variant)) - set(source + target) <= self.alphabet
        return variant if can_be_spelled else None


def without_stops(source: str, target: str) -> tuple[str, str]:
    """Other marks stay, since in many languages nothing else tells a question from a statement."""
    bare = _without_stop(source), _without_stop(target)
    ends_alike = bare[0] != source and (bare[1] != target or regex.match(r"\w", target[-1:]))
    return bare if ends_alike and all(bare) else (source, target)


def in_capitals(source: str, target: str, languages: tuple[str, str]) -> tuple[str, str]:
    """The target follows only a source that shows it, or the model would learn to use capitals at random."""
    capitals = _recased(source, languages[0], _capitals)
    return capitals, _recased(target, languages[1], _capitals) if capitals != source else target


def in_title_case(source: str, target: str, languages: tuple[str, str]) -> tuple[str, str]:
    """The target stays, as few languages write titles so."""
    return _recased(source, languages[0], _with_initial), target


def _recased(text: str, language: str, change: Callable[[str, str], str]) -> str:
    prose = _MARKUP.sub(lambda match: " " * len(match[0]), blank_protected(text))
    if _CASELESS.search(prose):
        return text
    parts, end = list[str](), 0
    for word in _WORD.finditer(prose):
        if not _CODE.search(word[0]):
            parts += text[end : word.start()], change(word[0], language)
            end = word.end()
    return "".join([*parts, text[end:]])


def _without_stop(text: str) -> str:
    is_full_stop = text.endswith(_FULL_STOPS) and not _NO_FULL_STOP.search(text[-4:])
    return text[:-1].rstrip() if is_full_stop else text


def _capitals(word: str, language: str) -> str:
    return _with_dots(word, language).upper().translate(_UNACCENTED_GREEK)


def _with_initial(word: str, language: str) -> str:
    return str(_FIRST_LETTER.sub(lambda start: _with_dots(start[0], language).title(), word))


def _with_dots(text: str, language: str) -> str:
    """Where I is the capital of ı, that of i has a dot."""
    return text.replace("i", "İ") if Language.of(language).code in ("tr", "az") else text
