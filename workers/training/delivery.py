"""From a run's checkpoints to its model."""

from itertools import islice

import torch
from safetensors.torch import load_file

from workers.base.errors import WorkFailed
from workers.corpora.general_text import built_in_examples
from workers.dataset.prepared import PreparedData
from workers.engines.predictor import LoadedModel
from workers.metrics.measures import is_better
from workers.metrics.scores import Scores
from workers.models.folder import DESCRIPTION_FILE, WEIGHTS_FILE
from workers.models.networks import Weights, network_with, save_model
from workers.tasks.evaluation import Evaluation, summarize
from workers.training.checkpoints import Checkpoint, CheckpointStore
from workers.training.parent import Parent
from workers.training.plan import Delivery, Observer, TrainingPlan
from workers.training.position import Position
from workers.training.ranks import LeadStorage
from workers.training.scoring import as_model, evaluate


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

    def deliver(self, position: Position, parent_dev: Evaluation | None) -> Delivery:
        checkpoints = self._storage.read(lambda: self._to_average(position.step))
        model, dev = self._scored(checkpoints)
        metrics = {
            "tokens_per_second": position.tokens_per_second,
            "training_seconds": position.seconds,
            "target_tokens": position.tokens,
            "training_flops": self._flops(position.tokens),
        }
        if len(checkpoints) > 1:
            metrics |= self._scored(checkpoints[:1])[1].metrics("unaveraged_dev")
        last = dev.metrics("last_dev")
        if best := self._storage.read(lambda: self._better_checkpoint(position, dev)):
            earlier, its_dev = self._scored([best])
            metric = self._plan.train.best_metric
            values = [each.metrics("dev")[metric] for each in (its_dev, dev)]
            # It may have been the best only on a sample.
            if is_better(metric.removeprefix("dev_"), values[0] - values[1]):
                checkpoints, metrics, model, dev = [best], metrics | last, earlier, its_dev
                scores = f"{metric} {values[0]:.2f} against {values[1]:.2f} at the end"
                self._observer.notice(f"The model is the checkpoint of step {best.step}, with {scores}.")
        if parent_dev and self._plan.parent_folder:
            parent = Parent(self._plan.parent_folder).as_it_was(self._plan, self._device)
            if self._is_beaten(dev, parent_dev):
                checkpoints, metrics, model, dev = [], metrics | last, parent, parent_dev
            metrics |= parent_dev.metrics("parent_dev") | self._on_general_text(parent, model)
        self._observer.validated(position.step, dev)
        metrics |= dev.metrics("dev")
        if self._plan.score_test:
            metrics |= evaluate(self._plan, model, self._plan.held_out(self._data, "test"), "test").metrics("test")
        origin: dict[str, object] = {
            "averaged_steps": sorted(checkpoint.step for checkpoint in checkpoints),
            "metrics": metrics,
            "signature": dev.scores.signature,
        }
        if isinstance(dev.scores, Scores):
            origin["chrf_signature"] = dev.scores.chrf_signature
        self._storage.write("the model", lambda: self._save(model, origin))
        return Delivery(position, metrics, dev.sentences)

    def _is_beaten(self, dev: Evaluation, parent: Evaluation) -> bool:
        """A parent that lacks one of the job's directions could not stand in for its model."""
        plan = self._plan
        if not plan.train.delivers_best or len(plan.parent_directions) < len(plan.directions.fitting()):
            return False
        metric = f"dev_{plan.task.headline}"
        if dev.metrics("dev")[metric] == parent.metrics("dev")[metric]:
            metric = plan.train.best_metric
        own, theirs = dev.metrics("dev")[metric], parent.metrics("dev")[metric]
        if is_beaten := is_better(metric.removeprefix("dev_"), theirs - own):
            self._observer.notice(
                f"Training did not help: its {metric} is {own:.2f}, and the parent's {theirs:.2f}. "
                "The model has the parent's weights."
            )
        return is_beaten

    def _on_general_text(self, parent: LoadedModel, model: LoadedModel) -> dict[str, float]:
        """What fine-tuning has cost outside its own field."""
        plan = self._plan
        examples = plan.held_out(self._data, "general") or built_in_examples(plan.parent_directions)
        if not examples:
            if plan.parent_directions and not plan.task.target:
                self._observer.notice("To see what the model has forgotten, give a general test set as data.general.")
            return {}
        before = evaluate(plan, parent, examples, "general")
        after = before if model is parent else evaluate(plan, model, examples, "general")
        return before.metrics("parent_general") | after.metrics("general")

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
        sample = self._plan.train.sampled(dev.sentences)
        on_sample = dev if sample == dev.sentences else summarize(sample, self._plan.directions.first.target)
        value = on_sample.metrics("dev")[metric]
        if not self._plan.train.delivers_best or position.is_beaten_by(value) or value == position.best_value:
            return None
        best = next(self._store.newest_first([WEIGHTS_FILE], lambda each: each.step == position.best_step), None)
        if not best:
            scores = f"{metric} {position.best_value:.2f} against {value:.2f} at the end"
            self._observer.notice(f"The best checkpoint, of step {position.best_step}, is lost. It had {scores}.")
        return best

    def _scored(self, checkpoints: list[Checkpoint]) -> tuple[LoadedModel, Evaluation]:
        weights = self._storage.read(lambda: average_weights(checkpoints))
        model = as_model(self._plan, self._data, network_with(self._plan.model, weights, self._device))
        return model, evaluate(self._plan, model, self._plan.held_out(self._data, "dev"), "dev")

    def _flops(self, tokens: int) -> float:
        source, target = (float(side.lengths.mean()) for side in (self._data.source, self._data.target))
        return self._plan.model.training_flops(source, target) * self._plan.train.passes * tokens / target

    def _save(self, model: LoadedModel, origin: dict[str, object]) -> None:
        plan = self._plan
        with plan.model_folder.writing_folder(DESCRIPTION_FILE) as draft:
            about = plan.decode, plan.directions, plan.origin | origin, plan.task.name, plan.ancestor
            save_model(draft, model.network.cpu(), model.tokenizer, *about)
