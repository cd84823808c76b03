"""Text as it is tokenised for the BLEU that older papers give. Slow to import, so validation never does."""

import re
from collections.abc import Iterable

from sacremoses import MosesPunctNormalizer, MosesTokenizer

from workers.base.language import Language

# Matches do not overlap, so "vis-a-vis" is split only once, as it is by the paper's script.
_COMPOUND = re.compile(r"(\S)-(\S)")


def tokenized(lines: Iterable[str], language: str, lowercase: bool) -> list[str]:
    """In the order of Multi30k's own script: lowercase, normalise punctuation, tokenise."""
    code = Language.of(language).code
    normalizer, tokenizer = MosesPunctNormalizer(code), MosesTokenizer(code)
    normalized = (normalizer.normalize(line.lower() if lowercase else line) for line in lines)
    return [tokenizer.tokenize(line, return_str=True) for line in normalized]


def compound_split(lines: Iterable[str], language: str) -> list[str]:
    """As for the paper's Table 2. Moses leaves the low quotation mark alone, but the authors' reference has none."""
    code = Language.of(language).code
    normalizer, tokenizer = MosesPunctNormalizer(code), MosesTokenizer(code)
    plain = (normalizer.replace_unicode_punct(line).replace("„", '"') for line in lines)
    return [_COMPOUND.sub(r"\1 ##AT##-##AT## \2", tokenizer.tokenize(line, return_str=True)) for line in plain]
