"""Turns a chunk of pairs into the ids that are stored. This runs in parallel."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from struct import pack

import numpy as np
from numpy.typing import NDArray

from workers.base.errors import BadInput
from workers.base.pair import Pair, excerpt
from workers.corpora.chunks import Chunk
from workers.dataset.augmentation import NO_LINE
from workers.dataset.prepared import ID_TYPE
from workers.tokenizers.subwords import SPACE_MARK, Tokenizer
from workers.tokenizers.tree_vocabulary import TreeVocabulary
from workers.trees.brackets import tree_of

# About 40 MB in each process.
REMEMBERED_WORDS = 2**17


@dataclass(frozen=True)
class Encoded:
    # The source, then the target: its sentences' ids end to end, and their lengths.
    sides: list[tuple[bytes, NDArray[np.integer]]]
    too_long: list[Pair]  # of the corpus's own, as a variant is no loss


@dataclass(frozen=True)
class Encoder:
    serialized_tokenizer: bytes
    max_length: int
    # Only for BPE from `Tokenizer.learn`: no merge of it crosses a space, so a word has the same ids everywhere.
    by_word: bool

    def __call__(self, chunk: Chunk) -> Encoded:
        encode = _sentence_encoder(self.serialized_tokenizer, self.by_word)
        return _fitting(chunk, [encode(side) for side in chunk.sides()], self.max_length)


@dataclass(frozen=True)
class TreeEncoder:
    serialized_tokenizer: bytes
    max_length: int

    def __call__(self, chunk: Chunk) -> Encoded:
        vocabulary, sentences = TreeVocabulary(Tokenizer(self.serialized_tokenizer)), []
        for pair in chunk.pairs():
            tree = tree_of(pair.target)
            if unknown := vocabulary.unknown_labels(tree):
                raise BadInput(
                    f"data.train, line {pair.line}: the given vocabulary has no label '{excerpt(unknown[0], 40)}'. "
                    "Train without train.init_from and data.tokenizer, or relabel the tree."
                )
            sentences += [_stored(vocabulary.sentence_ids(tree.words)), _stored(vocabulary.tree_ids(tree))]
        return _fitting(chunk, sentences, self.max_length)


def _fitting(chunk: Chunk, sentences: list[bytes], max_length: int) -> Encoded:
    lengths = np.array([len(ids) for ids in sentences], np.int64).reshape(-1, 2) // ID_TYPE.itemsize
    fits = lengths.max(axis=1) - 1 <= max_length
    sides = [(b"".join(compress(sentences[side::2], fits.tolist())), lengths[fits, side]) for side in (0, 1)]
    too_long = ~fits & (chunk.lines != NO_LINE)
    return Encoded(sides, chunk.select(too_long).pairs() if too_long.any() else [])


@lru_cache(maxsize=1)
def _sentence_encoder(serialized_tokenizer: bytes, by_word: bool) -> Callable[[str], bytes]:
    """Outlives a task, so that a process meets most words once. That is about four times as fast."""
    tokenizer = Tokenizer(serialized_tokenizer)
    end = _stored([tokenizer.end_id])

    def encode(text: str) -> bytes:
        return _stored(tokenizer.encode(text))

    encode_word = lru_cache(REMEMBERED_WORDS)(encode)

    def encode_sentence(text: str) -> bytes:
        # An empty word, as between two spaces, and a word with a real space mark do depend on their place.
        if by_word and SPACE_MARK not in text and all(words := text.split(" ")):
            return b"".join(map(encode_word, words)) + end
        return encode(text) + end

    return encode_sentence


def _stored(ids: list[int]) -> bytes:
    """As `ID_TYPE`. NumPy takes several times as long for a short list."""
    return pack(f"<{len(ids)}I", *ids)
