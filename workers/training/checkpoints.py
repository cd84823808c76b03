"""Checkpoints that know nothing of worker count or ZeRO stage: whole weights, whole moments, and a position."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from safetensors.torch import load_file

from workers.errors import BadInput
from workers.files import NewerFormat, atomic_folder, read_versioned_json, sha256_of, write_json
from workers.networks import Weights, save_tensors
from workers.translation.folder import WEIGHTS_FILE

FORMAT_VERSION = 1
STATE_FILE = "state.json"
MOMENTS_FILE = "optimizer.safetensors"


@dataclass
class Position:
    """How far a run has come. Batches and dropout masks follow from the step, so they need no record."""

    step: int = 0
    tokens: int = 0
    seconds: float = 0.0  # what `train.minutes` limits: steps, validations and checkpoints
    step_seconds: float = 0.0

    @property
    def tokens_per_second(self) -> float:
        return self.tokens / self.step_seconds


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    position: Position
    identity: dict[str, Any]  # what may not change on a resume

    def weights(self) -> Weights:
        return load_file(self.folder / WEIGHTS_FILE)

    def moments(self) -> Weights:
        return load_file(self.folder / MOMENTS_FILE)


class CheckpointStore:
    def __init__(self, folder: Path, notice: Callable[[str], None]) -> None:
        self._folder = folder
        self._notice = notice

    def save(self, position: Position, identity: dict[str, Any], weights: Weights, moments: Weights, keep: int) -> None:
        destination = self._folder / f"step-{position.step:09d}"
        with atomic_folder(destination) as draft:
            save_tensors(weights, draft / WEIGHTS_FILE)
            save_tensors(moments, draft / MOMENTS_FILE)
            hashes = {name: sha256_of(draft / name) for name in (WEIGHTS_FILE, MOMENTS_FILE)}
            state = {"format_version": FORMAT_VERSION, "position": asdict(position), "identity": identity}
            write_json(draft / STATE_FILE, state | {"sha256": hashes})
        # Later steps can only be damaged ones that a resume passed over, and dot folders are saves cut short.
        kept = [folder for folder in self._folders() if folder <= destination][:keep]
        for folder in [*self._folders(), *self._folder.glob(".step-*")]:
            if folder not in kept:
                shutil.rmtree(folder)

    def newest_first(self) -> Iterator[Checkpoint]:
        """Damaged checkpoints are passed over, with a notice."""
        for folder in self._folders():
            try:
                yield _verified(folder)
            except NewerFormat:
                raise
            except (BadInput, OSError, KeyError, TypeError) as error:
                self._notice(f"Checkpoint {folder.name} is damaged and was passed over: {error}")

    def _folders(self) -> list[Path]:
        return sorted(self._folder.glob("step-*"), reverse=True)


def _verified(folder: Path) -> Checkpoint:
    state = read_versioned_json(folder / STATE_FILE, FORMAT_VERSION)
    for name in (WEIGHTS_FILE, MOMENTS_FILE):
        if sha256_of(folder / name) != state["sha256"][name]:
            raise BadInput(f"{name} does not match its checksum.")
    return Checkpoint(folder, Position(**state["position"]), state["identity"])


def average_weights(checkpoints: Sequence[Checkpoint]) -> Weights:
    """§6.1. One checkpoint is in memory at a time."""
    total = {name: weight.double() for name, weight in checkpoints[0].weights().items()}
    for checkpoint in checkpoints[1:]:
        for name, weight in checkpoint.weights().items():
            total[name] += weight
    return {name: (weight / len(checkpoints)).float() for name, weight in total.items()}
