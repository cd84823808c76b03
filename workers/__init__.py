"""What runs inside one process. The public name is `load`."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from workers.engines.predictor import Predictor

__all__ = ["load"]


def load(
    folder: str | PathLike[str] | Sequence[str | PathLike[str]],
    device: str = "auto",
    engine: str = "pytorch",
    *,
    source: str | None = None,
    target: str | None = None,
    threads: int | None = None,
) -> "Predictor":
    """Opens a model folder, or a public model such as `hf:google-t5/t5-small`. Several, or `A+B`, are an ensemble.

    The result has `.translate` and `.score`. If the model has several directions, choose one here or in those calls.
    By default it has as many `threads` as PyTorch would.
    """
    # Imported late, so that reading a job file does not wait for PyTorch.
    from workers.tasks.stored_models import open_model

    return open_model(folder, device, engine, threads).towards(source, target)
