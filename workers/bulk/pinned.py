"""A job's own copy of a model, which stays the same whatever becomes of the alias or folder that named it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from workers.base.locations import Location

if TYPE_CHECKING:
    from workers.engines.predictor import Predictor

PINNED_FOLDER = "pinned"


@dataclass(frozen=True)
class PinnedModel:
    name: str  # as a MODEL, with its version or revision
    digest: str  # of its description, which has the hashes of its other files
    licence_notice: str | None = None

    def place(self, storage: Location) -> Location:
        return storage / PINNED_FOLDER / self.digest


def open_pinned(models: Sequence[PinnedModel], storage: Location, device: str, engine: str = "auto") -> "Predictor":
    """Several are an ensemble. It keeps to one thread, as a pool has an engine for each core."""
    import workers

    return workers.load([model.place(storage).cached() for model in models], device, engine, threads=1)
