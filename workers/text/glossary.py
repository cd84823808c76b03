"""Terms, and the translations that they must be given."""

from collections.abc import Iterator, Mapping

from workers.base.errors import BadInput
from workers.text.invisible_marks import without_invisible_marks
from workers.text.protected import find_protected, unchangeable_texts
from workers.text.string_checks import check_string, is_blank
from workers.text.words import word_spans, words_of

MAX_TERMS = 50_000
MAX_TERM_CHARACTERS = 200


class Glossary(Mapping[str, str]):
    """Checked and indexed once, however many requests share it."""

    def __init__(self, entries: Mapping[str, str]) -> None:
        if not isinstance(entries, Mapping):
            raise BadInput(f"The glossary is {type(entries).__name__}, not a mapping of terms to translations.")
        if len(entries) > MAX_TERMS:
            raise BadInput(f"The glossary has {len(entries):,} terms, and the limit is {MAX_TERMS:,}.")
        self._entries = dict(entries)
        self._by_words: dict[tuple[str, ...], str] = {}
        self._lengths: dict[str, set[int]] = {}  # in words, of the terms that begin with this word
        for number, (term, translation) in enumerate(self._entries.items(), 1):
            check_entry(f"Glossary entry {number}", term, translation)
            words = words_of(without_invisible_marks(term))
            if self._by_words.setdefault(words, translation.strip()) != translation.strip():
                raise BadInput(f"Glossary entry {number} repeats an earlier term with another translation. Keep one.")
            self._lengths.setdefault(words[0].lower(), set()).add(len(words))

    @staticmethod
    def of(entries: Mapping[str, str]) -> "Glossary":
        return entries if isinstance(entries, Glossary) else Glossary(entries)

    def __getitem__(self, term: str) -> str:
        return self._entries[term]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Start, end and translation of whole words, the longest term first. A lower-case term matches any case."""
        spans = word_spans(text)
        words, index = words_of(text), 0
        while index < len(words):
            for length in sorted(self._lengths.get(words[index].lower(), ()), reverse=True):
                run = words[index : index + length]
                if translation := self._by_words.get(run) or self._by_words.get(tuple(map(str.lower, run))):
                    yield spans[index][0], spans[index + len(run) - 1][1], translation
                    index += len(run)
                    break
            else:
                index += 1


def check_entry(name: str, term: str, translation: str) -> None:
    for side, text in (("term", term), ("translation", translation)):
        check_string(f"{name}: the {side}", text, MAX_TERM_CHARACTERS)
        if is_blank(text) or len(text.strip().splitlines()) > 1:
            raise BadInput(f"{name}: the {side} must be one line that is not blank.")
    has_placeholder = any(found.kind == "placeholder" for found in find_protected(term))
    if (has_placeholder and term != translation) or unchangeable_texts(term) != unchangeable_texts(translation):
        raise BadInput(f"{name} holds a placeholder, or changes an address or emoji. Those always come back unchanged.")
