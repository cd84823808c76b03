"""A language's small words, which show where its sentences begin and end."""

import tomllib
import unicodedata
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from workers.base.language import Language

Words = frozenset[str]


@dataclass(frozen=True)
class Lexicon:
    """All in lower case, but for the acronyms. Empty for a language that small_words.toml lacks."""

    openers: Words = frozenset()  # begin sentences, and are nobody's name
    danglers: Words = frozenset()  # end no sentence, heading or label
    links: Words = frozenset()  # seldom end one
    link_endings: Words = frozenset()  # of more such words
    titles: Words = frozenset()  # abbreviations that lead up to something, and so end no sentence
    abbreviations: Words = frozenset()  # those that may end one
    plain_words: Words = frozenset()  # ordinary words that sentencex takes for abbreviations
    acronyms: Words = frozenset()  # those that spell an ordinary word
    count_words: Words = frozenset()  # may rightly be translated by a number, as "dozen" is
    dozens: Words = frozenset()  # as in "two dozen"
    number_homonyms: Words = frozenset()  # number words with another meaning
    capitalises_nouns: bool = False

    def is_small(self, word: str) -> bool:
        return (word := folded(word)) in self.openers or word in self.danglers or word in self.links

    def leads_on(self, word: str) -> bool:
        """Whether more words are likely to follow."""
        return (word := folded(word)) in self.danglers or word in self.links

    def is_abbreviation(self, word: str) -> bool:
        """If a full stop follows. Initials and "p.m" are too."""
        return (word := folded(word)) in self.titles or word in self.abbreviations or "." in word or len(word) == 1


@cache
def lexicon_of(language: Language) -> Lexicon:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")).get(language.code, {})
    word_lists = {key: frozenset(value.split()) for key, value in table.items() if isinstance(value, str)}
    return Lexicon(**(table | word_lists))


def folded(word: str) -> str:
    return word.lower() if word.isascii() else unicodedata.normalize("NFKC", word).lower()
