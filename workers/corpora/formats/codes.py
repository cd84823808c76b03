"""What an inline code of TMX or XLIFF stands for, as far as its attributes and the markup in it tell."""

import html
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from workers.corpora.mends import Mend
from workers.text.protected import protected_texts

MAX_PLACEHOLDER_CHARACTERS = 80
# The start of a code's markup tells what it is.
MAX_MARKUP_CHARACTERS = 1000
# Stands for a superscript between digits, which would otherwise make 106 of a million.
EXPONENT = "^"


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Names of HTML, Word, OpenDocument and RTF markup, and the types that the two standards and their tools give to codes.
_BREAKS = _names(
    "lb pb cb br cr tab ptab line par linebreak newline softreturn pagebreak space nbsp text:s "
    "h1 h2 h3 h4 h5 h6 p div li ul ol dl dt dd tr td th table hr blockquote paragraph listitem"
)
_NOTES = _names("fnote enote fn note footnote endnote footnotereference endnotereference index indexterm")
_FORMATTING = _NOTES | _names(
    "fmt b i u em strong span font sub sup small big mark strike a link cf rpr bold italic ulined underlined color "
    "scap bookmark bookmarkstart bookmarkend prooferr comment softpagebreak lastrenderedpagebreak wbr"
)
_RAISED = _names("sup super superscript")
_VALUES = _names("var variable date time")
_CHARACTERS = {
    **dict.fromkeys(["nobreakhyphen", "nonbreakinghyphen", "\\_"], "-"),
    **dict.fromkeys(["softhyphen", "optionalhyphen", "\\-"], ""),
    "emdash": "—",
    "endash": "–",
    "lquote": "‘",
    "rquote": "’",
    "ldblquote": "“",
    "rdblquote": "”",
}

_TELLING = _names("id x type ctype subType equiv equiv-text disp")
_ELEMENT = re.compile(r"</?([\w:.-]+)")
_TAG = re.compile(r"<[^<>]*>?")
_RTF_WORD = re.compile(r"\\([a-z]+)")
_WHITE_SPACE = re.compile(r"(?:\s|\\[nrt~]|nbsp)+")
_MEMOQ_VALUE = re.compile(r'<mq:(ch|rxt|rxt-req)\s[^>]*?\bval="([^"]*)"')
_MARKDOWN = re.compile(r"[*_`~{}\[\]!]+|\]\(.*|<!--.*", re.DOTALL)
# Angular names its codes for what they are. Trados's locked text is kept in a unit of its own.
_NAMED_BREAK = re.compile(r"LINE_BREAK(_\d+)?")
_NAMED_HALF = re.compile(r"(START|CLOSE)_[A-Z_\d]+")
_NAMED_VALUE = re.compile(r"(INTERPOLATION|PH|ICU)(_\d+)?|locked\d+")
_ICU_CHOICE = re.compile(r",\s*(plural|select)")


class Code(NamedTuple):
    kind: Mend
    id: str = ""
    markup: str = ""  # what the original document has in its place

    @property
    def placeholder(self) -> str | None:
        """Its markup, if that is a placeholder which translation keeps whole."""
        return self.markup if _is_placeholder(self.markup) else None


def read_code(attributes: Mapping[str, str], markup: str, is_half: bool) -> Code | str:
    """A string is the character that the code stands for. `is_half` says that it opens or closes a stretch of text."""
    telling = tuple((key, value[:MAX_MARKUP_CHARACTERS]) for key, value in attributes.items() if key in _TELLING)
    return _read_code(telling, markup[:MAX_MARKUP_CHARACTERS], is_half)


# A file uses the same few codes again and again.
@lru_cache(maxsize=4096)
def _read_code(telling: tuple[tuple[str, str], ...], markup: str, is_half: bool) -> Code | str:
    attributes = dict(telling)
    identity = attributes.get("id") or attributes.get("x", "")
    markup, is_character = _plain_markup(markup)
    names = _markup_names(markup)
    types = {_simple(attributes[key]) for key in ("type", "ctype", "subType") if key in attributes}
    name = attributes.get("equiv") or identity
    is_note = bool(_NOTES & {*names[:1], *types})
    # Filters merge neighbouring codes, as in `<b>%s</b>`, and hide text that is not to be translated in one.
    enclosed = _TAG.sub("", markup).strip() if markup.startswith("<") and names and not is_half and not is_note else ""
    if _is_placeholder(enclosed):
        return Code(Mend.PLACEHOLDER, identity, enclosed)
    if not is_note and (_BREAKS & {*names, *types} or _WHITE_SPACE.fullmatch(markup) or _NAMED_BREAK.fullmatch(name)):
        return Code(Mend.BREAK, identity)
    if is_half and {*names[:1], *types} & _RAISED and not markup.lstrip().startswith("</"):
        return Code(Mend.FORMATTING, identity, EXPONENT)
    if is_half or _NAMED_HALF.fullmatch(name):
        return Code(Mend.FORMATTING, identity)
    if known := next(filter(_CHARACTERS.__contains__, (markup, *names[:1], *types)), None):
        return _CHARACTERS[known]
    if is_character:
        return markup
    markup = markup.strip()
    if markup == f"{{{identity}}}":  # several tools show every code as its number, whatever it stands for
        return Code(Mend.UNKNOWN_CODE, identity, markup)
    is_rtf = markup.startswith(("\\", "{\\"))
    is_spelled_out = markup[:1].isalpha() and markup in (attributes.get("equiv-text"), attributes.get("disp"))
    if _VALUES & types or _NAMED_VALUE.fullmatch(name) or is_spelled_out or (not is_rtf and _is_placeholder(markup)):
        return Code(Mend.PLACEHOLDER, identity, markup)
    is_formatting = _FORMATTING & {*names[:1], *types} or is_rtf or markup.startswith("</")
    if (is_formatting and not any(map(str.isalnum, enclosed))) or _MARKDOWN.fullmatch(markup):
        return Code(Mend.FORMATTING, identity)
    return Code(Mend.UNKNOWN_CODE, identity, markup)


def _plain_markup(markup: str) -> tuple[str, bool]:
    """Without the tools' wrapping, and whether it spells one character of the text."""
    memoq = _MEMOQ_VALUE.match(markup)
    # memoQ writes {} for a code of which it says nothing.
    markup = memoq[2] if memoq else "" if markup == "{}" else markup
    # Filters escape markup once more than the file's XML needs, or twice.
    plain = html.unescape(html.unescape(markup))
    return plain, len(plain) == 1 and (plain != markup or not plain.isascii() or bool(memoq and memoq[1] == "ch"))


def _markup_names(markup: str) -> list[str]:
    pattern = _ELEMENT if markup.lstrip().startswith("<") else _RTF_WORD
    return [name if name in _BREAKS else _simple(name) for name in pattern.findall(markup)]


def _simple(name: str) -> str:
    """`x-html-br`, `w:br` and OmegaT's `br2` are all `br`."""
    return re.sub(r"^(.*:|x-html-|x-)|[-_]|(?<=br)\d+", "", name.lower())


@lru_cache(maxsize=4096)
def _is_placeholder(markup: str) -> bool:
    is_simple = len(markup) <= MAX_PLACEHOLDER_CHARACTERS and not _ICU_CHOICE.search(markup)
    return is_simple and not markup[:1].isalpha() and protected_texts(markup) == [markup]
