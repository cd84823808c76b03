"""Opens a model folder, or several as an ensemble, as its task's predictor."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from workers.base.errors import BadInput
from workers.engines import check_engine
from workers.engines.predictor import LoadedModel, Predictor
from workers.models.ensembles import member_references, shared_directions
from workers.models.folder import DESCRIPTION_FILE, read_description
from workers.models.stored_network import StoredNetwork, device_named
from workers.pretrained.cache import imported, is_public
from workers.tasks import TRANSLATION, task_of
from workers.tokenizers.stored import read_tokenizer
from workers.tokenizers.subwords import TOKENIZER_FILE
from workers.translation.translator import Translator

Folders = str | PathLike[str] | Sequence[str | PathLike[str]]


def open_model(folder: Folders, device: str = "auto", engine: str = "pytorch", threads: int | None = None) -> Predictor:
    names = member_references(str(folder)) if isinstance(folder, str | PathLike) else list(map(str, folder))
    if not names or (threads is not None and threads < 1):
        raise BadInput("A model needs at least one folder and one thread.")
    paths = [imported(name) if is_public(name) else Path(name) for name in names]
    abouts = list(map(read_description, paths))
    directions = shared_directions(list(zip(names, abouts, strict=True)))
    if abouts[0].task != (task := task_of(target := directions.targets[0])).name:
        raise BadInput(f"{paths[0] / DESCRIPTION_FILE} is damaged: task: {abouts[0].task} has no target {target}.")
    check_engine(engine)
    device = device_named(device)
    members = [StoredNetwork(path, about, device, threads) for path, about in zip(paths, abouts, strict=True)]
    tokenizer = read_tokenizer(paths[0] / TOKENIZER_FILE)
    model = LoadedModel(members, tokenizer, abouts[0].decode, directions, "+".join(names), threads)
    return task.predictor(model, engine)


def open_translator(
    folder: Folders, device: str = "auto", engine: str = "pytorch", threads: int | None = None
) -> Translator:
    model = open_model(folder, device, engine, threads)
    task_of(model.directions.targets[0]).require(TRANSLATION, model.name)
    assert isinstance(model, Translator)
    return model
