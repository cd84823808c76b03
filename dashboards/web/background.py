"""Reads that may be slow, or never return, run in threads of their own so that no page waits long for one."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any, TypeVar

Answer = TypeVar("Answer")

GLANCE_SECONDS = 0.3
STALE_SECONDS = 20
MAX_REMEMBERED = 64


class Late(Exception):
    """The read goes on, and a later request may find its answer."""


@dataclass
class _Call:
    future: Future[Any] = field(default_factory=Future)
    started: float = field(default_factory=time.monotonic)
    ended: float = 0.0
    before: "_Call | None" = None
    state: Hashable = None

    def run(self, read: Callable[[], Any]) -> None:
        try:
            answer = read()
        except Exception as error:
            self.ended = time.monotonic()
            self.future.set_exception(error)
        else:
            self.ended = time.monotonic()
            self.future.set_result(answer)

    def ends_within(self, seconds: float) -> bool:
        """Counted from its start, so that only the first request waits for a read that hangs."""
        return bool(wait([self.future], max(0, self.started + seconds - time.monotonic())).done)

    @property
    def failed(self) -> bool:
        return self.future.done() and self.future.exception() is not None


class Background:
    """Requests that ask the same question at once share one read."""

    def __init__(self) -> None:
        self._calls: OrderedDict[Hashable, _Call] = OrderedDict()
        self._lock = threading.Lock()

    def current(self, key: Hashable, read: Callable[[], Answer], seconds: float, stale: bool) -> Callable[[], Answer]:
        """Starts reading something that changes, and returns the function that waits for it.

        If the read is slow, a recent failure stands in for it, and with `stale` so does a recent answer.
        """
        call = self._call(key, read, again=lambda call: call.future.done())
        before = call.before
        usable = before and call.started - before.ended < STALE_SECONDS and (stale or before.failed)

        def answer() -> Answer:
            if call.ends_within(GLANCE_SECONDS if usable else seconds):
                return call.future.result()
            if before and usable and (before.failed or time.monotonic() - before.ended < STALE_SECONDS):
                return before.future.result()
            raise Late

        return answer

    def lasting(
        self, key: Hashable, state: Hashable, compute: Callable[[], Answer], seconds: float
    ) -> tuple[Answer | None, bool]:
        """Something that `state` settles for good, and True. Until that is ready, an earlier state's and False."""

        def again(call: _Call) -> bool:
            is_worth_retrying = call.failed and time.monotonic() - call.ended > STALE_SECONDS
            return call.future.done() and (call.state != state or is_worth_retrying)

        call = self._call(key, compute, again, state)
        before = call.before
        if call.ends_within(seconds):
            return call.future.result(), call.state == state
        return (before.future.result() if before and not before.failed else None), False

    def _call(
        self, key: Hashable, read: Callable[[], Any], again: Callable[[_Call], bool], state: Hashable = None
    ) -> _Call:
        with self._lock:
            call = self._calls.get(key)
            if call is None or again(call):
                if call:
                    call.before = None
                call = self._calls[key] = _Call(before=call, state=state)
                threading.Thread(target=call.run, args=[read], daemon=True).start()
            self._calls.move_to_end(key)
            if len(self._calls) > MAX_REMEMBERED:
                self._calls.popitem(last=False)
            return call
