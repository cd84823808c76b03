"""Puts weights into a network on a device, and a network into a model folder."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import save, save_file
from torch import Tensor

from model.config import SearchConfig, TransformerConfig
from model.transformer import Transformer
from workers.base.directions import Directions
from workers.base.errors import BadInput
from workers.base.files import atomic_folder, sha256_of, write_json
from workers.models.folder import DESCRIPTION_FILE, WEIGHTS_FILE, Ancestor, ModelDescription
from workers.tokenizers.subwords import TOKENIZER_FILE, Tokenizer

Weights = dict[str, Tensor]


def pick_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    available = ["cpu", *(["cuda"] if gpus else []), *gpus]
    if name not in available:
        raise BadInput(f"This machine has no device {name!r}. Use auto, {', '.join(available)}.")
    return torch.device(name)


def network_with(config: TransformerConfig, weights: Weights, device: torch.device) -> Transformer:
    # The starting values are thrown away, and should not use up the caller's random numbers.
    with torch.random.fork_rng(devices=[]):
        network = Transformer(config)
    try:
        network.load_state_dict(weights, strict=True)
    except RuntimeError as error:
        raise BadInput(f"The weights do not fit the model's configuration. {error}") from error
    return network.to(device)


def save_tensors(tensors: Weights, path: Path) -> None:
    try:
        save_file(tensors, path)
    except SafetensorError:
        # It has lost the errno, such as a full disk's. This way keeps it, and costs a copy of the tensors.
        path.write_bytes(save(tensors))
    # safetensors makes the file private whatever the umask, which would lock out other users of a shared folder.
    path.chmod(path.parent.stat().st_mode & 0o666)


def save_model(
    folder: Path,
    network: Transformer,
    tokenizer: Tokenizer,
    decode: SearchConfig,
    directions: Directions,
    origin: dict[str, Any],
    task: str = "translation",
    ancestor: Ancestor | None = None,
) -> None:
    with atomic_folder(folder) as draft:
        save_tensors(network.state_dict(), draft / WEIGHTS_FILE)
        (draft / TOKENIZER_FILE).write_bytes(tokenizer.serialized)
        description = ModelDescription(
            task=task,
            directions=directions,
            model=network.config,
            decode=decode,
            tokenizer_sha256=tokenizer.sha256,
            weights_sha256=sha256_of(draft / WEIGHTS_FILE),
            origin=origin,
            ancestor=ancestor,
        )
        write_json(draft / DESCRIPTION_FILE, description.model_dump(mode="json"))
