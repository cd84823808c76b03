"""Usage: serve PORT MODEL..., or serve --stop

Deploys the models, then stays to follow their registry aliases. Being alive also keeps the shipped code in Ray's
store, from which a replica that dies is restarted.
"""

import logging
import sys
import time

import ray
from ray import serve

from orchestrator.models import locate_model
from orchestrator.serving.application import Endpoint
from orchestrator.serving.control import READY_LINE
from orchestrator.serving.served import ServedModel
from orchestrator.stack.processes import LOOPBACK
from orchestrator.tracking.records import Records
from orchestrator.tracking.registry import Registry

APPLICATION = "transduce"
WATCH_SECONDS = 3

logger = logging.getLogger(__name__)


def deploy(references: list[str]) -> list[ServedModel]:
    folders = []
    for located in map(locate_model, references):
        about = located.description
        model = ServedModel(
            located.name, located.version, located.pinned, about.source, about.target, about.weights_sha256
        )
        folders.append((model, str(located.folder)))
    serve.run(Endpoint.bind(folders), name=APPLICATION)  # type: ignore[attr-defined]
    return [model for model, _ in folders]


def follow_aliases(references: list[str], models: list[ServedModel]) -> None:
    registry = Registry(Records())
    tried = [model.pinned for model in models]
    while True:
        time.sleep(WATCH_SECONDS)
        try:
            wanted = [
                registry.pin(r) if model.version else model.pinned for r, model in zip(references, models, strict=True)
            ]
            if wanted != tried:
                tried = wanted  # a broken version is tried once
                deploy(wanted)
                print(f"Now serving {', '.join(wanted)}", flush=True)
        except Exception:
            logger.exception("The served models stay as they were")


def stop() -> None:
    serve.delete(APPLICATION)
    if not serve.status().applications:
        serve.shutdown()


def main(arguments: list[str]) -> None:
    ray.init()
    if arguments == ["--stop"]:
        stop()
        return
    port, *references = arguments
    serve.start(http_options={"host": LOOPBACK, "port": int(port)})
    models = deploy(references)
    print(READY_LINE, flush=True)
    follow_aliases(references, models)


if __name__ == "__main__":
    main(sys.argv[1:])
