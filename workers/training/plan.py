"""What a rank is told before training, and what it tells its caller meanwhile. Cheap to import and to pickle."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from model.config import SearchConfig, TransformerConfig
from workers.training.config import TrainConfig

if TYPE_CHECKING:
    from workers.evaluation import Evaluation
    from workers.scoring import Measured


@dataclass(frozen=True)
class TrainingPlan:
    model: TransformerConfig
    train: TrainConfig
    decode: SearchConfig
    languages: tuple[str, str]
    data_folder: Path
    run_folder: Path
    corpus_weights: list[float] | None = None
    parent_folder: Path | None = None  # a model to start from
    score_test: bool = False
    origin: dict[str, Any] = field(default_factory=dict)  # written into the model folder

    @property
    def model_folder(self) -> Path:
        return self.run_folder / "model"

    def identity(self) -> dict[str, Any]:
        """What a resumed run must share with its checkpoint. Prepared data is named after its content."""
        return {f"model.{key}": value for key, value in asdict(self.model).items()} | {
            "the content of the data": self.data_folder.name,
            "the weights in data.train": self.corpus_weights,
            "train.seed": self.train.seed,
            "train.batch_tokens": self.train.batch_tokens,
        }


@dataclass(frozen=True)
class Delivery:
    """What is known of the model that a run wrote to `TrainingPlan.model_folder`."""

    step: int
    metrics: dict[str, float]
    dev_sentences: Sequence["Measured"]


class Observer:
    """Called on every rank with the same values. This one ignores them."""

    def progressed(self, step: int, metrics: dict[str, float]) -> None: ...

    def validated(self, step: int, evaluation: "Evaluation") -> None: ...

    def notice(self, message: str) -> None: ...

    def wants_halt(self) -> bool:
        """Asked of rank 0 alone, at every step."""
        return False
