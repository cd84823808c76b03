"""Usage: probe MARKER RUN_ID

Imports only Ray up front, so that it can say which other libraries a node lacks.
"""

import json
import sys
from importlib.util import find_spec

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from orchestrator.base import credentials
from orchestrator.cluster import FINDINGS_MARK

LIBRARIES = ("deepspeed", "filelock", "mlflow", "pyarrow", "sacrebleu", "safetensors", "sentencepiece", "torch")
MAX_DETAIL_LENGTH = 300


def _check_storage(marker: str) -> None:
    from workers.base.locations import Location

    if not Location(marker).exists():
        raise FileNotFoundError("a file that the submitter put there is not seen")
    answer = Location(f"{marker}-{ray.get_runtime_context().get_node_id()}")
    answer.write_bytes(b"")
    answer.remove()


def _check_mlflow(run_id: str) -> None:
    from pathlib import Path

    from orchestrator.tracking.records import Records
    from orchestrator.tracking.store import SQLITE, tracking_uri

    uri = tracking_uri()
    if uri.startswith(SQLITE) and not Path(uri.removeprefix(SQLITE)).exists():  # opening it would create it
        raise FileNotFoundError("that file is on the submitter's machine")
    Records().config(run_id)


def problems_here(marker: str, run_id: str) -> dict[str, str]:
    if missing := [name for name in LIBRARIES if not find_spec(name)]:
        return {"libraries": ", ".join(missing)}
    problems = {}
    for subject, check, argument in (("storage", _check_storage, marker), ("mlflow", _check_mlflow, run_id)):
        try:
            check(argument)
        except ImportError as error:
            problems["libraries"] = str(error.name)
        except Exception as error:
            problems[subject] = (str(error).splitlines() or [type(error).__name__])[0][:MAX_DETAIL_LENGTH]
    return problems


def main(marker: str, run_id: str) -> None:
    ray.init()
    task = ray.remote(num_cpus=0)(problems_here)
    asked = {
        f"{node['NodeManagerHostname']} ({node['NodeID'][:8]})": task.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote(marker, run_id)
        for node in ray.nodes()
        if node["Alive"]
    }
    findings = {}
    for node, answer in asked.items():
        try:
            findings[node] = ray.get(answer)
        except ray.exceptions.TaskUnschedulableError:  # lost just now, so no worker will run there
            continue
    print(f"\n{FINDINGS_MARK}{json.dumps(findings)}", flush=True)


if __name__ == "__main__":
    credentials.receive()
    main(*sys.argv[1:])
