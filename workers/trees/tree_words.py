"""From text to words, as treebanks divide it. The tokenisers at hand rewrite characters, and this one never does."""

import re
from collections.abc import Iterator

from workers.trees.tree import SPACES

_SPELLINGS = {
    **dict(zip(["-LRB-", "-RRB-", "-LSB-", "-RSB-", "-LCB-", "-RCB-"], "()[]{}", strict=True)),
    **dict.fromkeys(["``", "''", "“", "”"], '"'),
    **dict.fromkeys(["`", "‘", "’"], "'"),
    "\\/": "/",
    "\\*": "*",
    "\u2581": "_",  # SentencePiece's own mark, by which words are counted
}
_SPELLED = re.compile("|".join(map(re.escape, _SPELLINGS)))
_CLITIC = r"(?i:n['’]t|['’](?:s|m|d|re|ve|ll))"
_WHOLE = re.compile(rf"-[LR][RSC]B-|``|''|\.{{2,}}|-{{2,}}|[:;]-?[()]|{_CLITIC}")
_LEADING = re.compile(r"``|[(\[{\"“‘`'«„$£€#¿¡]")
_TRAILING = re.compile(rf"(?:\.{{3}}|''|{_CLITIC}|[)\]}}\"”’'»,;:!?%.])$")
_LONGEST_TRAILING = 3
_DASH = re.compile(r"(?<=\w)(--|[—–])(?=\w)")
_DASH_OR_HYPHEN = re.compile(r"(?<=\w)(--|[—–/-])(?=\w)")
_ADDRESS = re.compile(r"://|^www\.|\w@\w")


def spelled(text: str) -> str:
    """As the model sees it, so that a treebank's -LRB- and a user's bracket are one word to it."""
    return _SPELLED.sub(lambda match: _SPELLINGS[match[0]], text)


def given_words(text: str) -> list[str]:
    return re.findall(f"[^{SPACES}]+", text)


def raw_words(sentence: str, splits_hyphens: bool) -> list[str]:
    """Only a sentence's last word gives up a full stop: anywhere else it marks an abbreviation."""
    chunks = sentence.split()
    last = max((index for index, chunk in enumerate(chunks) if chunk == "." or any(map(str.isalnum, chunk))), default=0)
    inner = _DASH_OR_HYPHEN if splits_hyphens else _DASH
    return [word for index, chunk in enumerate(chunks) for word in _divided(chunk, index == last, inner)]


def _divided(chunk: str, ends_sentence: bool, inner: re.Pattern[str]) -> Iterator[str]:
    start, end = 0, len(chunk)
    while not _WHOLE.fullmatch(chunk, start) and (mark := _LEADING.match(chunk, start)) and mark.end() < end:
        yield mark[0]
        start = mark.end()
    unmatched = chunk.count(")", start) - chunk.count("(", start)
    trailing = []
    while not _WHOLE.fullmatch(chunk, start, end):
        mark = _TRAILING.search(chunk, max(start + 1, end - _LONGEST_TRAILING), end)
        # f(x) keeps its brackets, and a full stop after a bracket or a quote is no abbreviation's.
        is_abbreviation = mark and mark[0] == "." and not ends_sentence and chunk[end - 2].isalnum()
        if not mark or is_abbreviation or (mark[0] == ")" and unmatched <= 0):
            break
        unmatched -= mark[0] == ")"
        trailing.append(mark[0])
        end = mark.start()
    core = chunk[start:end]
    yield from [core] if _ADDRESS.search(core) else inner.split(core)
    yield from reversed(trailing)
