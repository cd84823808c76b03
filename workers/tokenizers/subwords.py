"""A joint SentencePiece vocabulary that gives back exactly the text it was given."""

import hashlib
import io
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import sentencepiece

from workers.base.errors import BadInput

TOKENIZER_FILE = "tokenizer.model"
# SentencePiece writes spaces as this character, and would decode a real one as a space.
SPACE_MARK = "\u2581"


class Tokenizer:
    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized
        self.sha256 = hashlib.sha256(serialized).hexdigest()
        self._pieces = sentencepiece.SentencePieceProcessor(model_proto=serialized)
        self.size: int = self._pieces.get_piece_size()
        self.start_id: int = self._pieces.bos_id()
        self.end_id: int = self._pieces.eos_id()
        self.unknown_id: int = self._pieces.unk_id()
        self.has_bytes = self._byte_ids("\n") != [self.unknown_id]

    @staticmethod
    def from_file(path: Path) -> "Tokenizer":
        try:
            # SentencePiece takes an empty model for none at all, and then logs an error at each call.
            tokenizer = Tokenizer(path.read_bytes() or b"empty")
        except OSError as error:
            raise BadInput(f"{path}: {error.strerror}.") from error
        except (RuntimeError, ValueError) as error:
            raise BadInput(f"{path} is not a SentencePiece model.") from error
        if min(tokenizer.start_id, tokenizer.end_id) < 0:
            raise BadInput(f"{path} lacks a start or an end symbol. Learn it with bos_id and eos_id set.")
        return tokenizer

    @staticmethod
    def learn(
        sentences: Iterable[str], vocab_size: int, kind: str = "bpe", control_symbols: Sequence[str] = ()
    ) -> "Tokenizer":
        """A text too small to fill `vocab_size` entries gets fewer."""
        output = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(sentences),
                model_writer=output,
                model_type=kind,
                vocab_size=vocab_size,
                hard_vocab_limit=False,
                control_symbols=list(control_symbols),
                # The rarest characters are spelled as bytes, which also trains the model to use them.
                character_coverage=0.9999,
                byte_fallback=True,
                normalization_rule_name="identity",
                remove_extra_whitespaces=False,
                minloglevel=2,
            )
        except (RuntimeError, ValueError) as error:
            # SentencePiece has one type for all its errors, and only the message holds the number that is needed.
            if needed := re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error)):
                raise BadInput(
                    f"data.vocab_size is {vocab_size}, but this text's characters alone need {needed[1]}. Raise it."
                ) from error
            raise BadInput(f"data.train: no vocabulary could be learned from this text ({error}).") from error
        return Tokenizer(output.getvalue())

    @cached_property
    def banned_ids(self) -> tuple[int, ...]:
        """Never generated: they print nothing, or would add a line to the output."""
        breaks = {token for token in range(self.size) if {"\n", "\r"} & set(self.piece(token))}
        special = {self.unknown_id, self.start_id, self._pieces.pad_id(), *self._byte_ids("\n\r")}
        return tuple(sorted((special | breaks) - {-1}))

    def encode(self, text: str) -> list[int]:
        if SPACE_MARK not in text or not self.has_bytes:
            return list(self._pieces.encode(text))
        first, *rest = text.split(SPACE_MARK)
        ids = self.encode(first)
        [line_end] = self._byte_ids("\n")
        for fragment in rest:
            # The line end takes the space that SentencePiece puts before any text.
            continued = self.encode("\n" + fragment)
            ids += self._byte_ids(SPACE_MARK) + continued[continued.index(line_end) + 1 :]
        return ids

    def encode_sentence(self, text: str) -> list[int]:
        return [*self.encode(text), self.end_id]

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._pieces.decode(list(ids))) if ids else ""

    def piece(self, token: int) -> str:
        return str(self._pieces.id_to_piece(token))

    @cached_property
    def text_pieces(self) -> dict[str, int]:
        """The ids of the pieces that stand for their own spelling, unlike bytes and symbols."""
        kinds = (self._pieces.is_byte, self._pieces.is_control, self._pieces.is_unknown, self._pieces.is_unused)
        return {self.piece(token): token for token in range(self.size) if not any(kind(token) for kind in kinds)}

    def _byte_ids(self, text: str) -> list[int]:
        return [self._pieces.piece_to_id(f"<0x{byte:02X}>") for byte in text.encode()]
