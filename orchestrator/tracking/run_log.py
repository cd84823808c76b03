"""Sends a run's progress to MLflow from a thread, so that a training step never waits for it."""

import json
import logging
import queue
import threading
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

from orchestrator.tracking.records import Records
from workers.training.plan import Observer

if TYPE_CHECKING:
    from workers.evaluation import Evaluation

FLUSH_SECONDS = 2
SAMPLE_SENTENCES = 8

logger = logging.getLogger(__name__)


class RunLog(Observer):
    """Rank 0's observer. Steps that a resume repeats are not logged again, unless it changed how they train."""

    def __init__(self, records: Records, run_id: str) -> None:
        self._records, self._run_id = records, run_id
        repeats = not records.get(run_id).tags.get("recipe_changed")
        self._logged_step = max((step for step, _ in records.history(run_id, "step") if repeats), default=0)
        self._validated = dict(records.history(run_id, "dev_bleu")) if repeats else {}
        self._halt = False
        self._latest: dict[str, float] = {}
        self._writes: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._unsent: Callable[[], None] | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_flushing, daemon=True)
        self._thread.start()

    def progressed(self, step: int, metrics: dict[str, float]) -> None:
        if step > self._logged_step:
            self._writes.put(partial(self._records.log, self._run_id, step, metrics))
        self._show(metrics)

    def _show(self, metrics: dict[str, float]) -> None:
        self._latest |= metrics
        phase = "finishing" if self._latest.get("progress") == 1 else "training"
        self._writes.put(partial(self._records.tag, self._run_id, phase=phase, latest=json.dumps(self._latest)))

    def validated(self, step: int, evaluation: "Evaluation") -> None:
        self._show(evaluation.metrics("dev"))
        # The delivered model, an average, replaces a plain validation of the same step.
        is_delivered = self._latest.get("progress", 1) == 1
        if step in self._validated and (not is_delivered or self._validated[step] == evaluation.scores.bleu):
            return
        samples = [asdict(sentence) for sentence in evaluation.sentences[:SAMPLE_SENTENCES]]
        self._writes.put(partial(self._records.save_json, self._run_id, f"samples/step-{step:09d}.json", samples))
        self._writes.put(partial(self._records.tag, self._run_id, signature=evaluation.scores.signature))
        self._writes.put(partial(self._records.log, self._run_id, step, evaluation.metrics("dev")))

    def notice(self, message: str) -> None:
        print(message, flush=True)
        self._writes.put(partial(self._records.add_notice, self._run_id, message))

    def wants_halt(self) -> bool:
        return self._halt

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._flush()

    def _keep_flushing(self) -> None:
        while not self._closing.wait(FLUSH_SECONDS):
            try:
                self._flush()
                self._halt = bool(self._records.get(self._run_id).tags.get("halt"))
            except Exception as error:
                logger.warning("MLflow did not take a write, which will be tried again: %s", error)

    def _flush(self) -> None:
        while self._unsent or not self._writes.empty():
            self._unsent = self._unsent or self._writes.get()
            self._unsent()
            self._unsent = None
