"""A model folder's weights, which wait for PyTorch only if something asks for the network."""

import os
import weakref
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import safe_open

from workers.base.errors import WorkFailed
from workers.base.files import sha256_of
from workers.models.folder import WEIGHTS_FILE, ModelDescription

if TYPE_CHECKING:
    from model.transformer import Transformer

# The drivers of NVIDIA, of AMD, and of either under Windows.
GPU_DEVICES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")


def device_named(name: str) -> str:
    if name == "cpu" or (name == "auto" and not any(map(os.path.exists, GPU_DEVICES))):
        return "cpu"
    from workers.models.networks import pick_device

    return str(pick_device(name))


class StoredNetwork:
    """It keeps the file open, so the folder may be replaced or deleted meanwhile. `threads` is for PyTorch."""

    def __init__(self, folder: Path, about: ModelDescription, device: str, threads: int | None = None) -> None:
        self.config, self.device, self._threads, self._path = about.model, device, threads, folder / WEIGHTS_FILE
        self.weights_sha256: str | None = about.weights_sha256
        self._descriptor = os.open(self._path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._written = os.fstat(self._descriptor).st_mtime_ns
        with safe_open(self._path, "numpy") as file:
            self.names = list(file.keys())

    def array(self, name: str) -> np.ndarray:
        held = Path(f"/dev/fd/{self._descriptor}")
        if (written := os.fstat(self._descriptor).st_mtime_ns) != self._written:
            if sha256_of(held) != self.weights_sha256:
                raise WorkFailed(f"{self._path} was overwritten while it was in use. Open the model again.")
            self._written = written
        # Opened anew each time, or every page that was read would go on counting as this process's memory.
        with safe_open(held, "numpy") as file:
            return np.asarray(file.get_tensor(name), np.float32)

    @cached_property
    def network(self) -> "Transformer":
        import torch

        from workers.models.networks import network_with

        if self._threads:
            torch.set_num_threads(self._threads)
        weights = {name: torch.from_numpy(self.array(name)) for name in self.names}
        return network_with(self.config, weights, torch.device(self.device)).eval()
