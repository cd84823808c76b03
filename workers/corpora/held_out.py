"""Recognises a dev or test sentence in training text, also where it is typed or tokenised in another way."""

import unicodedata
from collections.abc import Sequence

import regex

from workers.base.pair import Pair

# Turkish İ folds to an i with a further dot.
_NOT_WORDING = regex.compile(r"(?V1)[[^\p{L}\p{M}\p{N}]\u0307]+")
# Deleting these first leaves most sentences nothing else to delete, and is six times as fast.
_ASCII_NOT_WORDING = bytes(code for code in range(128) if not chr(code).isalnum())


def wording(text: str) -> str:
    """The letters and digits, without case. A text that has none is known by its other characters."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("ı", "i")
    rest = folded.encode().translate(None, _ASCII_NOT_WORDING).decode()
    return rest if rest.isalnum() else _NOT_WORDING.sub("", rest) or "".join(folded.split())


class HeldOut:
    def __init__(self, pairs: Sequence[Pair]) -> None:
        self._sources = frozenset(wording(pair.source) for pair in pairs)
        self._targets = frozenset(wording(pair.target) for pair in pairs)

    def overlaps(self, source: str, target: str) -> bool:
        return bool(self._sources) and (wording(source) in self._sources or wording(target) in self._targets)
