"""Which language a text is in, given those that are expected. docs/serving.md has the measured rates."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import regex

from workers.base.language import Language
from workers.text.markup import Page
from workers.text.protected import blank_protected

# Scores are log-likelihoods over the root of the text's length, as in the identifier's own probabilities.
EXPECTED_HEAD_START = 2.0
# Names and loan words in news and interface strings stay below one of these two.
CLEAR_LEAD = 5.0
MIN_CLEAR_BYTES = 20
# With this much in an expected language, the rest is taken for quotations and names.
MIN_EXPECTED_SHARE = 0.25
WINDOWS, WINDOW_CHARACTERS = 10, 200

_NO_LANGUAGE = "zxx"
# The identifier takes these for one another, so none is ever called foreign to the rest.
_KIN = (
    {"no", "nn", "da"},
    {"bs", "hr", "sr"},
    {"id", "ms"},
    {"zh", "yue", "wuu"},
    {"ar", "arz", "ary"},
    {"he", "hbo"},
    {"en", "pcm"},
)
_LABELS = {"nb": "no"}
_KNOWN_IN_TWO_SCRIPTS = ("sr", "uz", "zh")
# Unicode has one script for both, and these encodings hold the characters of one each.
_CHINESE_ENCODINGS = {"Hans": "gb2312", "Hant": "big5"}
_NO_EVIDENCE = regex.compile(r"<[^<>]{1,200}>|[\d_\ufffc]")
_LATIN = regex.compile(r"\p{Latin}[\p{Latin}\p{M}\p{P} ]*")
_LETTER = regex.compile(r"\p{L}")


class Guess(NamedTuple):
    language: str
    confidence: float  # from 0 to 100


class Reading:
    """What the identifier makes of some prose. Each `expected` is a list of language tags, in any spelling."""

    def __init__(self, prose: str) -> None:
        self._prose = _sample(" ".join(prose.split()))
        self._scores = _scores(self._prose)

    @property
    def is_short(self) -> bool:
        return len(self._prose.encode()) < MIN_CLEAR_BYTES

    def guesses(self, expected: Sequence[str]) -> list[Guess]:
        """Best first, and an expected language as it was spelled. There are none for a text without words."""
        tags = {_label(tag): tag for tag in reversed(self._by_script(expected))}
        weights = {code: score + EXPECTED_HEAD_START * (code in tags) for code, score in self._scores.items()}
        most = max(weights.values(), default=0)
        total = sum(math.exp(weight - most) for weight in weights.values())
        return [
            Guess(tags.get(code, code), round(100 * math.exp(weights[code] - most) / total, 1))
            for code in sorted(weights, key=weights.__getitem__, reverse=True)
            if code != _NO_LANGUAGE
        ]

    def likeliest(self, expected: Sequence[str]) -> Guess:
        """The first, with no confidence, if nothing speaks for any."""
        return next((guess for guess in self.guesses(expected) if guess.language in expected), Guess(expected[0], 0))

    def foreign_language(self, expected: Sequence[str]) -> str | None:
        """The text's language, if that is clearly none of those expected ones that `is_known`."""
        labels = set(filter(None, map(_label, expected)))
        labels = labels.union(*(kin for kin in _KIN if kin & labels))
        if self.is_short or _lead(self._scores, labels) < CLEAR_LEAD:
            return None
        parts = [(len(part.encode()), scores) for part in _parts(self._prose) if (scores := _scores(part))]
        fitting = sum(size for size, scores in parts if _lead(scores, labels) < EXPECTED_HEAD_START)
        if fitting >= MIN_EXPECTED_SHARE * sum(size for size, _ in parts):
            return None
        return max(self._scores, key=self._scores.__getitem__)

    def _by_script(self, tags: Sequence[str]) -> list[str]:
        """The identifier does not tell `sr-Latn` from `sr-Cyrl`, nor `zh-Hans` from `zh-Hant`."""

        def letters(tag: str) -> int:
            language = Language.of(tag)
            if language.code not in _KNOWN_IN_TWO_SCRIPTS or not is_known(tag):
                return 0
            if encoding := _CHINESE_ENCODINGS.get(language.script or ""):
                return len(self._prose.encode(encoding, "ignore"))
            return len(regex.findall(r"\p{Latin}" if language.script == "Latn" else r"\p{Cyrillic}", self._prose))

        return sorted(tags, key=letters, reverse=True)


def prose_of(text: str, is_html: bool = False) -> str:
    """A sample of the words, without markup, code, addresses, placeholders and numbers."""
    if is_html:
        unknown = Language.of("und")
        text = " ".join(passage.text for passage in Page(text, unknown, unknown).passages)
    return " ".join(_NO_EVIDENCE.sub("", blank_protected(_sample(text))).split())


def is_known(tag: str) -> bool:
    """Text in any other language is given an arbitrary one."""
    return _label(tag) is not None


@cache
def identifier() -> Any:
    """Loading takes about a second."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)


@cache
def _codes() -> dict[str, str]:
    return {label: Language.of(label).code for label in identifier().labels}


def _label(tag: str) -> str | None:
    language = Language.of(tag)
    code = _LABELS.get(language.code, language.code)
    is_usual_script = language.script == Language.of(language.code).script or code in _KNOWN_IN_TWO_SCRIPTS
    return code if is_usual_script and code in _codes().values() else None


def _scores(prose: str) -> dict[str, float]:
    if not _LETTER.search(prose):
        return {}
    ranked, codes, scale = identifier().rank(prose), _codes(), math.sqrt(len(prose.encode()))
    has_features = ranked[0][1] > ranked[-1][1]
    return {codes[label]: score / scale for label, score in ranked} if has_features else {}


def _lead(scores: dict[str, float], labels: set[str]) -> float:
    """Of the best language over the best of `labels`."""
    return max(scores.values()) - max(scores[label] for label in {*labels, _NO_LANGUAGE}) if scores and labels else 0


def _sample(text: str) -> str:
    """From all along the text, since its beginning may be a licence or a quotation."""
    if len(text) <= WINDOWS * (WINDOW_CHARACTERS + 1):
        return text
    starts = (number * len(text) // WINDOWS for number in range(WINDOWS))
    return " ".join(text[start : start + WINDOW_CHARACTERS] for start in starts)


def _parts(prose: str) -> Iterator[str]:
    """Latin letters go apart from the others, of which a few outweigh a whole sentence."""
    for start in range(0, len(prose), WINDOW_CHARACTERS):
        window = prose[start : start + WINDOW_CHARACTERS]
        yield from ("".join(_LATIN.findall(window)), _LATIN.sub("", window))
