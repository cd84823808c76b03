"""Usage: probe QUESTIONS

Imports only Ray up front, so that it can say which other libraries a node lacks.
"""

import json
import sys
from collections.abc import Iterator

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from orchestrator.base import credentials
from orchestrator.cluster import FINDINGS_MARK, Questions
from orchestrator.cluster.autoscaler import will_provide
from orchestrator.cluster.checks import Finding, machine
from orchestrator.cluster.checks.gpus import gpu_findings, read_setup


def _findings(questions: Questions, gpus: int) -> Iterator[Finding]:
    yield (libraries := machine.libraries())
    if libraries.level != "ok":
        return
    if questions.gpus and gpus:
        yield from gpu_findings(read_setup(gpus))
    if questions.machine:
        yield from (machine.compiler(), *machine.disks(), machine.ports(ray.util.get_node_ip_address(), {}))
    if questions.marker:
        yield from (machine.shared_storage(questions.marker), machine.mlflow(questions.run_id))


def findings_here(questions: Questions, gpus: int) -> list[Finding]:
    return list(_findings(questions, gpus))


def main(argument: str) -> None:
    questions = Questions(*json.loads(argument))
    ray.init()
    task = ray.remote(num_cpus=0)(findings_here)
    asked = {
        f"{node['NodeManagerHostname']} ({node['NodeID'][-8:]})": task.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote(questions, int(node["Resources"].get("GPU", 0)))
        for node in ([] if questions.workers else ray.nodes())
        if node["Alive"]
    }
    findings = {}
    for node, answer in asked.items():
        try:
            findings[node] = ray.get(answer)
        except ray.exceptions.TaskUnschedulableError:  # lost just now, so no worker will run there
            continue
    answers = {"nodes": findings, "will_provide": bool(questions.workers and will_provide(questions.workers))}
    print(f"\n{FINDINGS_MARK}{json.dumps(answers)}", flush=True)


if __name__ == "__main__":
    credentials.receive()
    main(sys.argv[1])
