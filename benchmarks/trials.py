"""What a sweep's trial costs beyond its training, with warm starts and without, on a stack of its own."""

import argparse
import os
import time
from functools import partial
from pathlib import Path

from benchmarks.interleaving import hardware, table, take_turns
from benchmarks.own_stack import own_stack
from benchmarks.translation import multi30k
from jobs.files.sweep_files import load_sweep
from orchestrator.client.submission import submit
from orchestrator.cluster.warm import SWITCH
from orchestrator.kinds.sweep.sweep_kind import sweep_request
from orchestrator.tracking.records import Records

# One step and one dev sentence leave only what every trial pays, whatever its size.
SWEEP = """
job: {extends: base-cpu, train: {steps: 1, cpus_per_worker: 1}, data: {dev: dev.tsv}}
variants: {only: {}}
"""


def seconds_a_trial(sweep_file: Path, trials: int, at_a_time: int, warm: bool) -> float:
    """From one trial's end to the next one's in the same place. The first in each place starts Ray Tune's actor."""
    os.environ[SWITCH] = str(int(warm))
    seeds = list(range((trials + 1) * at_a_time))
    sweep = submit(sweep_request(*load_sweep(str(sweep_file), [f"seeds={seeds}", f"budget.concurrent={at_a_time}"])))
    while sweep.record().status == "running":
        time.sleep(2)
    runs = Records().children(sweep.job_id)
    if [run.status for run in runs] != ["succeeded"] * len(seeds):
        raise SystemExit(f"A trial failed.\n{sweep.logs()}")
    ends = sorted(run.ended or 0 for run in runs)
    return (sum(ends[-at_a_time:]) - sum(ends[:at_a_time])) / (trials * at_a_time)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--trials", type=int, default=3, help="That are timed in each place.")
    parser.add_argument("--at-a-time", type=int, nargs="+", default=[1, 2])
    options = parser.parse_args()
    with own_stack() as scratch:
        (scratch / "dev.tsv").write_text("\t".join(multi30k("dev")[0]) + "\n", encoding="utf-8")
        (scratch / "sweep.yaml").write_text(SWEEP)
        print(hardware())
        for at_a_time in options.at_a_time:
            sweep = partial(seconds_a_trial, scratch / "sweep.yaml", options.trials, at_a_time)
            contenders = {"warm": partial(sweep, True), "cold": partial(sweep, False)}
            figures = take_turns(contenders, options.rounds, warm_up=False)
            print(f"\n{at_a_time} at a time\n\n{table(figures, 'seconds a trial', ['cold'])}", flush=True)


if __name__ == "__main__":
    main()
