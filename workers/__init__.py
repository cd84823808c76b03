"""What runs inside one process. The public name is `load`."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from workers.engines.predictor import Predictor

__all__ = ["load"]


def load(folder: str | PathLike[str], device: str = "auto", engine: str = "pytorch") -> "Predictor":
    """Opens a model folder. The result has `.translate` and `.score`."""
    # Imported late, so that reading a job file does not wait for PyTorch.
    from workers.tasks.stored_models import open_model

    return open_model(folder, device, engine)
