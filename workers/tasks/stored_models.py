"""Opens a model folder as its task's predictor."""

from os import PathLike
from pathlib import Path

from safetensors.torch import load_file

from workers.base.errors import BadInput
from workers.engines import check_engine
from workers.engines.predictor import LoadedModel, Predictor
from workers.models.folder import DESCRIPTION_FILE, WEIGHTS_FILE, read_description
from workers.models.networks import network_with, pick_device
from workers.pretrained.cache import imported, is_public
from workers.tasks import TRANSLATION, task_of
from workers.tokenizers.stored import read_tokenizer
from workers.tokenizers.subwords import TOKENIZER_FILE
from workers.translation.translator import Translator


def open_model(folder: str | PathLike[str], device: str = "auto", engine: str = "pytorch") -> Predictor:
    path = imported(str(folder)) if is_public(str(folder)) else Path(folder)
    about = read_description(path)
    if about.task != (task := task_of(target := about.directions.targets[0])).name:
        raise BadInput(f"{path / DESCRIPTION_FILE} is damaged: task: {about.task} has no target {target}.")
    check_engine(engine)
    network = network_with(about.model, load_file(path / WEIGHTS_FILE), pick_device(device))
    tokenizer = read_tokenizer(path / TOKENIZER_FILE)
    return task.predictor(LoadedModel(network, tokenizer, about.decode, about.directions, str(folder)), engine)


def open_translator(folder: str | PathLike[str], device: str = "auto", engine: str = "pytorch") -> Translator:
    model = open_model(folder, device, engine)
    task_of(model.directions.targets[0]).require(TRANSLATION, folder)
    assert isinstance(model, Translator)
    return model
