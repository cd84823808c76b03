"""A parser's vocabulary: the symbols of linearised trees (Vinyals et al. 2015), and after them subwords.

"Rain fell ." is written `(S (NP XX )NP (VP XX )VP XX )S`. The symbols are SentencePiece's control symbols, which no
text encodes to. Their names hold a space, which no learned piece does.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from model.search.tree_symbols import WORD
from workers.base.errors import BadInput
from workers.tokenizers.subwords import SPACE_MARK, Tokenizer
from workers.trees.tree import ROOT, Phrase, Tree
from workers.trees.tree_words import spelled

MAX_LABELS = 1000
REMEMBERED_WORDS = 2**16

_WORD_PIECE = "<any word>"
# Marks a treebank that makes a hyphen a word, as raw text must then be divided likewise.
_HYPHENS_PIECE = "<split hyphens>"
_OPENING_PIECE = re.compile("<open (.+)>")
_PHRASE_LABEL = re.compile(r"\(([^ ()]+)(?= \()")
_HYPHEN_ALONE, _HYPHEN_INSIDE = re.compile(r"\w - \w"), re.compile(r"\w-\w")


def control_symbols(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """For sentences and their trees, as `read_tree_pairs` gives them."""
    labels: set[str] = set()
    lone_hyphens = 0
    for sentence, tree in pairs:
        labels.update(_PHRASE_LABEL.findall(tree))
        lone_hyphens += len(_HYPHEN_ALONE.findall(sentence)) - len(_HYPHEN_INSIDE.findall(sentence))
    labels.discard(ROOT)
    if not 0 < len(labels) <= MAX_LABELS:
        raise BadInput(f"data.train has {len(labels):,} different phrase labels. A parser takes 1 to {MAX_LABELS:,}.")
    brackets = [f"<{side} {label}>" for label in sorted(labels) for side in ("open", "close")]
    return [_WORD_PIECE, *brackets, *([_HYPHENS_PIECE] if lone_hyphens > 0 else [])]


class TreeVocabulary:
    def __init__(self, tokenizer: Tokenizer) -> None:
        pieces = [tokenizer.piece(token) for token in range(tokenizer.size)]
        if pieces[WORD] != _WORD_PIECE:
            raise BadInput("data.tokenizer has no symbols for trees. Use a parser's, or let one be learned.")
        self.tokenizer = tokenizer
        self._labels = {token: found[1] for token, p in enumerate(pieces) if (found := _OPENING_PIECE.fullmatch(p))}
        self._openers = {label: token for token, label in self._labels.items()}
        self.output_size = max(self._labels) + 2
        self.splits_hyphens = _HYPHENS_PIECE in pieces
        self.begins_word = [piece.startswith(SPACE_MARK) for piece in pieces]
        self.word_ids = lru_cache(REMEMBERED_WORDS)(lambda word: tokenizer.encode(spelled(word)))

    def sentence_ids(self, words: Iterable[str]) -> list[int]:
        return [*(token for word in words for token in self.word_ids(word)), self.tokenizer.end_id]

    def unknown_labels(self, tree: Tree) -> list[str]:
        return [phrase.label for phrase in tree.phrases if phrase.label not in self._openers]

    def tree_ids(self, tree: Tree) -> list[int]:
        """A phrase with an unknown label is left out, and its children stay."""
        ids = []
        for kind, text in tree.walk():
            if kind not in ("(", ")"):
                ids.append(WORD)
            elif text in self._openers:
                ids.append(self._openers[text] + (kind == ")"))
        return [*ids, self.tokenizer.end_id]

    def tree(self, words: Sequence[str], ids: Iterable[int]) -> Tree:
        """`ids` must be well formed, and have no end symbol."""
        phrases: list[Phrase] = []
        entered, read = [], 0
        for token in ids:
            if token == WORD:
                read += 1
            elif token in self._labels:
                entered.append(len(phrases))
                phrases.append(Phrase(self._labels[token], read, read))
            else:
                index = entered.pop()
                phrases[index] = phrases[index]._replace(end=read)
        return Tree.untagged(words, phrases)
