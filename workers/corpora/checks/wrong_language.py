"""Whether each side is in the language it is said to be in, judged from a sample."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from workers.base.errors import BadInput
from workers.base.language import Language
from workers.base.pair import Pair, excerpt
from workers.corpora.corpus_config import option
from workers.text.detection import identifier

SAMPLE_PAIRS = 400
# Short sentences are joined up to this length, since the identifier is unreliable on a few words.
_PASSAGE_CHARACTERS = 80
_MIN_CHARACTERS = 40
_WARNING_SHARE = 0.2
# Of at least this many passages on each side.
_CERTAIN_SHARE, _CERTAIN_PASSAGES = 0.9, 10
# Languages that the identifier often takes for one another.
_CLOSE_LANGUAGES = (
    {"no", "nb", "nn", "da"},
    {"bs", "hr", "sr"},
    {"id", "ms"},
    {"zh", "yue", "wuu"},
    {"ar", "arz", "ary"},
)
# UTF-8 for é, ü or a curly quote, decoded as a Western legacy encoding.
_MOJIBAKE = re.compile("Ã[\x80-\x9f\xa1-\xbfŸœ–]|â€|â\x80")


class LanguageCheck:
    def __init__(self, source: str, target: str) -> None:
        self._languages = (source, target)
        self.sample: list[Pair] = []
        self._stride = 1
        self._seen = 0

    def add(self, pairs: Sequence[Pair]) -> None:
        """Keeps a sample spread evenly over a corpus whose size is not yet known."""
        self.sample += pairs[-self._seen % self._stride :: self._stride]
        self._seen += len(pairs)
        while len(self.sample) > SAMPLE_PAIRS:
            self.sample, self._stride = self.sample[::2], self._stride * 2

    def conclude(self) -> tuple[dict[str, Any], list[str]]:
        """The share of each language found on each side, and warnings."""
        sides = [self._identify(0), self._identify(1)]
        shares = {
            name: {code: round(n / len(side), 3) for code, n in Counter(code for code, _ in side).most_common(5)}
            for name, side in zip(("source", "target"), sides, strict=True)
        }
        return shares, self._language_warnings(sides) + self._encoding_warnings()

    def refuse_swapped(self, name: object) -> None:
        """Where there is no doubt. A model would learn the opposite of what its name says."""
        sides = [self._identify(0), self._identify(1)]
        if min(map(len, sides)) >= _CERTAIN_PASSAGES and self._swapped(sides)[0] >= _CERTAIN_SHARE:
            source, target = self._languages
            raise BadInput(
                f"The languages of {name} are swapped: its source side reads as '{target}', and its target side as "
                f"'{source}'. Give two files in the other order. Give a table a first row that names each column's "
                "language, or `columns: [2, 1]`. Or exchange data.source and data.target."
            )

    def _swapped(self, sides: list[list[tuple[str, int]]]) -> tuple[float, int]:
        """The share that reads as the other side's language on both sides, and its first line."""
        source, target = (Language.of(language).code for language in self._languages)
        swapped = [
            [line for code, line in side if code == other] for side, other in zip(sides, (target, source), strict=True)
        ]
        share = min(len(lines) / len(side) for lines, side in zip(swapped, sides, strict=True))
        return (share, swapped[0][0]) if share and source != target else (0, 0)

    def _identify(self, side: int) -> list[tuple[str, int]]:
        """The language and first line of each passage."""
        passages: list[tuple[str, int]] = []
        # Repeats would make a passage long without making it telling.
        texts = {(pair.target if side else pair.source)[:400]: pair.line for pair in reversed(self.sample)}
        for text, line in reversed(texts.items()):
            if passages and len(passages[-1][0]) < _PASSAGE_CHARACTERS:
                passages[-1] = (f"{passages[-1][0]} {text}", passages[-1][1])
            elif text:
                passages.append((text, line))
        return [(_identified(text), line) for text, line in passages if len(text) >= _MIN_CHARACTERS]

    def _language_warnings(self, sides: list[list[tuple[str, int]]]) -> list[str]:
        if not all(sides):
            return []
        source, target = (Language.of(language).code for language in self._languages)
        known = {Language.of(label).code for label in identifier().labels}
        share, first = self._swapped(sides)
        if share >= _WARNING_SHARE:
            return [
                f"The languages look swapped in {share:.0%} of a sample, first near line {first}: the source "
                f"side reads as '{target}' and the target side as '{source}'. Exchange the files or columns, "
                f"or {option('source')} and {option('target')}."
            ]
        warnings = []
        for name, side, expected, other in (("source", sides[0], source, target), ("target", sides[1], target, source)):
            accepted = {expected}.union(*(group for group in _CLOSE_LANGUAGES if expected in group))
            # Text in a language unknown to the identifier gets arbitrary labels; only the other side's means something.
            wrong = [
                (code, line) for code, line in side if code not in accepted and (expected in known or code == other)
            ]
            for found, count in Counter(code for code, _ in wrong).most_common(1):
                if count / len(side) >= (_WARNING_SHARE if expected in known and len(side) >= 10 else 0.6):
                    warnings.append(
                        f"The {name} side may be in the wrong language: {count / len(side):.0%} of a sample reads as "
                        f"'{found}', not '{expected}', first near line {min(n for code, n in wrong if code == found)}. "
                        f"Check the file and {option(name)}."
                    )
        return warnings

    def _encoding_warnings(self) -> list[str]:
        garbled = [(pair.line, text) for pair in self.sample for text in pair[:2] if _MOJIBAKE.search(text)]
        if len(garbled) * 50 <= len(self.sample):
            return []
        return [
            f"Some text looks like UTF-8 read in another encoding, as on line {garbled[0][0]}: "
            f"'{excerpt(garbled[0][1], 60)}'. Check {option('encoding')} and how the file was saved."
        ]


def likely_language(lines: Sequence[str]) -> str:
    sample = lines[:: len(lines) // SAMPLE_PAIRS + 1]
    return _identified(" ".join(line[:400] for line in sample))


def _identified(text: str) -> str:
    return Language.of(identifier().classify(text)[0]).code
