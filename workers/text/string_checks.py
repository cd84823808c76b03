"""Checks on a user's strings."""

import re
import unicodedata

from workers.base.errors import BadInput

_SURROGATE = re.compile("[\ud800-\udfff]")


def is_blank(text: str) -> bool:
    """White space and invisible marks only. A model given such a line would invent a sentence."""
    return all(character.isspace() or unicodedata.category(character) in ("Cc", "Cf") for character in text)


def check_string(name: str, value: object, limit: int | None = None) -> None:
    if not isinstance(value, str):
        raise BadInput(f"{name} is {type(value).__name__}, not a string.")
    if limit is not None and len(value) > limit:
        raise BadInput(f"{name} has {len(value):,} characters, and the limit is {limit:,}.")
    if _SURROGATE.search(value):
        raise BadInput(f"{name} has a lone surrogate, so it was decoded wrongly somewhere.")
