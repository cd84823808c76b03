"""Training speed and memory of `small` on Multi30k: real jobs on an embedded stack, Eole, and a plain loop."""

import argparse
import re
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import harmonic_mean, median

import psutil
import torch

from benchmarks.eole_peer import eole_config, logged_rates, start_eole
from benchmarks.interleaving import Contender, hardware, per_second, ratios, spread, table, take_turns
from benchmarks.own_stack import own_stack
from benchmarks.plain_loop import PlainLoop
from benchmarks.soak import processes_showing
from benchmarks.steps import PLAIN, Batch, first_batches, stepping
from jobs.files.job_files import load_job
from model.kernels.products import product
from orchestrator.client.submission import submit
from orchestrator.cluster.embedded import EmbeddedStack
from orchestrator.kinds.train.train_kind import train_request
from orchestrator.spec.job import Job
from orchestrator.tracking.records import Records
from workers.dataset.preparation import prepare
from workers.tokenizers.subwords import TOKENIZER_FILE

ONE, TWO, EOLE = "1 worker", "2 workers, ZeRO-2", "Eole"
LAYOUTS = {TWO: ["train.workers=2", "train.zero_stage=2"], ONE: ["train.workers=1"]}
# Each contender reports every so many steps, and its first report, a warm-up, is left out.
INTERVAL = 5
POLL_SECONDS = 2
# A job's processes take a while to end, and would slow the products.
SETTLING_SECONDS = 5
MATMUL_TRIES = 1500
CPU = torch.device("cpu")


def peak_mebibytes(processes: Callable[[], Sequence[psutil.Process]], is_running: Callable[[], bool]) -> float:
    """The highest that any one of the processes reaches."""
    peak = 0.0
    while is_running():
        for process in processes():
            with suppress(OSError):
                if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                    peak = max(peak, int(found[1]) / 1024)
        time.sleep(POLL_SECONDS)
    return peak


def train_workers() -> list[psutil.Process]:
    return processes_showing(EmbeddedStack().members(), lambda words: "RayTrainWorker" in words[0])


def run_ours(job: Job, peaks: list[float]) -> float:
    submitted, records = submit(train_request(job)), Records()
    peaks.append(peak_mebibytes(train_workers, lambda: submitted.status()["status"] == "running"))
    if (status := submitted.wait())["status"] != "succeeded":
        raise SystemExit(f"The job did not finish: {status}")
    points = records.history(submitted.job_id, "tokens_per_second")
    return harmonic_mean([rate for step, rate in points if step > INTERVAL])


def run_eole(command: Path, config: Path, peaks: list[float]) -> float:
    process = start_eole(command, config)
    peaks.append(peak_mebibytes(lambda: [psutil.Process(process.pid)], lambda: process.poll() is None))
    return harmonic_mean(logged_rates(config)[1:])


def run_plain(loop: PlainLoop, batches: Sequence[Batch]) -> float:
    stepping(loop.step, batches[:INTERVAL])()
    return stepping(loop.step, batches[INTERVAL:])()


def matmul_rate(bests: list[float]) -> float:
    """FLOP/s of a feed-forward product by the faster library: the median try's, with the best one's in `bests`."""
    time.sleep(SETTLING_SECONDS)
    x, weight = torch.randn(2048, 256), torch.randn(1024, 256)
    rate = per_second(lambda: product(x, weight), 2 * x.numel() * len(weight))
    rates = [rate() for _ in range(MATMUL_TRIES)]
    bests.append(max(rates))
    return median(rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--eole", type=Path, metavar="COMMAND", help="the `eole` of an environment that has it")
    parser.add_argument("--steps", type=int, default=5 * INTERVAL)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    peaks: dict[str, list[float]] = defaultdict(list)
    bests: list[float] = []
    with own_stack() as scratch:
        (scratch / "dev.tsv").write_text("A dog runs.\tEin Hund rennt.\n")
        keys = [f"train.steps={options.steps}", f"train.log_every={INTERVAL}", f"data.dev={scratch / 'dev.tsv'}"]
        jobs = {name: load_job("small", [*keys, *layout]) for name, layout in LAYOUTS.items()}
        data, network = prepare(jobs[ONE].data, scratch / "prepared"), jobs[ONE].network_config()
        contenders: dict[str, Contender] = {name: partial(run_ours, job, peaks[name]) for name, job in jobs.items()}
        contenders["matmul"] = partial(matmul_rate, bests)
        if options.eole:
            config = eole_config(jobs[ONE], data.folder / TOKENIZER_FILE, scratch)
            contenders[EOLE] = partial(run_eole, options.eole.absolute(), config, peaks[EOLE])
        contenders[PLAIN] = partial(run_plain, PlainLoop(network, CPU), first_batches(jobs[ONE], data, options.steps))
        figures = take_turns(contenders, options.rounds, warm_up=False)
        source_length, target_length = data.source.lengths.mean(), data.target.lengths.mean()
    matmul, token_flops = figures.pop("matmul"), network.training_flops(source_length, target_length) / target_length
    print(f"{hardware()}. Medians of {options.rounds} rounds, with their range.\n")
    print(table(figures, "target tokens/s", [name for name in (EOLE, PLAIN, ONE) if name in figures]))
    for kind, rates in (("median", matmul), ("best", bests)):
        print(f"\nMatrix products alone, at their {kind}: {spread([rate / 1e9 for rate in rates], 0)} GFLOP/s.")
        for name in LAYOUTS:
            print(f"Share of that, {name}: {spread([share * token_flops for share in ratios(figures[name], rates)])}.")
    for name, values in peaks.items():
        print(f"Peak MiB of a process, {name}: {spread(values, 0)}")


if __name__ == "__main__":
    main()
