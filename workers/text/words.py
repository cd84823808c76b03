"""What counts as a word, for alignments and glossary terms."""

import re
import unicodedata

import regex

Span = tuple[int, int]

# Scripts written without spaces. Each of their characters is taken for a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\u3001-\u303f\u30fc\uff01-\uff65"
LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]"

_WORD = regex.compile(rf"(?V1){LETTER}[{LETTER}\u200c\u200d]*|\S\p{{M}}*")
_LETTERS = regex.compile(rf"(?V1){LETTER}{{2}}")
_UNSPACED = regex.compile(f"[{UNSPACED}]+")


def word_spans(text: str, start: int = 0) -> list[Span]:
    """Covers all but white space: a punctuation mark is a word by itself."""
    return [match.span() for match in _WORD.finditer(text, start)]


def words_of(text: str) -> tuple[str, ...]:
    """Alike however they are typed."""
    words = (text[start:end] for start, end in word_spans(text))
    return tuple(word if word.isascii() else unicodedata.normalize("NFKC", word).replace("’", "'") for word in words)


def inside_word(text: str, at: int) -> bool:
    return at > 0 and _LETTERS.match(text, at - 1) is not None


def find_whole(text: str, part: str) -> list[int]:
    """Where `part` stands in the text, other than inside a longer word."""
    spans = (match.span() for match in re.finditer(re.escape(part), text))
    return [start for start, end in spans if not inside_word(text, start) and not inside_word(text, end)]


def space_between(left: str, right: str) -> str:
    return "" if not left or not right or _UNSPACED.fullmatch(left[-1] + right[0]) else " "


def has_letters(text: str) -> bool:
    """Digits count too."""
    return any(map(str.isalnum, text))
