"""Usage: serve MODEL..., or serve --stop

Deploys the models, then stays as their watcher, to follow their registry aliases. Being alive also keeps the shipped
code in Ray's store, from which a replica that dies is restarted.
"""

import logging
import os
import re
import sys
import threading
import time
import uuid
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

import ray
from ray import serve

from orchestrator.models import LocatedModel
from orchestrator.serving.application import bind, board, remove_board
from orchestrator.serving.following import Follower
from orchestrator.serving.reporting import BOARD_TIMEOUT_SECONDS, POST_SECONDS
from orchestrator.serving.settings import (
    APPLICATION,
    DEPLOY_SECONDS,
    FAILURE_PREFIX,
    READY_LINE,
    REFUSAL_PREFIX,
    SETTINGS_VARIABLE,
    EndpointSettings,
)
from orchestrator.tracking.location import without_credentials
from workers.errors import WorkFailed

if TYPE_CHECKING:
    from orchestrator.tracking.registry import Registry

WATCH_SECONDS = 3
COLOURS = re.compile(r"\x1b\[[0-9;]*m")

logger = logging.getLogger(__name__)


def deploy(models: list[LocatedModel], settings: EndpointSettings) -> None:
    """`serve.run` would wait for ever for resources that the cluster lacks, so it gets a thread to do that in."""
    failure: Future[Exception | None] = Future()

    def run() -> None:
        try:
            serve.run(bind(models, settings), name=APPLICATION)
            failure.set_result(None)
        except Exception as error:
            failure.set_result(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        error = failure.result(DEPLOY_SECONDS)
    except TimeoutError:
        raise WorkFailed(f"No new replica was ready in {DEPLOY_SECONDS} s. Has the cluster room for one?") from None
    if error:
        raise WorkFailed(_cause_of(error)) from error


def _cause_of(error: Exception) -> str:
    """Ray's error only names the deployment, whose own message ends with the replica's traceback."""
    application = serve.status().applications.get(APPLICATION)
    messages = [each.message for each in application.deployments.values()] if application else []
    cause = COLOURS.sub("", next(filter(None, messages), str(error))).strip().rpartition("\n")[2]
    return cause.partition(": ")[2] if cause.startswith("workers.errors.") else cause


@cache
def registry() -> "Registry":
    # Imported late, so that serving folders needs no MLflow.
    from orchestrator.tracking.records import Records
    from orchestrator.tracking.registry import Registry

    return Registry(Records())


class Watcher:
    """It stands back while a later `transduce serve` deploys. If that one fails, it restores its own models."""

    def __init__(self, references: list[str], settings: EndpointSettings) -> None:
        self._follower = Follower(references, lambda alias: registry().pin(alias), self._deploy)
        self._settings, self._name = settings, uuid.uuid4().hex
        self._leading, self._displaced = True, False

    def start(self) -> None:
        threading.Thread(target=self._keep_calling, args=[board()], daemon=True).start()
        address = {"host": self._settings.host, "port": self._settings.port}
        serve.start(http_options=address, logging_config={"enable_access_log": False})
        self._follower.deploy()

    def follow(self) -> None:
        while True:
            time.sleep(WATCH_SECONDS)
            try:
                if self._leading and self._displaced:
                    self._displaced = False
                    self._follower.deploy()
                if self._leading:
                    self._follower.catch_up()
            except WorkFailed:
                logger.exception("The served models could not be deployed again")

    def _deploy(self, models: list[LocatedModel]) -> None:
        if not self._leading:
            raise WorkFailed("A later `transduce serve` has taken over.")
        deploy(models, self._settings)

    def _keep_calling(self, shared: Any) -> None:
        while True:
            with suppress(ray.exceptions.RayError):
                answer = shared.leads.remote(self._name, self._follower.aliases)
                self._leading = ray.get(answer, timeout=BOARD_TIMEOUT_SECONDS)
                self._displaced |= not self._leading
            time.sleep(POST_SECONDS)


def stop() -> None:
    serve.delete(APPLICATION)
    remove_board()
    if not serve.status().applications:
        serve.shutdown()


def main(arguments: list[str]) -> None:
    ray.init()
    if arguments == ["--stop"]:
        stop()
        return
    settings = EndpointSettings.model_validate_json(os.environ[SETTINGS_VARIABLE])
    try:
        watcher = Watcher(arguments, settings)
    except Exception as error:  # a folder, a database file or a server that this machine cannot see
        sys.exit(f"{REFUSAL_PREFIX}{without_credentials(str(error))}")
    try:
        watcher.start()
    except WorkFailed as error:
        sys.exit(f"{FAILURE_PREFIX}{error}")
    print(READY_LINE, flush=True)
    watcher.follow()


if __name__ == "__main__":
    main(sys.argv[1:])
