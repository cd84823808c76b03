"""To a model, DOG and Dog are other words than dog. It reads the case that it knows, and the source's is put back."""

from dataclasses import dataclass, field

import regex

from workers.base.language import Language
from workers.text.edits import Edit, Edits
from workers.text.small_words import lexicon_of
from workers.text.words import Span
from workers.tokenizers.familiarity import Vocabulary

# How many times further down the vocabulary a word's usual case must be, for the other to be taken.
RARER = 2.0
# The same for a word that begins a label, where a capital is right.
FAR_RARER = 10.0
# A word that the model knows has subwords of this many letters. An acronym falls apart into fewer.
LETTERS_PER_SUBWORD = 3
MAX_ACRONYM_LETTERS = 5
MAX_UNIT_LETTERS = 3
# Fewer capitalised words than this may be a name.
MIN_TITLE_WORDS = 4

# Not the letters of a code such as B52, but those of 3RD and 5PM.
_WORD = regex.compile(
    r"(?<![\w'’])\p{Cased}[\p{Cased}\p{M}]*+(?!\d)|(?<=\d)(?:ST|ND|RD|TH|S|AM|PM)\b|(?<=['’])\p{Cased}++"
)
# By itself or before another capital, it may be a name.
_OPENING_WORD = regex.compile(r"\p{Lu}\p{Ll}++(?= \p{Ll})")
_SENTENCE_START = regex.compile(r"(?:^\W*|[.!?]\s+\W?)$", regex.REVERSE)
_GREEK_ACCENTS = str.maketrans("ΆΈΉΊΌΎΏ", "ΑΕΗΙΟΥΩ")
_DOTTED_I = ("tr", "az")


@dataclass(frozen=True)
class Case:
    """What the translation must get back."""

    all_capitals: bool = False
    stressed: list[Span] = field(default_factory=list)  # the words that were in capitals, in the recased sentence
    names: dict[str, str] = field(default_factory=dict)  # as typed, by lower case, for words that a model may copy
    opening_capital: bool = False
    lower: frozenset[str] = frozenset()  # symbols such as kg, which stay as typed among capitals


def in_capitals(text: str, language: Language) -> str:
    if language.code in _DOTTED_I:
        text = text.replace("i", "İ")
    # SS could not be turned back, and tells Maße from Masse no more.
    return text.replace("ß", "ẞ").upper().translate(_GREEK_ACCENTS)


