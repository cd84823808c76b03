"""A translation ends as its source does: as a question, with a colon, or with nothing, as a heading does."""

import regex

from workers.base.language import Language
from workers.text.sentences import ends_with_abbreviation
from workers.text.small_words import lexicon_of
from workers.tokenizers.familiarity import Vocabulary

# Each script's marks, by the Latin mark that they stand for.
_KINDS = {".": ".。．।॥۔։።။។", "?": "?？؟\u037e፧‽", "!": "!！", ":": ":：", ";": ";；؛", ",": ",，、،", "…": "…"}
_LATIN = str.maketrans({mark: kind for kind, marks in _KINDS.items() for mark in marks})
_MARKS = regex.escape("".join(_KINDS.values()))
_CLOSERS = r"\"'\p{Pi}\p{Pf}\p{Pe}"
_TAIL = regex.compile(rf"[\s{_MARKS}{_CLOSERS}]*+", regex.REVERSE)
_MARK_RUN = regex.compile(rf"\s*+[{_MARKS}]+")
_LAST_WORD = regex.compile(r"[\w.]*+", regex.REVERSE)

_FULL_WIDTH = {".": "。", "?": "？", "!": "！", ":": "：", ";": "；", ",": "，"}
_DANDA, _NO_STOP = {".": "।"}, {".": ""}
_BY_SCRIPT = {
    **dict.fromkeys(["Hans", "Hant", "Hani"], _FULL_WIDTH),
    "Jpan": _FULL_WIDTH | {",": "、"},
    "Arab": {"?": "؟", ";": "؛", ",": "،"},
    "Grek": {"?": ";", ";": "·"},
    **dict.fromkeys(["Deva", "Beng", "Guru"], _DANDA),
    **dict.fromkeys(["Thai", "Laoo"], _NO_STOP),
    "Armn": {".": "։"},
    "Ethi": {".": "።"},
    "Khmr": {".": "។"},
    "Mymr": {".": "။"},
}
_BY_LANGUAGE = {"fr": {mark: f"\xa0{mark}" for mark in "?!:;"}, "ur": {".": "۔"}, "mr": {".": "."}}
_OPENING = {"es": {"?": "¿", "!": "¡"}}


def ending_of(sentence: str, language: Language) -> str | None:
    """Its last marks in Latin spelling, or "" for none. None if that says nothing of how a translation should end."""
    marks, words = _split(sentence, language)
    if marks == "." and lexicon_of(language).is_abbreviation(_LAST_WORD.match(words)[0]):
        return None
    return marks if marks or _spelled(".", language) else None


def without_unknown_ending(sentence: str, vocabulary: Vocabulary) -> str:
    """A model that never saw a question mark reads a full stop in its place."""
    tail = _TAIL.match(sentence)
    assert tail is not None
    marks = _MARK_RUN.search(sentence, tail.start())
    if not marks or vocabulary.knows(marks[0]) or not vocabulary.knows("."):
        return sentence
    return f"{sentence[: marks.start()]}.{sentence[marks.end() :]}"


def with_ending(translation: str, ending: str | None, language: Language) -> str:
    """Only its end changes."""
    if ending is None or (ending == "." and translation.endswith(".")):
        return translation
    marks, words = _split(translation, language)
    # People leave the question mark out, so a model may rightly add one.
    if not words or _kind(marks) == _kind(ending) or (ending in ("", ".") and "?" in marks):
        return translation
    tail = translation[len(words) :]
    if tail.startswith(".") and not tail.startswith("..") and ends_with_abbreviation(words, language):
        words, tail = words + ".", tail[1:]
    # A quoted question, as in: He asks "Why?".
    runs = list(_MARK_RUN.finditer(tail))
    if not runs:
        return words + tail.rstrip() + _spelled(ending, language)
    return words + _MARK_RUN.sub("", tail[: runs[-1].start()]) + _spelled(ending, language) + tail[runs[-1].end() :]


def opening_mark(translation: str, ending: str | None, language: Language) -> str:
    """Spanish's ¿ or ¡, if it is due and missing."""
    mark = _OPENING.get(language.code, {}).get(_kind(ending or ""), "")
    return "" if mark in translation else mark


def _split(text: str, language: Language) -> tuple[str, str]:
    """The marks at its end, and the text before them and before any closing quote."""
    tail = _TAIL.match(text)
    assert tail is not None
    marks = "".join(character for character in tail[0].translate(_LATIN) if character in _KINDS)
    return marks.replace(";", "?") if language.script == "Grek" else marks, text[: tail.start()]


def _kind(marks: str) -> str:
    marks = marks.replace("...", "…")
    return next((kind for kind in "?!…:;,." if kind in marks), "")


def _spelled(marks: str, language: Language) -> str:
    own = _BY_SCRIPT.get(language.script or "", {}) | _BY_LANGUAGE.get(language.code, {})
    if (kind := _kind(marks)) == "…":
        return "…" if "…" in marks else "..."
    kept = [mark for mark in marks if mark in "?!"] if kind in ("?", "!") else kind
    return "".join(own.get(mark, mark).lstrip("\xa0" if index else "") for index, mark in enumerate(kept))
