"""Characters that no reader sees, and that make one word look like another to a model."""

import regex

from workers.text.edits import Edit, Edits
from workers.text.protected import EMOJI

# In these scripts a joiner only sets a ligature, and a variation selector does nothing.
_PLAIN = r"[\p{Latin}\p{Greek}\p{Cyrillic}\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Common}]"
_SHAPED = rf"[[\p{{L}}\p{{M}}]--{_PLAIN}--[\u0300-\u036f]]"
_SPACED_BY_MARK = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_VARIANT = r"[\ufe00-\ufe0f\U000e0100-\U000e01ef]"
_MEANINGFUL = (
    rf"{EMOJI}|(?<={_SHAPED})[\u200c\u200d\u034f\u180b-\u180f]|\u200d(?={_SHAPED})|(?<=\p{{Han}}){_VARIANT}"
    rf"|(?<={_SPACED_BY_MARK})\u200b(?={_SPACED_BY_MARK})"
)
_INVISIBLE = regex.compile(rf"(?V1)(?:{_MEANINGFUL})(*SKIP)(*FAIL)|[[\p{{DI}}\p{{Cc}}]--\s--[\x1c-\x1f]]")
_MAYBE_INVISIBLE = regex.compile(r"(?V1)[[\p{DI}\p{Cc}]--\s]")


def invisible_marks(text: str) -> list[Edit]:
    """Removes soft hyphens, direction marks and the like, but not the joiners that Persian or an emoji needs."""
    if (text.isascii() and text.isprintable()) or not _MAYBE_INVISIBLE.search(text):
        return []
    return [Edit(match.start(), match.end(), "") for match in _INVISIBLE.finditer(text)]


def without_invisible_marks(text: str) -> str:
    return Edits(invisible_marks(text)).applied(text)