class Casing:
    def __init__(self, vocabulary: Vocabulary, language: Language) -> None:
        self._vocabulary, self._language, self._lexicon = vocabulary, language, lexicon_of(language)

    def recased(self, sentence: str) -> tuple[list[Edit], Case | None]:
        """Whatever must not change has been blanked."""
        if sentence[1:] == sentence[1:].lower():
            return [], None
        words = list(_WORD.finditer(sentence))
        symbols = {word[0] for word in words if self._is_a_symbol(word)}
        if all_capitals := self._is_in_capitals([word[0] for word in words if word[0] not in symbols]):
            words = [word for word in words if word[0] not in symbols]
        titled = not all_capitals and self._is_in_title_case(words)
        edits, stressed, names = [], [], {}
        for index, word in enumerate(words):
            typed, beside = word[0], [other[0] for other in words[max(0, index - 1) : index + 2]]
            is_stressed = not all_capitals and typed.isupper() and self._is_stressed(typed, beside)
            if not (all_capitals or is_stressed or (titled and typed.istitle() and not _is_a_letter(word))):
                continue
            if (form := self._form(word, may_stay=all_capitals)) != typed:
                edits.append(Edit(word.start(), word.end(), form))
                if not self._vocabulary.has_word(form):
                    names[form.lower()] = typed
            if is_stressed:
                stressed.append(word.span())
        if not (edits or all_capitals):
            return [], None
        moved = Edits(edits).moved
        stressed = [(moved(start), moved(end)) for start, end in stressed]
        return edits, Case(all_capitals, stressed, names, lower=frozenset(symbols if all_capitals else ()))

    def label_opening(self, label: str) -> Edit | None:
        """A label may begin with a word that the model knows mainly from inside sentences, as "Red car" does."""
        word, rank = _OPENING_WORD.match(label), self._vocabulary.word_rank
        if not word or self._lexicon.capitalises_nouns:
            return None
        lower = self._lower(word[0])
        return Edit(0, word.end(), lower) if FAR_RARER * rank(lower) < rank(word[0]) else None

    def is_unknown_acronym(self, word: str) -> bool:
        if not word.isupper() or len(word) > MAX_ACRONYM_LETTERS:
            return False
        return not self._vocabulary.has_word(word) and not self._is_a_word(word)

    def _is_a_symbol(self, word: "regex.Match[str]") -> bool:
        """A unit after its number, or an abbreviation such as "vs."."""
        follows_number = word.string[max(0, word.start() - 2) : word.start()].rstrip()[-1:].isdigit()
        is_unit = follows_number and len(word[0]) <= MAX_UNIT_LETTERS and not self._lexicon.is_small(word[0])
        return not word[0].isupper() and (is_unit or word[0] in self._lexicon.titles)

    def _is_in_capitals(self, words: list[str]) -> bool:
        """The ß has no capital on most keyboards."""
        letters = "".join(words).replace("ß", "")
        return len(letters) > 1 and letters.isupper() and not all(map(self._is_acronym, words))

    def _is_acronym(self, word: str) -> bool:
        is_known = self._vocabulary.has_word(word) and not self._is_a_word(word)
        return is_known or word in self._lexicon.acronyms or self.is_unknown_acronym(word)

    def _is_in_title_case(self, words: "list[regex.Match[str]]") -> bool:
        """Style guides leave the small words, and what follows a hyphen, in lower case."""
        free = [word[0] for word in words if word.string[word.start() - 1 : word.start()] not in ("-", "'", "’")]
        lower = [word for word in free if word.islower()]
        later = [word for word in free[1:] if word.istitle()]
        if not later or not free[0][0].isupper() or not all(map(self._lexicon.is_small, lower)):
            return False
        if self._lexicon.capitalises_nouns:
            return not lower and any(self._best_form(word).islower() for word in later)
        subwords = self._vocabulary.subwords
        return len(later) + 1 >= MIN_TITLE_WORDS or any(
            self._lexicon.is_small(word) or subwords(word.lower()) < subwords(word) for word in later
        )

    def _is_stressed(self, word: str, beside: list[str]) -> bool:
        """As NOT is, and unlike NASA. Between others in capitals, a short word is too."""
        if sum(other.isupper() and self._is_plainly_a_word(other) for other in beside if other != word):
            return not self._is_acronym(word) or self._lexicon.is_small(word)
        return self._is_plainly_a_word(word)

    def _is_plainly_a_word(self, word: str) -> bool:
        is_known = self._vocabulary.has_word(word) or word in self._lexicon.acronyms
        return len(word) > 2 and not is_known and self._is_a_word(word)

    def _is_a_word(self, word: str) -> bool:
        subwords = self._vocabulary.subwords(self._best_form(word))
        return self._lexicon.is_small(word) or len(word) >= LETTERS_PER_SUBWORD * subwords

    def _form(self, word: "regex.Match[str]", may_stay: bool) -> str:
        typed, sentence, subwords = word[0], word.string, self._vocabulary.subwords
        before = sentence[max(0, word.start() - 8) : word.start()]
        if before[-1:].isdigit() or (before[-1:] in ("'", "’") and before[-2:-1].isalpha()):
            return self._lower(typed)
        form = self._best_form(typed)
        if may_stay and len(typed) > 1 and subwords(typed) < subwords(form):
            return typed
        if _SENTENCE_START.match(sentence, max(0, word.start() - 200), word.start()):
            capitalised = typed[0] + form[1:]
            return capitalised if self._vocabulary.knows(typed[0]) else form
        return typed if _is_a_letter(word) or (typed == "I" and self._language.code == "en") else form

    def _best_form(self, word: str) -> str:
        """In lower case or with a capital, whichever makes fewer subwords, or else the commoner."""
        vocabulary, lower = self._vocabulary, self._lower(word)
        if self._language.code == "de" and "ss" in lower:
            sharp = "ß".join(lower.rsplit("ss", 1))
            lower = min(lower, sharp, key=lambda form: min(map(vocabulary.subwords, (form, form.capitalize()))))
        if self._lexicon.is_small(lower):
            return lower
        usual, other = (lower, word[0] + lower[1:])[:: -1 if self._lexicon.capitalises_nouns else 1]
        if vocabulary.subwords(usual) != vocabulary.subwords(other):
            return min(usual, other, key=vocabulary.subwords)
        return other if RARER * vocabulary.word_rank(other) < vocabulary.word_rank(usual) else usual

    def _lower(self, word: str) -> str:
        return (word.replace("I", "ı").replace("İ", "i") if self._language.code in _DOTTED_I else word).lower()


def _is_a_letter(word: "regex.Match[str]") -> bool:
    """As in T-shirt, U.S. and "the letter B.", and unlike the article."""
    return len(word[0]) == 1 and word.string[word.end() : word.end() + 1] in ("-", ".", ",", "")
