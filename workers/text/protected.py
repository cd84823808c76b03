"""Finds what is never translated: placeholders, addresses, paths, handles and emoji. Each pattern is linear."""

import re
from typing import Literal, NamedTuple

import regex

from workers.text.edits import blanked
from workers.text.words import LETTER, UNSPACED

_BRACES = r"[$%#]?\{(?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+\}"
# C and POSIX, and what Java, Go, Objective-C, Windows and strftime add. Among them, every letter converts something.
_SIZE = r"(?:\d{1,3}|\*(?:\d{1,2}\$)?)"
_LETTER = r"(?:hh?|ll?|[zjtqLw]|I32|I64|I)?[diouxXfFeEgGaAcCsSpn]|[tT][a-zA-Z](?![a-zA-Z])|[a-zA-Z@]"
_CONVERSION = rf"(?:[-+#0,'(]{{0,4}}| (?=\d{{1,2}}(?:\.\d)?[df]\b)){_SIZE}?(?:\.{_SIZE})?(?:\[\d\])?(?:{_LETTER})"
_ARGUMENT = r"(?:\d{1,2}\$|\([\w.]{1,64}\)|<\w{1,64}>|<|\[\d{1,2}\])?"
# Apple's plural variables, Windows' and Symfony's names, and Qt's and Boost's numbers.
_NAMED = (
    r"(?:\d{1,2}\$)?#@\w{1,64}@|[a-zA-Z_][\w.]{2,63}%(?![%\w])|\d{1,2}![\w.#*-]{1,12}!"
    r"|\d{1,2}%(?![%\w])|L(?:n|\d{1,2})\b"
)
# The first test spares "50%ig", "20%off", "5%-Grenze" and "5%, a record".
_PRINTF = rf"(?!(?<=\d)%(?:-?\p{{L}}{{2}}|[ ,'(]))%(?:%|{_NAMED}|{_ARGUMENT}{_CONVERSION}|\d{{1,2}}(?!\d))"
_VARIABLE = r"(?<![\w$])\$[a-zA-Z_]\w{1,63}+\$?|(?<!\w)__\w{1,64}__(?!\w)|\[\[\w{1,64}\]\]|\$\([A-Z][A-Z\d_]{1,63}+\)"
# Another message, as i18next and Vue I18n include one.
_INCLUDED = r"\$t\([^()]{1,200}+\)|@(?:\.[a-z]{1,16})?:\w{1,64}+(?:\.\w{1,64}+){0,16}"
_TEMPLATE = r"<%[^%<>]{1,200}+%>|(?<!\S):[a-z][a-zA-Z_]{1,63}+(?![\w:])"
# Before a small letter, it is as likely a path or LaTeX.
_ESCAPE = r"(?:\\[nrt](?!\p{Ll}))++"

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
_HANDLE = rf"(?<![{LETTER}_@])@[{LETTER}_]++(?:[.\-][{LETTER}_]++)*+(?:@{_LABEL}(?:\.{_LABEL}){{1,8}})?"
_HASHTAG = rf"(?<![{LETTER}_#&])#(?=[\d_]{{0,32}}\p{{L}})[\w\u200c\u200d]++"

_FILE = rf"[{LETTER}_\-+~$*]++(?:\.[{LETTER}_\-+~*]++)*+"
_NAME = rf"\.{{0,2}}{_FILE}|\.{{1,2}}(?=[\\/])"
# Only a folder that a backslash closes can be known to have spaces in its name, as "Program Files" does.
_FOLDERS = rf"(?:(?:{_NAME})(?: (?:\(x86\)|(?![a-z]|[A-Z]:){_FILE}|and)){{0,3}}\\{{1,2}})*+"
_WINDOWS_PATH = rf"(?:[A-Za-z]:|\\|%\w{{1,64}}%|\.{{1,2}}|HK[A-Z_]{{2,20}})\\{{1,2}}{_FOLDERS}(?:{_NAME})?"
_STEPS = rf"(?:/(?:{_NAME})(?:(?: [A-Z]{_FILE}){{1,3}}(?=/))?)++/?"
_ROOTED_PATH = rf"(?:~|\.{{1,2}}|[A-Za-z]:|\$\w{{1,64}}|[ru](?=/))?{_STEPS}"
_PROJECT_PATH = rf"(?:src|lib|usr|tmp|dist){_STEPS}|(?<![^\s(])\.[a-z]{_FILE}(?:{_STEPS})?"
_SUFFIXES = (
    "txt md rst pdf doc docx xls xlsx ppt pptx odt rtf csv tsv json xml yaml yml toml ini cfg conf log html htm css "
    "js ts py java cpp rb php sh bat exe dll msi apk iso zip gz tar rar jpg jpeg png gif svg webp bmp mp3 mp4 wav "
    "mov avi sql"
)
_SUFFIX = rf"\.(?:{'|'.join(_SUFFIXES.split())}|{'|'.join(_SUFFIXES.upper().split())})(?!{LETTER})"
# "and/or" and "he/she/they" are words.
_RELATIVE_PATH = (
    rf"(?:(?:{_NAME})[\\/]){{0,32}}(?:{_NAME}|\*)(?<={_SUFFIX})|(?:{_FILE}\\){{1,32}}(?![nrt]\P{{Ll}}|[nrt]$){_FILE}"
)
_PATH = rf"(?<![{LETTER}_\-+~$*./\\<])(?:{_WINDOWS_PATH}|{_ROOTED_PATH}|{_RELATIVE_PATH}|{_PROJECT_PATH})"
_IDENTIFIER = r"(?<!\w)[a-zA-Z][a-zA-Z\d]*+(?:_[a-zA-Z\d]++)++(?!\w)"

