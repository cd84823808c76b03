"""What runs inside one process. The public name is `load`."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from workers.tasks.predictors import Model

__all__ = ["load"]


def load(folder: str | PathLike[str], device: str = "auto", engine: str = "pytorch") -> "Model":
    """Opens a model folder. The result has `.translate` and `.score`."""
    # Imported late, so that reading a job file does not wait for PyTorch.
    from workers.tasks.predictors import open_model

    return open_model(folder, device, engine)
