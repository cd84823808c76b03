"""Finds what is never translated: placeholders, addresses, emoji and footnote marks. Each pattern is linear."""

import re
from typing import Literal, NamedTuple

import regex

from workers.translation.words import LETTER, UNSPACED

_BRACES = r"[$%#]?\{(?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+\}"
_CONVERSION = r"[-+#0]{0,3}(?:\d{1,3}|\*)?(?:\.(?:\d{1,3}|\*))?(?:hh?|ll?|z)?[sdifFeEgGxXuocpr@]"
# The first test spares "50%ig", "20%off" and "5%-Grenze".
_PRINTF = r"(?!(?<=\d)%-?\p{L}{2})%(?:%|(?:\d{1,2}\$|\([\w.]{1,64}\))?" + _CONVERSION + r"|\d{1,2}(?!\d))"

_IN_URL = rf"[^\s<>\"`(){{}}\[\]\p{{Pi}}\p{{Pf}}„…\p{{So}}\p{{ExtPict}}\p{{EMod}}\p{{C}}{UNSPACED}]"
_URL_GROUP = rf"\({_IN_URL}*+\)|\[{_IN_URL}*+\]|\{{{_IN_URL}*+\}}|\{{\{{{_IN_URL}*+\}}\}}"
_URL_END = rf"[{_IN_URL}--[.,;:!?'*]]"
_URL_REST = rf"(?:[.,;:!?'*]*+(?:(?<=[/=#])[\p{{L}}&&[{UNSPACED}]]++|{_URL_END}|{_URL_GROUP}))++"
_LABEL = rf"[{LETTER}\-]{{1,63}}+"
_URL = rf"(?<![a-zA-Z0-9])(?:[a-zA-Z][a-zA-Z0-9]{{1,15}}://|www\.|mailto:){_URL_REST}"
# Without a scheme, only these endings tell a domain from a missing space. Any will do if a path follows.
_ENDING = rf"(?:com|org|net|edu|gov|io|info|dev|app|ai|eu|uk|de|fr|es|nl|ch|ca|jp|cn)(?:\.[a-z]{{2}})?(?!{LETTER})"
_DOMAIN = rf"(?<![{LETTER}.\-])(?:{_LABEL}\.){{1,8}}(?:{_ENDING}|(?<=\w\w\.)[a-z]{{2,12}}(?=/\w))(?::\d{{2,5}})?"
_EMAIL = rf"(?<![{LETTER}_+\-])[{LETTER}_][{LETTER}_.+'\-]{{0,63}}+@{_LABEL}(?:\.{_LABEL}){{1,8}}"

_PICTURE = r"[\p{ExtPict}\p{EMod}][\p{EMod}\ufe0e\ufe0f\U000e0020-\U000e007f]*+"
_EMOJI = rf"\p{{Regional_Indicator}}{{1,2}}|[#*0-9]\ufe0f?\u20e3|{_PICTURE}(?:\u200d{_PICTURE})*+"

_PROTECTED = regex.compile(
    rf"(?V1)(?P<sign>{_EMOJI})|(?P<address>{_URL}|{_EMAIL}|{_DOMAIN}(?:(?=/|[?#]\w){_URL_REST}|/)?)"
    rf"|(?P<placeholder>{_BRACES}|{_PRINTF})|(?P<sign>[{{}}]|\[\d{{1,3}}\])"
)
# Plain text, which is most text, is passed over after this one cheap search.
_HINT = re.compile(r"[{}\[%@©®\u203c-\u3299\U0001f000-\U0001ffff]|[.:](?=\S)")
_UNNUMBERED = regex.compile(rf"%{_CONVERSION}|\{{(?:[!:][^{{}}]*+)?\}}")
_NUMBER = re.compile(r"%[^a-zA-Z]*(?:\(.*\))?[\d.hlz]*[difu]|\W+(?:n|num\w*|\w*[cC]ount|.*:.{0,8}[df])\W+")


class Protected(NamedTuple):
    start: int
    end: int
    kind: Literal["placeholder", "address", "sign"]


def find_protected(text: str) -> list[Protected]:
    if not _HINT.search(text):
        return []
    return [Protected(match.start(), match.end(), match.lastgroup) for match in _PROTECTED.finditer(text)]


def protected_texts(text: str) -> list[str]:
    return [text[start:end] for start, end, _ in find_protected(text)]


def is_filled_in_order(text: str) -> bool:
    """Holds a placeholder such as %s or {}, which takes whichever argument comes next."""
    return _UNNUMBERED.search(text) is not None


def is_number(placeholder: str) -> bool:
    """As far as its conversion or its name tells: %d, {count}, {price:.2f}."""
    return len(placeholder) < 64 and _NUMBER.fullmatch(placeholder) is not None


def blank_protected(text: str) -> str:
    """Spaces in place of all that is protected, so that offsets still hold."""
    while found := find_protected(text):
        for start, end, _ in found:
            text = text[:start] + " " * (end - start) + text[end:]
    return text
