"""Text that looks the same can be typed in many ways. A model is given the way that it knows."""

import re
import unicodedata
from functools import lru_cache

import regex

from workers.base.language import Language
from workers.text.edits import Edit
from workers.tokenizers.familiarity import Vocabulary

_UNUSUAL = regex.compile(
    r"(?V1)(?P<space>[\s\x1c-\x1f]{2,}|[[\s\x1c-\x1f]--[ ]])|(?P<apostrophe>(?<=\w)['’‘ʼ´`′](?=\p{L}))"
    r"|(?=[^\x00-\x7f]|[\"']|.\p{M})\X"
)
_MAYBE_UNUSUAL = re.compile(r"[^ !#-&(-_a-~]|  ")
# French sets these off with a no-break space.
_SET_OFF = re.compile(r"(?<=«)[\xa0\u202f]|[\xa0\u202f](?=[!?:;»%])")
# Ligatures, and the letters of PDFs and of "fancy text". They are poor ways to write a word even if a model saw some.
_DISPLAY_FORM = re.compile("[\u0132\u0133\ufb00-\ufdef\ufe70-\ufefc\U0001d400-\U0001d7ff]")

_DOUBLE_QUOTES, _SINGLE_QUOTES = '"“”„‟«»″〝〞＂', "'‘’‚‛‹›′＇"
_LOOK_ALIKES = dict.fromkeys("‐‑‒−", "-") | dict.fromkeys("–—―", "–—-")
_OWN_QUOTES = {
    **dict.fromkeys(["de", "cs", "sk", "sl", "bg", "lt", "et", "is"], "„“"),
    **dict.fromkeys(["pl", "hu", "ro", "hr"], "„”"),
    **dict.fromkeys(["fr", "es", "it", "ca", "ru", "uk", "be", "el", "nb", "no", "fa", "ar", "hy"], "«»"),
    **dict.fromkeys(["sv", "fi"], "””"),
    "ja": "「」",
}


def quotes_of(language: Language) -> str:
    """The one that opens and the one that closes."""
    return _OWN_QUOTES.get(language.code, "“”")


class Spelling:
    def __init__(self, vocabulary: Vocabulary, language: Language) -> None:
        self._vocabulary, rank = vocabulary, vocabulary.character_rank
        quotes = quotes_of(language)
        # Both, since one alone may be in the vocabulary for the target's sake, as the “ that closes in German.
        self._quotes = quotes if vocabulary.knows(quotes) else '""'
        self._apostrophes = "’'" if rank("’") < rank("'") else "'"
        self._character = lru_cache(4096)(self._best_form)

    def edits(self, sentence: str) -> list[Edit]:
        if not _MAYBE_UNUSUAL.search(sentence):
            return []
        edits = (Edit(match.start(), match.end(), self._form(match)) for match in _UNUSUAL.finditer(sentence))
        return [edit for edit in edits if edit.text != sentence[edit.start : edit.end]]

    def _form(self, match: "regex.Match[str]") -> str:
        typed, sentence, knows = match[0], match.string, self._vocabulary.knows
        if match["space"]:
            return typed if len(typed) == 1 and knows(typed) and _SET_OFF.match(sentence, match.start()) else " "
        if match["apostrophe"] or typed in _SINGLE_QUOTES:
            if typed == "ʼ" and knows(typed):  # a letter in Ukrainian and others
                return typed
            return typed if typed in self._apostrophes and knows(typed) else self._apostrophes[0]
        if typed in _DOUBLE_QUOTES:
            if typed in self._quotes or (typed == '"' and knows(typed)):
                return typed
            before, after = sentence[match.start() - 1 : match.start()], sentence[match.end() : match.end() + 1]
            closes = not after.isalnum() and bool(before.strip(" (["))
            return self._quotes[closes]
        return self._character(typed)

    def _best_form(self, typed: str) -> str:
        composed, plain = unicodedata.normalize("NFC", typed), unicodedata.normalize("NFKC", typed)
        if unicodedata.category(typed[0]) in ("No", "So", "Sk"):  # ², ½ and ™ would say something else
            plain = composed
        usual = plain if _DISPLAY_FORM.match(typed) else composed
        forms = [usual, unicodedata.normalize("NFD", usual), plain, typed, *_LOOK_ALIKES.get(typed, "")]
        return next(filter(self._vocabulary.knows, forms), plain if typed[0].isalnum() else composed)
