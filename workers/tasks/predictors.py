"""Opens a model folder as a translator or a parser."""

from os import PathLike
from pathlib import Path

from safetensors.torch import load_file

from model.config import SearchConfig
from model.transformer import Transformer
from workers.base.errors import BadInput
from workers.base.tasks import TREE
from workers.engines import check_engine, open_engine
from workers.models.folder import WEIGHTS_FILE, read_description
from workers.models.networks import network_with, pick_device
from workers.parsing.parser import Parser
from workers.tokenizers.subwords import TOKENIZER_FILE, Tokenizer
from workers.translation.translator import Translator

Model = Translator | Parser


def model_of(network: Transformer, tokenizer: Tokenizer, decode: SearchConfig, source: str, target: str) -> Model:
    """On the PyTorch engine."""
    if target == TREE:
        return Parser(network, tokenizer, decode, source)
    return Translator(network, tokenizer, decode, source, target)


def open_model(folder: str | PathLike[str], device: str = "auto", engine: str = "pytorch") -> Model:
    path = Path(folder)
    about = read_description(path)
    check_engine(engine)
    network = network_with(about.model, load_file(path / WEIGHTS_FILE), pick_device(device))
    tokenizer = Tokenizer.from_file(path / TOKENIZER_FILE)
    if about.target == TREE:
        asked = engine not in ("auto", "pytorch")
        notice = f"PyTorch runs {folder} in place of {engine}, whose search cannot be held to trees." if asked else None
        return Parser(network, tokenizer, about.decode, about.source, notice)
    opened = open_engine(engine, path, network, tokenizer)
    return Translator(network, tokenizer, about.decode, about.source, about.target, opened)


def open_translator(folder: str | PathLike[str], device: str = "auto", engine: str = "pytorch") -> Translator:
    if isinstance(model := open_model(folder, device, engine), Parser):
        raise BadInput(f"{folder} is a parser, and this needs a translation model. Try `transduce parse`.")
    return model
