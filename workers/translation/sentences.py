"""Finds sentences with sentencex, and mends the cases in which it would cost a translation its words."""

import re
from collections.abc import Iterator

import sentencex

from workers.translation.words import Span

# sentencex takes quadratic time on some text, so it is shown this much at once.
WINDOW = 1_000

# It never splits inside quotes or brackets, and a model given several sentences drops the later ones.
_HIDE_QUOTES = str.maketrans(dict.fromkeys("\"“”„«»‹›‘’‚'()[]「」『』（）", " "))
_GAP = re.compile(r"(?:\S*+\s+[»›](?=\s))?\S*+(\s)")
_CLOSERS = re.compile(r"[”’」』）)]*")
_INITIALS = re.compile(r"\w\.-?\w\.$")
# Its French list lacks the titles.
_FRENCH_TITLE = re.compile(r"\b(?:[A-Z]|MM|Mmes?|Mlles?|Mgr|Me|Drs?|Pr|Ste?)\.$")
_INNER_STOP = re.compile(r"[^\w\s,'\-](?=.)")


def sentence_spans(text: str, language: str) -> list[Span]:
    """Of one line. They leave out the white space between sentences, and nothing else."""
    language = re.split("[-_]", language)[0].lower()
    cuts = list(_cuts(text, language)) if _INNER_STOP.search(text) else []
    spans = (trimmed(text, start, end) for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True))
    return [(start, end) for start, end in spans if start < end]


def trimmed(text: str, start: int, end: int) -> Span:
    part = text[start:end]
    return end - len(part.lstrip()), start + len(part.rstrip())


def _cuts(text: str, language: str) -> Iterator[int]:
    for end, following in _proposals(text.translate(_HIDE_QUOTES), language):
        before, after = text[max(0, end - 8) : end], text[following : following + 1]
        if after in ",;:" or (after.islower() and (_INITIALS.search(before) or text[end:following].strip())):
            continue
        if language == "fr" and _FRENCH_TITLE.search(before):
            continue
        if gap := _GAP.match(text, end, following):
            yield gap.start(1)
        elif not before.isascii() and not before[-1].isascii():  # such as 。, which no space follows
            yield _CLOSERS.match(text, end, following).end()  # type: ignore[union-attr]


def _proposals(text: str, language: str) -> Iterator[Span]:
    """Where a sentence ends, and where the next begins."""
    start = 0
    while True:
        *complete, _ = sentencex.segment(language, text[start : start + WINDOW]) or [""]
        last_window = start + WINDOW >= len(text)
        for sentence in complete:
            if sentence.strip():
                yield start + len(sentence.rstrip()), start + len(sentence)
            start += len(sentence)
        if last_window:
            return
        if not complete:
            start = max(text.rfind(" ", start, start + WINDOW - 50), start + WINDOW // 2)
