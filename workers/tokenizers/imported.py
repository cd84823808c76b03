"""A public model's vocabulary. SentencePiece cuts the text, and the ids are the rows of the model's own matrix."""

import base64
import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from copy import copy
from functools import cached_property
from typing import Any

import sentencepiece

from workers.base.errors import BadInput
from workers.tokenizers.subwords import SPACE_MARK, Tokenizer

FORMAT_VERSION = 1
OPENING = b'{"format_version"'
# Each costs a row of the matrix. Chinese needs about half as many.
MAX_LEARNED_PIECES = 10_000
_BYTE_PIECE = re.compile("<0x([0-9A-F]{2})>")


class ImportedTokenizer(Tokenizer):
    """Unlike our own, it normalises its text, and most have no way to spell a character that they lack."""

    def __init__(self, serialized: bytes) -> None:
        self.serialized, self.sha256 = serialized, hashlib.sha256(serialized).hexdigest()
        stored = json.loads(serialized)
        if stored["format_version"] > FORMAT_VERSION:
            raise BadInput("This tokenizer was stored by a later release. Upgrade Transduce.")
        self.pieces: list[str] = stored["pieces"]
        self.size = len(self.pieces)
        self.start_id, self.end_id, self.unknown_id = stored["start"], stored["end"], stored["unknown"]
        self.symbols = frozenset({*stored["symbols"], self.start_id, self.end_id, self.unknown_id})
        # The source's and, if it has one of its own, the target's.
        self.splitters = [base64.b64decode(each) for each in stored["splitters"]]
        self._sides = [sentencepiece.SentencePieceProcessor(model_proto=each) for each in self.splitters]
        self._pieces = self._sides[0]
        self.has_bytes = self._pieces.is_byte(self._pieces.piece_to_id("<0x0A>"))
        self._ids = {piece: token for token, piece in enumerate(self.pieces) if token not in self.symbols}

    @staticmethod
    def of(
        pieces: Sequence[str], splitters: Sequence[bytes], symbols: Iterable[int], start: int, end: int, unknown: int
    ) -> "ImportedTokenizer":
        """`symbols` stand for no text: none is read from a text, or written by the search."""
        ids = {"start": start, "end": end, "unknown": unknown, "symbols": sorted(symbols)}
        models = [base64.b64encode(each).decode() for each in dict.fromkeys(splitters)]
        stored = {"format_version": FORMAT_VERSION, **ids, "pieces": pieces, "splitters": models}
        return ImportedTokenizer(json.dumps(stored, ensure_ascii=False).encode())

    @cached_property
    def for_target(self) -> "ImportedTokenizer":
        twin = copy(self)
        twin._pieces = self._sides[-1]
        return twin

    @cached_property
    def target_tags(self) -> dict[str, int]:
        return {}

    @cached_property
    def banned_ids(self) -> tuple[int, ...]:
        breaks = {token for token, text in enumerate(self._spellings) if b"\n" in text or b"\r" in text}
        return tuple(sorted((self.symbols | breaks) - {self.end_id}))

    @cached_property
    def text_pieces(self) -> dict[str, int]:
        return {piece: token for piece, token in self._ids.items() if not self._is_byte(piece)}

    def encode(self, text: str) -> list[int]:
        return [self._ids.get(piece, self.unknown_id) for piece in self._pieces.encode_as_pieces(text)]

    def decode(self, ids: Sequence[int]) -> str:
        return b"".join(self._spellings[token] for token in ids).decode(errors="replace").lstrip(" ")

    def piece(self, token: int) -> str:
        return self.pieces[token]

    def token_ends(self, ids: Sequence[int], text: str | None = None) -> list[int]:
        if text is None:
            return super().token_ends(ids)
        mapping: Any = self._pieces.encode_as_offset_mapping(text)
        return ([end for _, end in mapping["offsets"]] + [len(text)] * len(ids))[: len(ids)]

    def extended(self, pairs: Iterable[Sequence[Any]]) -> "ImportedTokenizer":
        """With ids after the last for what it cannot spell of these sources and targets, the commonest first."""
        lacking: Counter[str] = Counter()
        for pair in pairs:
            for side, text in zip((self._sides[0], self._sides[-1]), pair, strict=False):
                for piece in side.encode_as_pieces(text):
                    if piece not in self._ids:
                        # A run of unknown characters comes as one piece.
                        lacking.update(piece if side.piece_to_id(piece) == side.unk_id() else [piece])
        symbols = {self.pieces[token] for token in self.symbols}
        added = [
            piece for piece, _ in lacking.most_common(MAX_LEARNED_PIECES) if piece not in symbols and piece != "\0"
        ]
        if not added:
            return self
        splitters = [_with_characters(each, [piece for piece in added if len(piece) == 1]) for each in self.splitters]
        pieces = self.pieces + [piece for piece in added if piece not in self._ids]
        return self.of(pieces, splitters, self.symbols, self.start_id, self.end_id, self.unknown_id)

    def _is_byte(self, piece: str) -> bool:
        return self.has_bytes and bool(_BYTE_PIECE.fullmatch(piece))

    @cached_property
    def _spellings(self) -> list[bytes]:
        spellings = [b""] * self.size
        for piece, token in self._ids.items():
            spellings[token] = (
                bytes.fromhex(piece[3:5]) if self._is_byte(piece) else piece.replace(SPACE_MARK, " ").encode()
            )
        return spellings


def splitter_model(serialized: bytes = b"") -> Any:
    from sentencepiece import sentencepiece_model_pb2  # needs protobuf, which translating does not

    return sentencepiece_model_pb2.ModelProto.FromString(serialized)  # type: ignore[attr-defined]


def _with_characters(splitter: bytes, characters: Sequence[str]) -> bytes:
    """At the lowest score that it has, so that other text is cut as before."""
    model = splitter_model(splitter)
    known, lowest = {each.piece for each in model.pieces}, min(each.score for each in model.pieces)
    for character in characters:
        if character not in known:
            model.pieces.add(piece=character, score=lowest)
    return bytes(model.SerializeToString())
