"""What a rank is told before training, and what it tells its caller meanwhile. Cheap to import and to pickle."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from model.config import SearchConfig, TransformerConfig
from workers.base.directions import Direction, Directions, Example
from workers.base.errors import BadInput
from workers.base.locations import Location
from workers.models.folder import Ancestor
from workers.tasks import Task, task_of
from workers.training.position import Position
from workers.training.train_config import TrainConfig

if TYPE_CHECKING:
    from workers.dataset.prepared import PreparedData
    from workers.metrics.scores import Measured
    from workers.tasks.evaluation import Evaluation


@dataclass(frozen=True)
class TrainingPlan:
    model: TransformerConfig
    train: TrainConfig
    decode: SearchConfig
    directions: Directions
    data_folder: Location
    run_folder: Location
    corpus_weights: list[float] | None = None
    corpus_directions: Sequence[Direction] = ()  # needed if there are several
    parent_folder: Location | None = None  # a model to start from
    parent_directions: Sequence[Direction] = ()  # those of the job's that it has already
    ancestor: Ancestor | None = None
    score_test: bool = False
    origin: dict[str, Any] = field(default_factory=dict)  # written into the model folder
    owner: str | None = None  # from `run_storage.claim`

    @property
    def task(self) -> Task:
        return task_of(self.directions.first.target)

    @property
    def model_folder(self) -> Location:
        return self.run_folder / "model"

    def identity(self, data: "PreparedData") -> dict[str, Any]:
        """What a resumed run must share with its checkpoint. Prepared data is named after its content."""
        return {f"model.{key}": value for key, value in asdict(self.model).items()} | {
            "the content of the data": self.data_folder.name,
            "the vocabulary": data.tokenizer.sha256[:20],
            "the weights in data.train": self.corpus_weights,
            "train.optimizer": self.train.optimizer,
            "train.freeze": self.train.freeze,
            "train.seed": self.train.seed,
            "train.batch_tokens": self.train.batch_tokens,
            "train.batch_by_length": self.train.batch_by_length,
        }

    def held_out(self, data: "PreparedData", split: str) -> list[Example]:
        return data.held_out(split, self.directions.first)

    def check_lengths(self, data: "PreparedData") -> None:
        """Dev and test sets are never filtered, and a pair that does not fit should not wait for the end to say so."""
        limit, encoding = self.model.position_limit, self.task.encoding(data.tokenizer)
        if limit is None:
            return
        cue = max(len(self.directions.cue(each).source) for each in self.directions.fitting())
        if (longest := cue + int(data.source.lengths.max())) > limit:
            raise BadInput(f"With its direction's tokens, a source has {longest}. Raise model.max_positions.")
        for split in ("dev", "test", "general"):
            for number, example in enumerate(self.held_out(data, split), 1):
                source, target = encoding.pair_ids(*example[:2])
                if (longest := max(cue + len(source), len(target))) > limit:
                    raise BadInput(f"data.{split}: pair {number} has {longest} tokens. Raise model.max_positions.")


@dataclass(frozen=True)
class Delivery:
    """What is known of the model that a run wrote to `TrainingPlan.model_folder`."""

    position: Position
    metrics: dict[str, float]
    dev_sentences: Sequence["Measured"]


class Observer:
    """Called on every rank with the same values, but for `notice`, which may reach rank 0 alone. This one is deaf."""

    def started(self, step: int, workers: int, unreported: list[dict[str, Any]]) -> None:
        """`unreported` is what an earlier observer left in the checkpoint."""

    def scoring_parent(self) -> None:
        """Until the next validation or step."""

    def progressed(self, step: int, metrics: dict[str, float]) -> None: ...

    def validated(self, step: int, evaluation: "Evaluation") -> None: ...

    def finishing(self) -> None:
        """No more steps will come, and the next validation is the delivered model's."""

    def notice(self, message: str) -> None: ...

    def unreported(self) -> list[dict[str, Any]]:
        """Asked of rank 0 alone: JSON to keep in a checkpoint, since steps before it will not be repeated."""
        return []

    def wants_halt(self) -> bool:
        """Asked of rank 0 alone, at every step."""
        return False

    def close(self) -> None: ...
