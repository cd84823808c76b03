"""Sends a run's progress to MLflow from a thread, so that training neither waits for MLflow nor needs it."""

import logging
import threading
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING

from orchestrator.base.credentials import without_credentials
from orchestrator.tracking.events import Event, Reporter, event
from orchestrator.tracking.records import Records
from orchestrator.tracking.run_state import RunState
from workers.training.plan import Observer

if TYPE_CHECKING:
    from workers.tasks.evaluation import Evaluation

FLUSH_SECONDS = 2
CLOSING_SECONDS = 20
SAMPLE_SENTENCES = 8

logger = logging.getLogger(__name__)


class RunLog(Observer):
    """Rank 0's observer. What it could not send by `close` is left in `unreported`."""

    def __init__(self, run_id: str, connect: Callable[[], Records] = Records) -> None:
        self._run_id, self._connect = run_id, connect
        self._connection: tuple[Records, Reporter] | None = None
        # Only the sending thread removes events, and only from the front.
        self._events: list[Event] = []
        self._latest: dict[str, float] = {}
        self._phase, self._shown = "training", RunState(phase="training", latest={})
        self._halt = False
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_sending, daemon=True)
        self._thread.start()

    def started(self, step: int, workers: int, unreported: list[Event]) -> None:
        self._events.extend([*unreported, event("start", step, workers=workers)])

    def scoring_parent(self) -> None:
        self._phase = "scoring the parent"

    def progressed(self, step: int, metrics: dict[str, float]) -> None:
        self._phase = "training"
        self._events.append(event("point", step, metrics=metrics))
        self._latest = self._latest | metrics

    def validated(self, step: int, evaluation: "Evaluation") -> None:
        metrics, delivered = evaluation.metrics("dev"), self._phase == "finishing"
        samples = [asdict(sentence) for sentence in evaluation.sentences[:SAMPLE_SENTENCES]]
        signature = evaluation.scores.signature
        self._events.append(
            event("validation", step, metrics=metrics, samples=samples, signature=signature, delivered=delivered)
        )
        self._latest = self._latest | metrics

    def finishing(self) -> None:
        self._phase = "finishing"

    def notice(self, message: str) -> None:
        print(message, flush=True)
        self._events.append(event("notice", message=message))

    def unreported(self) -> list[Event]:
        return list(self._events)

    def wants_halt(self) -> bool:
        return self._halt

    def close(self) -> None:
        self._closing.set()
        self._thread.join(CLOSING_SECONDS)

    def _keep_sending(self) -> None:
        answered, closing = True, False
        while not closing:
            closing = self._closing.wait(FLUSH_SECONDS)
            try:
                self._send()
                answered = True
            except Exception as error:
                if answered:
                    cause = without_credentials(str(error))
                    logger.warning("MLflow did not take a write. Training goes on, and it is kept: %s", cause)
                answered = False

    def _send(self) -> None:
        if self._connection is None:
            records = self._connect()
            self._connection = records, Reporter(records, self._run_id)
        records, reporter = self._connection
        events, state = self.unreported(), RunState(phase=self._phase, latest=self._latest)
        reporter.send(events)
        del self._events[: len(events)]
        if state != self._shown:
            records.update(self._run_id, state)
            self._shown = state
        self._halt = bool(records.state(self._run_id).halt)
