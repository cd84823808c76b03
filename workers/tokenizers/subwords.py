"""A joint SentencePiece vocabulary that gives back exactly the text it was given."""

import hashlib
import io
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate

import sentencepiece

from workers.base.errors import BadInput

TOKENIZER_FILE = "tokenizer.model"
# SentencePiece writes spaces as this character, and would decode a real one as a space.
SPACE_MARK = "\u2581"
# Marian's spelling of the token that asks for a target language.
TARGET_TAG = re.compile(">>(.+)<<")


def target_tag(language: str) -> str:
    return f">>{language}<<"


class Tokenizer:
    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized
        self.splitters = [serialized]  # its SentencePiece models
        self.sha256 = hashlib.sha256(serialized).hexdigest()
        self._pieces = sentencepiece.SentencePieceProcessor(model_proto=serialized)
        self.size: int = self._pieces.get_piece_size()
        self.start_id: int = self._pieces.bos_id()
        self.end_id: int = self._pieces.eos_id()
        self.unknown_id: int = self._pieces.unk_id()
        self.has_bytes = self._byte_ids("\n") != [self.unknown_id]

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
        return tuple(sorted((special | breaks | {*self.target_tags.values()}) - {-1}))

    @cached_property
    def target_tags(self) -> dict[str, int]:
        """By language. Only a vocabulary that was learned for several target languages has them."""
        symbols = filter(self._pieces.is_control, range(self.size))
        return {tag[1]: token for token in symbols if (tag := TARGET_TAG.fullmatch(self.piece(token)))}

    @property
    def for_target(self) -> "Tokenizer":
        """What encodes translations. It has the same ids."""
        return self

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

    def token_ends(self, ids: Sequence[int], text: str | None = None) -> list[int]:
        """Where each token ends in the `text` that it was encoded from, or else in the decoded one."""
        lengths = [len(self.decode(ids[:count])) for count in range(len(ids), 0, -1)]
        return list(accumulate(lengths, min))[::-1]

    def piece(self, token: int) -> str:
        return str(self._pieces.id_to_piece(token))

    @cached_property
    def text_pieces(self) -> dict[str, int]:
        """The ids of the pieces that stand for their own spelling, unlike bytes and symbols."""
        kinds = (self._pieces.is_byte, self._pieces.is_control, self._pieces.is_unknown, self._pieces.is_unused)
        return {self.piece(token): token for token in range(self.size) if not any(kind(token) for kind in kinds)}

    def _byte_ids(self, text: str) -> list[int]:
        return [self._pieces.piece_to_id(f"<0x{byte:02X}>") for byte in text.encode()]
