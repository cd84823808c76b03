"""A vocabulary without bytes cannot spell Piñera. The model reads Pinera, and its copy gets the ñ back."""

import unicodedata

import regex

from workers.text.edits import Edit
from workers.tokenizers.familiarity import Vocabulary

_WORD = regex.compile(r"\p{Latin}[\p{Latin}\p{M}]*+")
# Those that Unicode does not take apart.
_PLAIN_FORMS = {"œ": "oe", "Œ": "Oe", "æ": "ae", "Æ": "Ae", "ß": "ss", "ẞ": "SS", "þ": "th", "Þ": "Th"}
_PLAIN_FORMS |= zip("øØłŁđĐðÐı", "oOlLdDdDi", strict=True)


def plain_spellings(sentence: str, vocabulary: Vocabulary) -> list[Edit]:
    """For each word with a letter that the model lacks."""
    edits = []
    for word in _WORD.finditer(sentence) if vocabulary.loses_characters and not sentence.isascii() else ():
        plain = "".join(each if vocabulary.knows(each) else _plain(each) for each in word[0])
        if not vocabulary.can_spell(word[0]) and vocabulary.knows(plain):
            edits.append(Edit(word.start(), word.end(), plain))
    return edits


def _plain(letter: str) -> str:
    parts = unicodedata.normalize("NFD", letter)
    return "".join(_PLAIN_FORMS.get(part, part) for part in parts if not unicodedata.combining(part))
