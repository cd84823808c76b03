"""Tells hard-wrapped prose from lists, captions and files of one sentence a line. In doubt, lines stay apart."""

import re
from collections import deque
from enum import IntEnum

from workers.base.language import Language
from workers.text.icu import opens_a_message
from workers.text.invisible_marks import without_invisible_marks
from workers.text.small_words import folded, lexicon_of
from workers.text.words import Span
from workers.translation.source.endings import ending_of

MAX_JOINED_LINES = 200
MIN_WIDTH, MAX_WIDTH = 15, 200
# Below this width, a capital at a line's start more likely begins a label than a noun.
NARROW = 30
# A line is full if the next word would have taken it past this share of the width. People wrap by hand too.
FULL = 0.9
REMEMBERED_LINES = 50
# Fewer words than this, after a line that lacks its full stop, are hardly a sentence of their own.
MIN_SENTENCE_WORDS = 4

BULLET = re.compile(r"\s*(?:[-*•‣◦▪–—]|#{1,6}|>+|\d{1,3}\)|\(\d{1,3}\)|[a-z]\))\s")
_ITEM = re.compile(rf"{BULLET.pattern}|\s*(?:\d{{1,3}}\.\s|[-*•|]|[A-Z]\w{{1,20}}:\s)")
# An indent, or what a mail program or a comment puts before each line.
_MARGIN = re.compile(r"\s*(?:(?:>\s*)+|(?://+|#)\s+)?")
_BARRIER = re.compile("[\t\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_PLAIN_END = re.compile(r"[a-z]{5}[.?!]$")


class _Break(IntEnum):
    """How much a line end looks like a wrap."""

    NO = 0
    MAYBE = 1  # if others around it are
    LIKELY = 2
    SURE = 3


def text_span(line: str) -> Span:
    """Without margins."""
    return _MARGIN.match(line).end(), len(line.rstrip())  # type: ignore[union-attr]


class LineGroups:
    """Takes lines one by one, and gives back those that belong together as soon as that is known."""

    def __init__(self, language: Language) -> None:
        self._language, self._lexicon = language, lexicon_of(language)
        self._held: list[str] = []
        self._open_braces = 0  # of an ICU message that goes on
        self._widths: deque[int] = deque(maxlen=REMEMBERED_LINES)  # of the paragraph's lines so far
        self._since_wrap = REMEMBERED_LINES

    @property
    def is_waiting(self) -> bool:
        return bool(self._held)

    def add(self, line: str) -> list[list[str]]:
        if self._open_braces or opens_a_message(line):
            return self._add_to_message(line)
        groups = self.flush() if self._held and not self._may_follow(self._held[-1], line) else []
        self._held.append(line)
        if len(self._held) == MAX_JOINED_LINES or not self._may_go_on(line):
            groups += self.flush()
        return groups

    def flush(self) -> list[list[str]]:
        lines, self._held = self._held, []
        is_unfinished, self._open_braces = self._open_braces > 0, 0
        groups = [[line] for line in lines] if len(lines) < 2 or is_unfinished else self._grouped(lines)
        for group in groups:
            self._since_wrap = 0 if len(group) > 1 else self._since_wrap + 1
            if not group[0].strip():
                self._widths.clear()
            self._widths.extend(self._widths_of(group))
        return groups

    def _add_to_message(self, line: str) -> list[list[str]]:
        groups = [] if self._open_braces else self.flush()
        self._held.append(line)
        self._open_braces = max(0, self._open_braces + line.count("{") - line.count("}"))
        if not self._open_braces:
            groups, self._held = [*groups, self._held], []
        return groups + self.flush() if len(self._held) == MAX_JOINED_LINES else groups

    def _may_go_on(self, line: str) -> bool:
        if _PLAIN_END.search(line[-6:]) or not MIN_WIDTH <= len(line) <= MAX_WIDTH or _BARRIER.search(line.strip()):
            return False
        return (len(self._words(line)) > 1 or not self._language.is_spaced) and not self._is_finished(line)

    def _may_follow(self, line: str, following: str) -> bool:
        margin, own = (each[: text_span(each)[0]].strip() for each in (line, following))
        rest = following[text_span(following)[0] :]
        if not rest.strip() or margin != own or len(following) > MAX_WIDTH or _BARRIER.search(rest.rstrip()):
            return False
        return not _ITEM.match(rest) or self._words(line)[-1] in self._lexicon.danglers

    def _is_finished(self, line: str) -> bool:
        text = without_invisible_marks(line)
        if (ending := ending_of(text, self._language)) is None:
            return text.rstrip().endswith(".") and folded(self._words(text)[-1][:-1]) not in self._lexicon.titles
        return ending not in ("", ",")

    def _grouped(self, lines: list[str]) -> list[list[str]]:
        own = max(self._widths_of(lines), default=0)
        width = max(own, *self._widths, 0)
        groups, chain, breaks = [], [lines[0]], []
        for index, following in enumerate(lines[1:], 1):
            kind = self._break(lines[index - 1], following, own, width, is_last=index == len(lines) - 1)
            if kind:
                chain.append(following)
                breaks.append(kind)
            else:
                groups += self._settled(chain, breaks)
                chain, breaks = [following], []
        return groups + self._settled(chain, breaks)

    def _break(self, line: str, following: str, own_width: int, width: int, is_last: bool) -> _Break:
        lexicon, words, next_words = self._lexicon, self._words(line), self._words(following)
        last, first = words[-1], next_words[0].lstrip("(\"'“„‘«")
        reach = len(line.rstrip()) + 1 + (len(next_words[0]) if self._language.is_spaced else 1)
        is_full, has_case = reach > FULL * width, line != line.upper()
        # Not the A of "Plan A", but that of "It rains. A".
        is_plain = last.islower() or not has_case or (len(words) > 1 and self._is_finished(words[-2]))
        dangles = is_plain and folded(last) in lexicon.danglers
        dangles |= last.endswith(".") or (last.endswith(("-", "\xad")) and len(last) > 2)
        if first[:1].islower():
            leans = last in lexicon.links or last.endswith((",", *lexicon.link_endings))
            is_short = is_last and len(next_words) < MIN_SENTENCE_WORDS
            if dangles or (leans and reach > FULL * own_width):
                return _Break.SURE if dangles else _Break.LIKELY
            is_new = first in lexicon.openers and first not in lexicon.links
            return _Break.NO if not is_full else _Break.MAYBE if is_new and not is_short else _Break.LIKELY
        if has_case and first.istitle() and folded(first) in lexicon.openers and first != "I":
            return _Break.NO
        # An adjective between its article and its noun.
        dangles |= lexicon.capitalises_nouns and last.islower() and len(words) > 1 and words[-2] in lexicon.danglers
        if dangles and reach > FULL * own_width and (width >= NARROW or not first[:1].isupper() or not has_case):
            return _Break.SURE
        return _Break.MAYBE if reach > width or (is_full and last in lexicon.links) else _Break.NO

    def _settled(self, chain: list[str], breaks: list[_Break]) -> list[list[str]]:
        return [chain] if not breaks or self._is_prose(chain, breaks) else [[line] for line in chain]

    def _is_prose(self, chain: list[str], breaks: list[_Break]) -> bool:
        first = next(filter(str.isalnum, BULLET.sub("", chain[0], 1)), "")
        is_verse = all(line.rstrip().endswith(",") for line in chain[:-1])
        if is_verse and (len(chain) > 2 or len(self._words(chain[0])) <= MIN_SENTENCE_WORDS):
            return False
        if not self._is_finished(chain[-1]):
            # A German line may end in "das" as a pronoun, and a capital after it may be a noun's or a sentence's.
            if self._lexicon.capitalises_nouns and all(self._words(line)[0].istitle() for line in chain[1:]):
                return False
            return not first.islower() and _Break.SURE in breaks and _Break.MAYBE not in breaks
        if _Break.SURE in breaks or self._since_wrap < REMEMBERED_LINES:
            return True
        has_inner_end = any(self._is_finished(word) for line in chain[:-1] for word in self._words(line)[1:-1])
        # Without capitals to go by, several full lines are all the sign there is.
        is_block = len(breaks) > 1 and not first.isupper()
        return not first.islower() and (_Break.LIKELY in breaks or is_block or has_inner_end)

    def _widths_of(self, lines: list[str]) -> list[int]:
        """A line of one long word, such as an address, says nothing of the width."""
        return [len(line.rstrip()) for line in lines if " " in line.strip() or not self._language.is_spaced]

    def _words(self, line: str) -> list[str]:
        return line[slice(*text_span(line))].split() or [""]
