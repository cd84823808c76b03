"""Breaks a training run at seeded random moments, and compares its weights with an unbroken run's.

It works on an embedded stack of its own, and kills only processes that descend from that stack.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

from jobs.files.job_files import load_job
from orchestrator.client.resumption import resume
from orchestrator.client.submission import Submitted, submit
from orchestrator.cluster.embedded import EmbeddedStack
from orchestrator.cluster.job_stops import stop_stack
from orchestrator.kinds.train.train_kind import train_request
from orchestrator.spec.job import Job
from orchestrator.tracking.model_folders import locate_model
from orchestrator.tracking.records import Records
from workers.training.checkpoints import CheckpointStore

KINDS = ("worker", "driver", "stop", "stack")
JOB = ("base-cpu", "train.workers=2", "train.zero_stage=2", "train.log_every=5", "train.validate_every=400")
CHECKPOINTS = ("train.checkpoint_every=10", "train.average_last=3")
CURVES = ("loss", "learning_rate", "dev_bleu")
MAX_DELAY_SECONDS = 2
WAIT_SECONDS = 900


@dataclass(frozen=True)
class Fault:
    kind: str
    step: int  # it comes once a checkpoint of this step or a later one is written,
    delay: float = 0.0  # and this many seconds after


def processes_showing(processes: Sequence[psutil.Process], wanted: Callable[[list[str]], bool]) -> list[psutil.Process]:
    found = []
    for process in processes:
        with suppress(psutil.Error):
            if wanted(process.cmdline() or [""]):
                found.append(process)
    return found


def _wait_for(check: Callable[[], bool], job: Submitted, status: str) -> None:
    deadline, polls = time.monotonic() + WAIT_SECONDS, 0
    while not check():
        polls += 1
        if time.monotonic() > deadline or (polls % 40 == 0 and job.status()["status"] not in (status, "interrupted")):
            raise SystemExit(f"The job did not get that far: {job.status()}")
        time.sleep(0.05)


def _inflict(kind: str, job: Submitted, generator: random.Random) -> None:
    if kind == "stop":
        job.stop()
        return
    victims = EmbeddedStack().members()
    if kind == "worker":
        victims = [generator.choice(processes_showing(victims, lambda words: "RayTrainWorker" in words[0]))]
    elif kind == "driver":
        victims = processes_showing(
            victims, lambda words: words[-2:] == ["orchestrator.entrypoints.attempt", job.job_id]
        )
    for victim in victims:
        with suppress(psutil.NoSuchProcess):
            victim.kill()


def run_with_faults(job: Job, faults: Sequence[Fault], seed: int = 0) -> str:
    """Ray Train mends a killed worker by itself. The other faults are followed by what `jobs resume` does."""
    submitted, generator = submit(train_request(job)), random.Random(seed)
    store, records = CheckpointStore(job.run_folder(submitted.job_id)), Records()

    def restarts() -> int:
        return len(records.state(submitted.job_id).restarts)

    for number, fault in enumerate(faults):
        _wait_for(lambda: restarts() >= number, submitted, "running")  # noqa: B023
        step = max(fault.step, store.newest_step() + 1)
        _wait_for(lambda: store.newest_step() >= step, submitted, "running")  # noqa: B023
        time.sleep(fault.delay)
        _inflict(fault.kind, submitted, generator)
        print(f"{number + 1}. {fault.kind}, after the checkpoint of step {store.newest_step()}", file=sys.stderr)
        if fault.kind != "worker":
            _wait_for(lambda: submitted.status()["status"] != "running", submitted, "running")
            resume(submitted.job_id, {}, {}, None)
    if (status := submitted.wait())["status"] != "succeeded":
        raise SystemExit(f"The job did not finish: {status}")
    return submitted.job_id


def doubled_points(records: Records, run_id: str) -> int:
    counts = Counter((key, point.step) for key in CURVES for point in records.client.get_metric_history(run_id, key))
    return sum(count - 1 for count in counts.values())


def compare(job: Job, faults: Sequence[Fault], seed: int) -> bool:
    unbroken, broken = run_with_faults(job, []), run_with_faults(job, faults, seed)
    records = Records()
    hashes = [locate_model(run_id).description.weights_sha256 for run_id in (unbroken, broken)]
    steps = [{step for step, _ in records.history(run_id, "loss")} for run_id in (unbroken, broken)]
    missing = sum(step % job.train.log_every == 0 for step in steps[0] - steps[1])
    doubled = doubled_points(records, broken)
    for name, run_id, weights in zip(("unbroken", "broken"), (unbroken, broken), hashes, strict=True):
        print(f"{name:<9} weights {weights[:16]}, dev BLEU {records.get(run_id).result['dev_bleu']:.2f}")
    print(f"{len(faults)} faults; {doubled} points doubled and {missing} missing in MLflow")
    return hashes[0] == hashes[1] and not doubled and not missing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="changes to the job")
    parser.add_argument("--faults", type=int, default=10)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS[:2])
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="soak-") as home:
        for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI"):
            os.environ.pop(name, None)
        os.environ["TRANSDUCE_HOME"] = home
        job, generator = load_job(JOB[0], [*JOB[1:], *CHECKPOINTS, *options.overrides]), random.Random(options.seed)
        # The last quarter is left alone, since each fault needs the run to be still going.
        steps = sorted(generator.sample(range(1, (job.train.steps or 0) * 3 // 4), options.faults))
        faults = [
            Fault(generator.choice(options.kinds), step, generator.uniform(0, MAX_DELAY_SECONDS)) for step in steps
        ]
        try:
            equal = compare(job, faults, options.seed)
        finally:
            stop_stack()
    sys.exit(0 if equal else "The broken run differs from the unbroken one.")


if __name__ == "__main__":
    main()
