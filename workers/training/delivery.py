"""From a run's checkpoints to its model."""

from itertools import islice

import torch
from safetensors.torch import load_file

from workers.base.errors import WorkFailed
from workers.dataset.prepared import PreparedData
from workers.models.folder import DESCRIPTION_FILE, WEIGHTS_FILE
from workers.models.networks import Weights, network_with, save_model
from workers.tasks.evaluation import Evaluation
from workers.training.checkpoints import Checkpoint, CheckpointStore
from workers.training.plan import Delivery, Observer, TrainingPlan
from workers.training.position import Position
from workers.training.ranks import LeadStorage, evaluate


def tensors_of(checkpoint: Checkpoint, name: str = WEIGHTS_FILE) -> Weights:
    with checkpoint.file(name) as path:
        return load_file(path)


def average_weights(checkpoints: list[Checkpoint]) -> Weights:
    """§6.1. One checkpoint is in memory at a time."""
    total = {name: weight.double() for name, weight in tensors_of(checkpoints[0]).items()}
    for checkpoint in checkpoints[1:]:
        for name, weight in tensors_of(checkpoint).items():
            total[name] += weight
    return {name: (weight / len(checkpoints)).float() for name, weight in total.items()}


class Deliverer:
    """Used on every rank. Only rank 0 reads and writes."""

    def __init__(self, plan: TrainingPlan, data: PreparedData, device: torch.device, observer: Observer) -> None:
        self._plan, self._data, self._device, self._observer = plan, data, device, observer
        self._store = CheckpointStore(plan.run_folder, observer.notice)
        self._storage = LeadStorage(plan, observer)

    def deliver(self, position: Position, parent: Evaluation | None) -> Delivery:
        checkpoints = self._storage.read(lambda: self._to_average(position.step))
        weights, dev = self._scored(checkpoints)
        metrics = {
            "tokens_per_second": position.tokens_per_second,
            "training_seconds": position.seconds,
            "target_tokens": position.tokens,
            "training_flops": self._flops(position.tokens),
        }
        if parent:
            metrics |= parent.metrics("parent_dev")
        if len(checkpoints) > 1:
            metrics |= self._scored(checkpoints[:1])[1].metrics("unaveraged_dev")
        if best := self._storage.read(lambda: self._better_checkpoint(position, dev)):
            metrics |= dev.metrics("last_dev")
            checkpoints = [best]
            weights, dev = self._scored(checkpoints)
        self._observer.validated(position.step, dev)
        metrics |= dev.metrics("dev")
        if self._plan.score_test:
            metrics |= evaluate(self._plan, self._data, weights, self._device, "test").metrics("test")
        origin: dict[str, object] = {
            "averaged_steps": sorted(checkpoint.step for checkpoint in checkpoints),
            "metrics": metrics,
            "signature": dev.scores.signature,
        }
        self._storage.write("the model", lambda: self._save(weights, origin))
        return Delivery(position, metrics, dev.sentences)

    def _to_average(self, step: int) -> list[Checkpoint]:
        wanted = self._plan.train.average_last
        whole = self._store.newest_first([WEIGHTS_FILE], lambda each: each.state.scheduled or each.step == step)
        checkpoints = list(islice(whole, wanted))
        if not checkpoints:
            raise WorkFailed(f"No whole checkpoint is left in {self._plan.run_folder}. Resume the job.")
        if len(checkpoints) < wanted:
            self._observer.notice(f"train.average_last is {wanted}, but there are only {len(checkpoints)} to average.")
        return checkpoints

    def _better_checkpoint(self, position: Position, dev: Evaluation) -> Checkpoint | None:
        metric = self._plan.train.best_metric
        value = dev.metrics("dev")[metric]
        if not self._plan.train.delivers_best or position.is_beaten_by(value) or value == position.best_value:
            return None
        best = next(self._store.newest_first([WEIGHTS_FILE], lambda each: each.step == position.best_step), None)
        scores = f"{metric} {position.best_value:.2f} against {value:.2f} at the end"
        self._observer.notice(
            f"The model is the checkpoint of step {position.best_step}, with {scores}."
            if best
            else f"The best checkpoint, of step {position.best_step}, is lost. It had {scores}."
        )
        return best

    def _scored(self, checkpoints: list[Checkpoint]) -> tuple[Weights, Evaluation]:
        weights = self._storage.read(lambda: average_weights(checkpoints))
        return weights, evaluate(self._plan, self._data, weights, self._device, "dev")

    def _flops(self, tokens: int) -> float:
        source, target = (float(side.lengths.mean()) for side in (self._data.source, self._data.target))
        return self._plan.model.training_flops(source, target) * tokens / target

    def _save(self, weights: Weights, origin: dict[str, object]) -> None:
        plan = self._plan
        network = network_with(plan.model, weights, torch.device("cpu"))
        with plan.model_folder.writing_folder(DESCRIPTION_FILE) as draft:
            save_model(
                draft, network, self._data.tokenizer, plan.decode, plan.languages, plan.origin | origin, plan.task.name
            )
