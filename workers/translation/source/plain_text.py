"""Reads plain text into passages: a line, a cell between tabs, or the lines of a wrapped sentence."""

import re
from collections.abc import Iterator
from itertools import pairwise

from workers.base.language import Language
from workers.text.edits import Edit
from workers.text.passages import Mark, Passage, pair_tags
from workers.text.words import space_between
from workers.tokenizers.familiarity import Vocabulary
from workers.translation.requests import TextRequest
from workers.translation.source.hard_wraps import LineGroups, text_span

_LINE = re.compile("[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")
_CELL = re.compile("[^\t\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")
_BROKEN_WORD = re.compile(r"([^\W\d]+)-$")
_WORD = re.compile(r"[^\W\d]*")
# Interface strings have a few tags, such as <b> and <0>, without being HTML.
_TAG = re.compile(r"<(?P<slash>/?)(?P<name>[a-zA-Z][\w.:-]*+|\d{1,3})(?:\s++[\w:-]++=[^<>]*+|\s*+/)?>")


def text_passages(request: TextRequest, language: Language, vocabulary: Vocabulary) -> Iterator[Passage]:
    text, at = request.text, 0
    for lines in _groups(request, language):
        end = at + sum(map(len, lines)) + len(lines) - 1
        if len(lines) > 1:
            yield _with_tags(_joined(lines, at, vocabulary))
        else:
            for match in (_CELL if request.split_sentences else _LINE).finditer(text, at, end):
                yield _with_tags(_passage(match[0], match.start()))
        at = end + 1


def _groups(request: TextRequest, language: Language) -> list[list[str]]:
    lines = request.text.split("\n")
    if request.is_wrapped or len(lines) == 1:
        return [lines]
    if not request.split_sentences:
        return [[line] for line in lines]
    groups = LineGroups(language)
    return [group for line in lines for group in groups.add(line)] + groups.flush()


def _passage(text: str, at: int) -> Passage:
    return Passage(text, range(at, at + len(text)), range(at + 1, at + len(text) + 1))


def _joined(lines: list[str], at: int, vocabulary: Vocabulary) -> Passage:
    passage, spans, start = _passage("\n".join(lines).rstrip(), at), [], 0
    for line in lines:
        if line.strip():
            spans.append([start + edge for edge in text_span(line)])
        start += len(line) + 1
    text = passage.text
    edits, breaks = [Edit(0, spans[0][0], " ")] * (spans[0][0] > 0), []
    for (first, end), (start, last) in pairwise(spans):
        breaks.append((at + end, at + start))
        before, after = text[first:end], text[start:last]
        broken, rest = _BROKEN_WORD.search(before[-64:]), _WORD.match(after)[0]  # type: ignore[index]
        if broken and rest:
            is_one_word = vocabulary.subwords(broken[1] + rest) < sum(map(vocabulary.subwords, (broken[1], rest)))
            edits.append(Edit(end - is_one_word, start, ""))
        else:
            edits.append(Edit(end, start, "" if before.endswith("\xad") else space_between(before, after)))
    passage.breaks = breaks
    return passage.edited(edits)


def _with_tags(passage: Passage) -> Passage:
    """Only those that are closed, or close themselves: <Enter> and <name> are text."""
    if "<" not in passage.text:
        return passage
    tags = []
    for match in _TAG.finditer(passage.text):
        kind = "close" if match["slash"] else "sign" if match[0].endswith("/>") or match["name"] == "br" else "open"
        tags.append((match["name"], Mark(kind, *match.span(), passage.origin(*match.span()))))  # type: ignore[arg-type]
    pair_tags([tag for tag in tags if tag[1].kind != "sign"])
    passage.marks = [mark for _, mark in tags if mark.kind != "open" or mark.partner]
    edits = [Edit(mark.start, mark.end, " " * (mark.kind == "sign")) for mark in passage.marks]
    return passage.edited(edits, are_marks=True)
