"""Writes a tokenizer as the files that its family has in transformers."""

import base64
from pathlib import Path
from typing import Any

from workers.base.directions import Directions
from workers.base.files import write_json
from workers.pretrained.vocabularies import LANGUAGE_TOKENS
from workers.tokenizers.imported import splitter_model
from workers.tokenizers.subwords import Tokenizer


def write_tokenizer(
    tokenizer: Tokenizer, pieces: list[str], family: str, directions: Directions, folder: Path
) -> dict[str, Any]:
    """Returns its settings."""
    splitters = tokenizer.splitters
    ids = {piece: token for token, piece in enumerate(pieces)}
    languages = [piece for piece in pieces if LANGUAGE_TOKENS[family].fullmatch(piece)]
    cued = [tokenizer.piece(token) for token in directions.cue(directions.first).source[:1]]
    source = next((piece for piece in cued if piece in languages), None)
    if family == "marian":
        (folder / "source.spm").write_bytes(splitters[0])
        (folder / "target.spm").write_bytes(splitters[-1])
        write_json(folder / "vocab.json", ids)
        sides = {"source_lang": "+".join(directions.sources), "target_lang": "+".join(directions.targets)}
        return {"tokenizer_class": "MarianTokenizer", **sides}
    if family == "m2m_100":
        (folder / "sentencepiece.bpe.model").write_bytes(splitters[0])
        write_json(folder / "vocab.json", dict(list(ids.items())[: ids[languages[0]]]))
        special = {str(ids[piece]): {"content": piece, "special": True} for piece in languages}
        source = source and source.strip("_")
        return {"tokenizer_class": "M2M100Tokenizer", "added_tokens_decoder": special, "src_lang": source}
    write_json(folder / "tokenizer.json", _described(tokenizer, splitters[0], ids, family))
    if family == "nllb":
        return {"tokenizer_class": "NllbTokenizer", "extra_special_tokens": languages, "src_lang": source}
    return {"tokenizer_class": "T5Tokenizer", "extra_ids": 0}


def _described(tokenizer: Tokenizer, splitter: bytes, ids: dict[str, int], family: str) -> dict[str, Any]:
    """A SentencePiece model, in the format of the tokenizers library."""
    own = splitter_model(splitter)
    scores = {each.piece: each.score for each in own.pieces}
    model: dict[str, Any] = {"type": "Unigram", "unk_id": tokenizer.unknown_id}
    model["vocab"] = [[piece, scores.get(piece, 0.0)] for piece in ids]
    if family == "nllb":
        text = tokenizer.text_pieces
        halves = ((piece[:cut], piece[cut:]) for piece in text for cut in range(1, len(piece)))
        merges = [[left, right] for left, right in halves if left in text and right in text]
        model = {"type": "BPE", "unk_token": "<unk>", "fuse_unk": True, "vocab": ids, "merges": merges}
    table = base64.b64encode(own.normalizer_spec.precompiled_charsmap).decode()
    spaces = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False) | {"special": True}
    # MADLAD-400's languages are cut out of the text like any piece.
    special = sorted(
        {tokenizer.end_id, *tokenizer.banned_ids}
        - {ids[p] for p in ids if p.startswith("<2") or p in tokenizer.text_pieces}
    )
    return {
        "version": "1.0",
        "added_tokens": [{"id": token, "content": tokenizer.piece(token), **flags} for token in special],
        "normalizer": {"type": "Precompiled", "precompiled_charsmap": table} if table else None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"}, spaces]},
        "post_processor": None,
        "decoder": spaces,
        "model": model,
    }
