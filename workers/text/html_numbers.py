"""Numbers whose meaning is in their HTML. Read as text, 10<sup>6</sup> would be 106."""

from typing import Literal, NamedTuple

import regex

_NAME = r"span|sup|sub|del|ins|s|b|i|u|em|strong|small|font|a"
_OPEN = rf"<(?P<name>{_NAME})(?:\s[^<>]{{0,500}}+)?>"
_CLOSE = r"</(?P=name)>"
_DIGITS = r"[\d.,\p{Sc}%+\-−]{1,24}+"
_PIECE = rf"{_OPEN}{_DIGITS}{_CLOSE}"
_HEAD = regex.compile(r"(?r)(?<![\w&#])\p{Sc}?\w{1,12}(?:[.,]\d{1,12}){0,4}")
# 10<sup>6</sup>, 1<sup>st</sup>, m<sup>2</sup> and H<sub>2</sub>O.
_RAISED = (
    rf"(?:(?<=\d)<sup>(?:{_DIGITS}|\p{{L}}{{1,3}})</sup>|(?<=\b(?-i:[cdkm]?m|ft|[nxyz]))<sup>{_DIGITS}</sup>"
    r"|(?<=\w)(?:<sub>\w{1,3}</sub>\w{0,4}+){1,16})"
)
# <span>19</span><span>99</span>, and an old price beside the new.
_ABUTTING = rf"(?:(?<=\d)|{_PIECE})(?:{_PIECE}){{1,16}}"
_FORMULA = regex.compile(rf"(?i){_RAISED}|{_ABUTTING}")
_COUNT = rf"{_OPEN}\d{{1,9}}\+?{_CLOSE}"
# A footnote's number or a button's count would join the word beside it.
_ASIDE = regex.compile(
    r"(?i)<sup(?:\s[^<>]{0,500}+)?>(<a\s[^<>]*+>)?[\d\[\]*†‡,–-]{1,12}(?(1)</a>)</sup>"
    rf"|(?<=\p{{L}}{{3}}(?:</(?:{_NAME})>)?){_COUNT}|{_COUNT}(?=(?:<(?:{_NAME})\b[^<>]{{0,500}}+>)?(?-i:\p{{Lu}}\p{{Ll}}{{2}}))"
)


class SetNumber(NamedTuple):
    kind: Literal["kept", "void"]  # it takes a word's place, or stands between words
    start: int
    end: int


def set_number(source: str, text_start: int, tag_start: int) -> SetNumber | None:
    """The one that this tag belongs to, which may begin in the text before it."""
    if formula := _FORMULA.match(source, tag_start):
        head = _HEAD.match(source, text_start, tag_start)
        return SetNumber("kept", head.start() if head else tag_start, formula.end())
    aside = _ASIDE.match(source, tag_start)
    return SetNumber("void", *aside.span()) if aside else None
