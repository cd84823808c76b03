"""Usage: serve MODEL..., or serve --stop

Deploys the models, then stays as their watcher, to follow their registry aliases. Being alive also keeps the shipped
code in Ray's store, from which a replica that dies is restarted.
"""

import os
import sys
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

import ray
from ray import serve

from orchestrator.base import credentials
from orchestrator.base.credentials import without_credentials
from orchestrator.serving.application import bind, board, remove_board
from orchestrator.serving.deploy.follower import Follower
from orchestrator.serving.deploy.served_record import ServedSet, remember
from orchestrator.serving.replica.reporter import BOARD_TIMEOUT_SECONDS, POST_SECONDS
from orchestrator.serving.settings import (
    APPLICATION,
    DEPLOY_SECONDS,
    FAILURE_MARK,
    READY_LINE,
    SERVED_SET_VARIABLE,
    EndpointSettings,
    StartFailure,
)
from orchestrator.tracking.model_folders import LocatedModel
from workers.base.errors import BadInput, WorkFailed
from workers.base.program_output import last_words

if TYPE_CHECKING:
    from orchestrator.tracking.registry import Registry

WATCH_SECONDS = 1
MAX_TRIES = 3
RETRY_SECONDS = 3


def deploy(models: list[LocatedModel], settings: EndpointSettings, shared: Any, is_wanted: Callable[[], bool]) -> None:
    """On a busy machine, Ray gives up on processes that are slow to start. Only a model's own fault is not retried."""
    deadline = time.monotonic() + DEPLOY_SECONDS
    for tries_left in reversed(range(MAX_TRIES)):
        if not is_wanted():
            raise WorkFailed("A later `transduce serve` has taken over.")
        ray.get(shared.note_unusable.remote(None))
        if not (error := _try_once(models, settings, deadline)):
            return
        if unusable := ray.get(shared.note_unusable.remote(None)):
            raise unusable
        if not tries_left:
            raise WorkFailed(_cause_of(error))
        print(f"The deployment failed, and is tried again: {_cause_of(error)}", flush=True)
        time.sleep(RETRY_SECONDS)


def _try_once(models: list[LocatedModel], settings: EndpointSettings, deadline: float) -> Exception | None:
    """`serve.run` would wait for ever for resources that the cluster lacks, so it gets a thread to do that in."""
    failure: Future[Exception | None] = Future()

    def run() -> None:
        try:
            address = {"host": settings.host, "port": settings.port}
            serve.start(http_options=address, logging_config={"enable_access_log": False})
            serve.run(bind(models, settings), name=APPLICATION)
            failure.set_result(None)
        except Exception as error:
            failure.set_result(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return failure.result(deadline - time.monotonic())
    except TimeoutError:
        raise WorkFailed(f"No new replica was ready in {DEPLOY_SECONDS} s. Has the cluster room for one?") from None


def _cause_of(error: Exception) -> str:
    """Ray's error only names the deployment, whose own message ends with the replica's traceback."""
    messages = []
    with suppress(Exception):  # Ray Serve itself may be what did not start
        messages = [each.message for each in serve.status().applications[APPLICATION].deployments.values()]
    return without_credentials(last_words(next(filter(None, messages), str(error) or type(error).__name__)))


@cache
def registry() -> "Registry":
    # Imported late, so that serving folders needs no MLflow.
    from orchestrator.tracking.records import Records
    from orchestrator.tracking.registry import Registry

    return Registry(Records())


class Watcher:
    """It stands back while a later `transduce serve` deploys. If that one fails, it restores its own models."""

    def __init__(self, served: ServedSet) -> None:
        self._follower = Follower(served.members, lambda alias: registry().pin(alias), self._deploy)
        self._served, self._name, self._board = served, uuid.uuid4().hex, board()
        self._leading, self._displaced = True, False
        self._remembered: ServedSet | None = None

    def start(self) -> None:
        threading.Thread(target=self._keep_calling, daemon=True).start()
        self._follower.start()
        self._remember()

    def follow(self) -> None:
        while True:
            time.sleep(WATCH_SECONDS)
            try:
                if self._leading and self._displaced:
                    self._displaced, self._remembered = False, None
                    self._follower.deploy()
                if self._leading:
                    self._follower.catch_up()
                    self._remember()
            except Exception as error:
                print(without_credentials(f"The models could not be deployed again: {last_words(str(error))}"))

    def _deploy(self, models: list[LocatedModel]) -> None:
        deploy(models, self._served.settings, self._board, lambda: self._leading)

    def _remember(self) -> None:
        served = self._served.model_copy(update={"members": self._follower.members})
        if self._leading and served.settings.is_remembered and served != self._remembered:
            remember(served)
            self._remembered = served

    def _keep_calling(self) -> None:
        while True:
            with suppress(ray.exceptions.RayError):
                answer = self._board.leads.remote(self._name, self._follower.aliases)
                self._leading = ray.get(answer, timeout=BOARD_TIMEOUT_SECONDS)
                self._displaced |= not self._leading
            time.sleep(POST_SECONDS)


def stop() -> None:
    serve.delete(APPLICATION)
    remove_board()
    if not serve.status().applications:
        serve.shutdown()


def main(arguments: list[str]) -> None:
    ray.init(log_to_driver=False)  # Ray Serve keeps logs of its own, and its tracebacks would bury ours
    if arguments == ["--stop"]:
        stop()
        return
    try:
        watcher = Watcher(ServedSet.model_validate_json(os.environ[SERVED_SET_VARIABLE]))
        watcher.start()
    except (BadInput, WorkFailed) as error:
        reason = " ".join(without_credentials(str(error)).split())
        sys.exit(FAILURE_MARK + StartFailure(is_bad_input=isinstance(error, BadInput), reason=reason).model_dump_json())
    print(READY_LINE, flush=True)
    watcher.follow()


if __name__ == "__main__":
    credentials.receive()
    main(sys.argv[1:])
