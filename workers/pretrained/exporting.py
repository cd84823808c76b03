"""Writes a model as a folder that transformers loads."""

from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file

from workers.base.directions import Directions
from workers.base.files import write_json
from workers.models.folder import WEIGHTS_FILE, ModelDescription
from workers.pretrained.fairseq_layouts import EXPORTED_POSITIONS, PegasusLayout
from workers.pretrained.importing import LAYOUTS
from workers.pretrained.repository import CONFIG_FILE
from workers.pretrained.tokenizer_files import write_tokenizer
from workers.pretrained.vocabularies import DIRECTIONS_KEY, LANGUAGE_TOKENS, M2M_100_LANGUAGES
from workers.tokenizers.stored import read_tokenizer
from workers.tokenizers.subwords import TOKENIZER_FILE, Tokenizer

PAD = "<pad>"


def export_model(folder: Path, about: ModelDescription, destination: Path) -> None:
    """Raises Unfit if no layout can hold it."""
    tokenizer, weights = read_tokenizer(folder / TOKENIZER_FILE), load_file(folder / WEIGHTS_FILE)
    family = about.ancestor.family if about.ancestor else "marian"
    layout = PegasusLayout() if (family, about.model.norm) == ("marian", "pre") else LAYOUTS[family]
    order = _rows_in_order(tokenizer, family)
    new_id = {old: new for new, old in enumerate(order)}
    weights |= {name: weights[name][order] for name in ("embedding.weight", "untied") if name in weights}
    config, tensors = layout.exported(about.model, weights)
    pieces = [tokenizer.piece(token) for token in order]
    pad = pieces.index(PAD) if PAD in pieces else tokenizer.start_id
    symbols = {"pad_token_id": pad, "eos_token_id": tokenizer.end_id, "decoder_start_token_id": tokenizer.start_id}
    config |= symbols | {"is_encoder_decoder": True}
    config[DIRECTIONS_KEY] = _renumbered(about.directions, new_id)
    generation: dict[str, Any] = symbols | {"num_beams": about.decode.beam, "max_length": EXPORTED_POSITIONS // 2}
    cues = {each: about.directions.cue(each) for each in about.directions.fitting(about.directions.first.source)}
    forced = {new_id[token] for cue in cues.values() for token in cue.target}
    generation["suppress_tokens"] = sorted(
        {new_id[token] for token in tokenizer.banned_ids} - _language_ids(pieces, family) - forced
    )
    if len(about.directions.targets) == len(forced) == 1:
        generation["forced_bos_token_id"] = forced.pop()
    if family == "t5" and about.directions.sources == [about.directions.first.source]:
        prefixes = {f"translation_{s}_to_{t}": tokenizer.decode(cue.source) for (s, t), cue in cues.items()}
        config["task_specific_params"] = {name: {"prefix": f"{text} "} for name, text in prefixes.items() if text}
    save_file(tensors, destination / "model.safetensors", {"format": "pt"})
    (destination / "model.safetensors").chmod(destination.stat().st_mode & 0o666)
    write_json(destination / CONFIG_FILE, config)
    write_json(destination / "generation_config.json", generation)
    settings = write_tokenizer(tokenizer, pieces, family, about.directions, destination)
    write_json(destination / "tokenizer_config.json", settings | {"pad_token": pieces[pad]})


def _language_ids(pieces: list[str], family: str) -> set[int]:
    """The user forces one of these as the first token, so none can be suppressed."""
    is_forced = family in ("m2m_100", "nllb")
    return {token for token, piece in enumerate(pieces) if is_forced and LANGUAGE_TOKENS[family].fullmatch(piece)}


def _rows_in_order(tokenizer: Tokenizer, family: str) -> list[int]:
    """M2M-100's languages must follow all of its text's pieces, among them those that fine-tuning has added."""
    tokens = list(range(tokenizer.size))
    if family != "m2m_100":
        return tokens
    first = [*map(tokenizer.piece, tokens)].index(f"__{M2M_100_LANGUAGES.split()[0]}__")
    return tokens[:first] + sorted(
        tokens[first:], key=lambda token: tokenizer.piece(token) not in tokenizer.text_pieces
    )


def _renumbered(directions: Directions, new_id: dict[int, int]) -> Any:
    def moved(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: moved(each) for key, each in value.items()}
        return list(map(moved, value)) if isinstance(value, list) else new_id[value]

    return moved(directions.model_dump(mode="json"))
