"""Opens a stored tokenizer of either kind."""

from pathlib import Path

from workers.base.errors import BadInput
from workers.tokenizers.imported import OPENING, ImportedTokenizer
from workers.tokenizers.subwords import Tokenizer


def tokenizer_of(serialized: bytes) -> Tokenizer:
    # SentencePiece takes an empty model for none at all, and then logs an error at each call.
    return ImportedTokenizer(serialized) if serialized.startswith(OPENING) else Tokenizer(serialized or b"empty")


def read_tokenizer(path: Path) -> Tokenizer:
    try:
        tokenizer = tokenizer_of(path.read_bytes())
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from error
    except BadInput:
        raise
    except (RuntimeError, ValueError, KeyError) as error:
        raise BadInput(f"{path} is not a SentencePiece model.") from error
    if min(tokenizer.start_id, tokenizer.end_id) < 0:
        raise BadInput(f"{path} lacks a start or an end symbol. Learn it with bos_id and eos_id set.")
    return tokenizer
