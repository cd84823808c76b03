"""How well a model knows a character or a word, as far as its subwords tell. Every stored model has those."""

import math
from functools import lru_cache

from workers.tokenizers.subwords import SPACE_MARK, Tokenizer

REMEMBERED_WORDS = 2**14


class Vocabulary:
    def __init__(self, tokenizer: Tokenizer) -> None:
        # SentencePiece lists its pieces from the commonest down.
        self._ranks = {piece: rank for rank, piece in enumerate(tokenizer.text_pieces, 1)}
        self._characters = {*(piece for piece in self._ranks if len(piece) == 1), " "}
        self._tokenizer, self.loses_characters = tokenizer, not tokenizer.has_bytes
        self.subwords = lru_cache(REMEMBERED_WORDS)(lambda word: len(tokenizer.encode(word)))

    def knows(self, characters: str) -> bool:
        """Any other character is spelled as bytes, which a model has hardly seen, or not at all."""
        return self._characters.issuperset(characters)

    def can_spell(self, word: str) -> bool:
        return self._tokenizer.unknown_id not in self._tokenizer.encode(word)

    def character_rank(self, character: str) -> float:
        return self._ranks.get(character, math.inf)

    def word_rank(self, word: str) -> float:
        """Infinite unless the word is one piece."""
        return self._ranks.get(SPACE_MARK + word, math.inf)

    def has_word(self, word: str) -> bool:
        return SPACE_MARK + word in self._ranks
