"""Cuts a text into the pieces that the network is given."""

import unicodedata

from workers.data.tokenizer import SPACE_MARK, Tokenizer


def is_blank(text: str) -> bool:
    """White space and invisible marks only. A model given such a line would invent a sentence."""
    return all(character.isspace() or unicodedata.category(character) in ("Cc", "Cf") for character in text)


def encode_line(tokenizer: Tokenizer, line: str) -> list[int]:
    """Without outer white space or byte-order marks, like the lines that the model was trained on."""
    return tokenizer.encode(line.replace("\ufeff", "").strip())


def split_to_fit(tokenizer: Tokenizer, ids: list[int], limit: int) -> list[list[int]]:
    """Runs of at most `limit` tokens, cut between words where there is a space to cut at."""
    parts, start = [], 0
    while len(ids) - start > limit:
        cuts = range(start + limit, start, -1)
        cut = next((at for at in cuts if tokenizer.piece(ids[at]).startswith(SPACE_MARK)), start + limit)
        parts.append(ids[start:cut])
        start = cut
    return [*parts, ids[start:]]
