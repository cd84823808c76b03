"""Checkpoints that know nothing of worker count or ZeRO stage: whole weights, whole moments, and a position."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from workers.base.errors import BadInput
from workers.base.files import NewerFormat, read_versioned_json, sha256_of, write_json
from workers.base.locations import Location
from workers.models.folder import WEIGHTS_FILE
from workers.training.position import Position

FORMAT_VERSION = 1
STATE_FILE = "state.json"
MOMENTS_FILE = "optimizer.safetensors"
DIVERGED_FILE = "diverged"
TENSOR_FILES = (WEIGHTS_FILE, MOMENTS_FILE)
# One more than the newest, in case that one turns out damaged.
NEWEST_KEPT = 2


@dataclass(frozen=True)
class State:
    """All of a checkpoint but its tensors."""

    position: Position
    identity: dict[str, Any]  # what may not change on a resume
    # False if saved only for being the best or the last before a stop. Averaging must not depend on such events.
    scheduled: bool = True
    unreported: list[dict[str, Any]] = field(default_factory=list)  # what the observer had yet to pass on


@dataclass(frozen=True)
class Checkpoint:
    folder: Location
    state: State
    hashes: dict[str, str]

    @property
    def step(self) -> int:
        return self.state.position.step

    @contextmanager
    def file(self, name: str) -> Iterator[Path]:
        with (self.folder / name).fetched() as path:
            if sha256_of(path) != self.hashes[name]:
                raise BadInput(f"{name} does not match its checksum.")
            yield path


class CheckpointStore:
    def __init__(self, run_folder: Location, notice: Callable[[str], None] = lambda message: None) -> None:
        self._folder = run_folder / "checkpoints"
        self._notice = notice

    @contextmanager
    def saving(self, state: State) -> Iterator[Path]:
        """Yields the folder to write `TENSOR_FILES` into."""
        with self._folder_of(state.position.step).writing_folder(STATE_FILE) as draft:
            yield draft
            hashes = {name: sha256_of(draft / name) for name in TENSOR_FILES}
            write_json(draft / STATE_FILE, {"format_version": FORMAT_VERSION, **asdict(state), "sha256": hashes})

    def prune(self, step: int, average_last: int) -> None:
        """Keeps the newest up to `step`, the best as each of those knows it, and those that averaging needs.

        Later steps can only be damaged ones that a resume passed over, and dot folders are saves cut short.
        """
        listed = [checkpoint for checkpoint in self._listed(quietly=True) if checkpoint.step <= step]
        newest = listed[:NEWEST_KEPT]
        scheduled = [checkpoint for checkpoint in listed if checkpoint.state.scheduled]
        kept = {checkpoint.step for checkpoint in newest + scheduled[:average_last]}
        kept |= {checkpoint.state.position.best_step or 0 for checkpoint in newest}
        for folder in self._folder.children():
            if folder.name.startswith(("step-", ".step-")) and folder not in map(self._folder_of, kept):
                folder.remove()

    def condemn_from(self, step: int) -> None:
        """They are marked and not removed, since a broken device looks the same as broken weights."""
        for checkpoint in self._listed(quietly=True):
            if checkpoint.step >= step:
                (checkpoint.folder / DIVERGED_FILE).write_bytes(b"")

    def newest_step(self) -> int:
        """Unverified, and 0 if there is none."""
        return next((checkpoint.step for checkpoint in self._listed(quietly=True)), 0)

    def newest_first(
        self, verified: Sequence[str] = TENSOR_FILES, only: Callable[[Checkpoint], bool] = lambda checkpoint: True
    ) -> Iterator[Checkpoint]:
        """Damaged checkpoints are passed over, with a notice."""
        for checkpoint in filter(only, self._listed()):
            with self._unless_damaged(checkpoint.folder):
                for name in TENSOR_FILES:
                    if not (checkpoint.folder / name).exists():
                        raise BadInput(f"{name} is missing.")
                for name in verified:
                    with checkpoint.file(name):
                        pass
                yield checkpoint

    def _listed(self, quietly: bool = False) -> Iterator[Checkpoint]:
        for folder in reversed(self._folder.children()):
            if folder.name.startswith("step-"):
                with self._unless_damaged(folder, quietly):
                    yield _described(folder)

    @contextmanager
    def _unless_damaged(self, folder: Location, quietly: bool = False) -> Iterator[None]:
        """Storage that cannot be reached is no damage: going back to an older checkpoint would throw work away."""
        try:
            yield
        except NewerFormat:
            raise
        except (BadInput, KeyError, TypeError) as error:
            if not quietly:
                self._notice(f"Checkpoint {folder.name} is damaged and was passed over: {error}")

    def _folder_of(self, step: int) -> Location:
        return self._folder / f"step-{step:09d}"


def _described(folder: Location) -> Checkpoint:
    if (folder / DIVERGED_FILE).exists():
        raise BadInput(f"training diverged from it. If the hardware was at fault, delete {folder / DIVERGED_FILE}.")
    with suppress(FileNotFoundError), (folder / STATE_FILE).fetched() as path:
        path.read_bytes()  # so that a failing disk is not taken for a damaged file
        stored = read_versioned_json(path, FORMAT_VERSION)
        optional = {key: stored[key] for key in ("scheduled", "unreported") if key in stored}
        state = State(Position(**stored["position"]), stored["identity"], **optional)
        return Checkpoint(folder, state, stored["sha256"])
    raise BadInput(f"{STATE_FILE} is missing.")