_FACE = r"(?<![\w:]):(?:[a-z][\w+\-]{1,48}|[+\-]1|100):(?!\w)|(?<!\S)(?:[:;]-?[()DP]|<3)(?![\w(])"
_PICTURE = r"[\p{ExtPict}\p{EMod}][\p{EMod}\ufe0e\ufe0f\U000e0020-\U000e007f]*+"
EMOJI = rf"\p{{Regional_Indicator}}{{1,2}}|[#*0-9]\ufe0f?\u20e3|{_PICTURE}(?:\u200d{_PICTURE})*+"

_PROTECTED = regex.compile(
    rf"(?V1)(?P<sign>{EMOJI}|{_FACE})|(?P<address>{_URL}|{_EMAIL}|{_DOMAIN}(?:(?=/|[?#]\w){_URL_REST}|/)?"
    rf"|{_HANDLE}|{_HASHTAG}|{_PATH}|{_IDENTIFIER})"
    rf"|(?P<placeholder>{_BRACES}|{_PRINTF}|{_INCLUDED}|{_VARIABLE}|{_TEMPLATE})"
    rf"|(?P<sign>{_ESCAPE}|[{{}}]|\[\d{{1,3}}\])"
)
_UNCHANGEABLE = regex.compile(rf"(?V1){EMOJI}|{_URL}|{_EMAIL}|{_DOMAIN}|[{{}}]")
# Plain text, which is most text, is passed over after this one cheap search.
_HINT = re.compile(r"[{}\[%@#$/\\_<©®\u203c-\u3299\U0001f000-\U0001ffff]|[.:;](?=\S)")
_UNNUMBERED = regex.compile(rf"%(?:{_NAMED}|\(\w+\)|n\b)(*SKIP)(*FAIL)|%{_CONVERSION}|\{{(?:[!:][^{{}}]*+)?\}}")
_CONVERTS = regex.compile(rf"%(?!{_NAMED}|n\b)(?:%|{_ARGUMENT}{_CONVERSION})")
_NUMBER = re.compile(
    r"%[^a-zA-Z]*(?:\(.*\))?[\d.hlzjq]*[difu]|%L?n|%L\d+|\W+(?:n|num\w*|\w*[cC]ount|.*:.{0,8}[df]|\w+, *number.*)\W+"
)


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


def unchangeable_texts(text: str) -> list[str]:
    """What not even a glossary may translate, as it may a hashtag, a file's name or an identifier."""
    spans = ((text[found.start : found.end], found.kind) for found in find_protected(text))
    return [shown for shown, kind in spans if kind == "placeholder" or _UNCHANGEABLE.match(shown)]


def is_filled_in_order(text: str) -> bool:
    """Holds a placeholder such as %s or {}, which takes whichever argument comes next."""
    return _UNNUMBERED.search(text) is not None


def is_printf(placeholder: str) -> bool:
    """Whether printf fills it in, which takes any other percent sign for a conversion too."""
    return _CONVERTS.match(placeholder) is not None


def is_number(placeholder: str) -> bool:
    """As far as its conversion or its name tells: %d, {count}, {price:.2f}."""
    return len(placeholder) < 64 and _NUMBER.fullmatch(placeholder) is not None


def blank_protected(text: str, source: str = "") -> str:
    """Spaces in place of all that is protected, so that offsets still hold.

    Words of `source` stay that look like a path only for want of what stood before them, as "/tools" of "@acme/tools".
    """

    def is_copied(found: Protected) -> bool:
        return text[found.start] in "/." and text[found.start : found.end] in source

    while spans := [(found.start, found.end) for found in find_protected(text) if not is_copied(found)]:
        text = blanked(text, spans)
    return text
