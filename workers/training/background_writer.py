"""Rank 0 writes to the run's folder from a thread, one thing at a time, while training goes on."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from workers.training.plan import Observer, TrainingPlan
from workers.training.ranks import on_lead
from workers.training.run_storage import outlasting_outages, writing_as


class BackgroundWriter:
    def __init__(self, plan: TrainingPlan, observer: Observer) -> None:
        self._plan, self._notice = plan, observer.notice
        self._thread = ThreadPoolExecutor(1, "writer")
        self._writing: Future[None] | None = None

    def start(self, what: str, work: Callable[[], None]) -> None:
        """On rank 0, after `finish`. The work must be safe to repeat, and own all that it reads."""
        assert self._writing is None
        work = writing_as(self._plan.owner, self._plan.run_folder, what)(work)
        self._writing = self._thread.submit(outlasting_outages, work, self._plan.run_folder, self._notice)

    @property
    def has_failed(self) -> bool:
        """Only rank 0 knows. It must tell the others, so that all call `finish`."""
        return self._writing is not None and self._writing.done() and self._writing.exception() is not None

    def finish(self) -> None:
        """On all ranks. Waits for the write, and raises its error on each."""
        on_lead(self._wait)

    def close(self) -> None:
        """For a run that another error is ending, when the ranks may be out of step."""
        if self._writing and (error := self._writing.exception()):
            self._notice(f"A write failed too: {error}")
        self._writing = None
        self._thread.shutdown()

    def _wait(self) -> None:
        writing, self._writing = self._writing, None
        if writing:
            writing.result()
