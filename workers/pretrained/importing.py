"""Turns a repository into a model folder."""

import pickle
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from google.protobuf.message import DecodeError
from safetensors import SafetensorError
from safetensors.torch import load_file

from model.config import MAX_BEAM, SearchConfig
from model.transformer import Transformer
from workers.base.errors import BadInput
from workers.models.folder import Ancestor
from workers.models.networks import Weights, save_model
from workers.pretrained.fairseq_layouts import M2m100Layout, MarianLayout
from workers.pretrained.layout import FamilyLayout, Unfit
from workers.pretrained.repository import Repository
from workers.pretrained.t5_layout import T5Layout
from workers.pretrained.vocabularies import read_directions, read_tokenizer_files

LAYOUTS: dict[str, FamilyLayout] = {
    "marian": MarianLayout(),
    "m2m_100": M2m100Layout(),
    "nllb": M2m100Layout(),
    "t5": T5Layout(),
}
# These vocabularies favour English, so a translation may have half as many subwords again as its source.
EXTRA_LENGTH = 80
# T5 ends its output after 113 subwords, in mid-sentence if need be. A translation of so many fits into those.
T5_LONGEST_SENTENCE = 64


def import_model(repository: Repository, folder: Path) -> None:
    repository.check_supported()
    print(f"Converting {repository.name}. This is done once.", file=sys.stderr, flush=True)
    try:
        family = _family(repository)
        config, weights = LAYOUTS[family].imported(repository.config, _tensors(repository))
        tokenizer = read_tokenizer_files(repository, family, config.vocab_size)
        directions = read_directions(repository, family, tokenizer)
        with torch.device("meta"):
            network = Transformer(config)
        for name, expected in network.state_dict().items():
            if weights[name].shape != expected.shape:
                raise Unfit(f"its weights for {name} do not have the shape that config.json says")
        decode = _search(repository)
    except BadInput:
        raise
    except Unfit as error:
        raise repository.refusal(str(error)) from error
    except KeyError as error:
        raise repository.refusal(f"its configuration or tokenizer lacks {error}") from error
    except (ValueError, TypeError, AttributeError, IndexError, RuntimeError, DecodeError) as error:
        problem = str(error).strip().partition("\n")[0].rstrip(".")[:200]
        raise repository.refusal(f"its files are damaged, or do not belong together ({problem})") from error
    network.load_state_dict(weights, assign=True)
    ancestor = Ancestor(name=repository.name, family=family, licence=repository.licence)
    save_model(folder, network, tokenizer, decode, directions, {}, ancestor=ancestor)


def _search(repository: Repository) -> SearchConfig:
    """Not their length penalty of 1. Our search stops only when nothing can win, and so would find long repetitions."""
    beam = repository.config.get("num_beams", 1)
    search = SearchConfig(extra_length=EXTRA_LENGTH)
    search = replace(search, beam=beam) if 1 < beam <= MAX_BEAM else search
    is_first_t5 = repository.config["model_type"] == "t5" and repository.config.get("task_specific_params")
    return replace(search, longest_sentence=T5_LONGEST_SENTENCE) if is_first_t5 else search


def _family(repository: Repository) -> Any:
    kind = repository.config["model_type"]
    is_named = "Nllb" in str(repository.json("tokenizer_config.json").get("tokenizer_class"))
    if kind == "m2m_100" and (is_named or (repository.has("tokenizer.json") and not repository.has("vocab.json"))):
        return "nllb"
    return "t5" if kind == "mt5" else kind


def _tensors(repository: Repository) -> Weights:
    tensors: Weights = {}
    for path in repository.weight_files():
        try:
            is_safe = path.suffix == ".safetensors"
            tensors |= load_file(path) if is_safe else torch.load(path, map_location="cpu", weights_only=True)
        except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, OSError) as error:
            raise Unfit(f"{path.name} is damaged, was not downloaded whole, or holds more than tensors") from error
    if odd := next((name for name, each in tensors.items() if not each.is_floating_point()), None):
        raise Unfit(f"its tensor {odd[:100]} is quantised")
    return tensors
