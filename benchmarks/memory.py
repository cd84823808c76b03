"""Peak memory of each worker through two real steps, at each ZeRO stage, beside what `train --dry-run` estimates."""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from tabulate import tabulate

from benchmarks.interleaving import hardware
from benchmarks.preparation import peak_megabytes
from jobs.files.job_files import load_job
from model.config import TransformerConfig
from orchestrator.cluster.ray_api import JOB_SETTINGS
from workers.dataset.batches import BatchPlan
from workers.dataset.prepared import ID_TYPE, Side, writing_side
from workers.training.estimate import micro_batch_tokens, worker_memory
from workers.training.train_config import TrainConfig

STEPS = 2
# Fewer would hide that some stages keep a second gradient while they accumulate.
MICRO_BATCHES = 2
SENTENCE_TOKENS = 32


def take_steps(rank: int, rendezvous: Path, model: TransformerConfig, train: TrainConfig) -> list[float]:
    """Megabytes once the libraries are loaded, at the peak of the steps and at that of a checkpoint; CPU seconds."""
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(train.workers), LOCAL_RANK=str(rank))
    import torch
    import torch.distributed as dist

    from model.kernels.packing import Packed
    from model.loss import Objective
    from model.transformer import Transformer
    from workers.training.micro_batches import MicroBatch
    from workers.training.sharded_engine import ShardedEngine

    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{rendezvous}", rank=rank, world_size=train.workers)
    loaded, device = psutil.Process().memory_info().rss / 1e6, torch.device("cpu")
    torch.manual_seed(train.seed)
    engine = ShardedEngine(Objective(Transformer(model), 1, train.label_smoothing), train, device)
    torch.manual_seed(rank)

    def sentences() -> Packed:
        ids = torch.randint(
            model.vocab_size, (micro_batch_tokens(train, "cpu") // SENTENCE_TOKENS, SENTENCE_TOKENS)
        ).tolist()
        return Packed.of([ids[0][1:], *ids[1:]], device)  # unequal, as real ones are

    for step in range(1, STEPS + 1):
        batches = [MicroBatch(sentences(), sentences()) for _ in range(MICRO_BATCHES)]
        if not engine.accumulate(batches, train.batch_tokens).isfinite():
            raise RuntimeError("The loss is not finite.")
        engine.update(train.rate(step, 0, model))
    stepped = peak_megabytes()
    checkpoint = engine.weights(), engine.moments()
    del checkpoint
    dist.barrier()
    return [loaded, stepped, peak_megabytes(), time.process_time()]


def measure(model: TransformerConfig, train: TrainConfig) -> list[float]:
    """The highest of each figure over the workers. Each is a new process, since a peak cannot be reset."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["workers.training.sharded_engine"])
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(train.workers, context) as pool:
        ranks = [pool.submit(take_steps, rank, Path(folder) / "group", model, train) for rank in range(train.workers)]
        return [max(figures) for figures in zip(*(rank.result() for rank in ranks), strict=True)]


def plan_an_epoch(pairs: int) -> str:
    """What a worker allocates for a corpus. Its ids are mapped from a file, here an empty one of the right size."""
    with tempfile.TemporaryDirectory() as name:
        folder, lengths = Path(name), np.random.default_rng(0).integers(4, 2 * SENTENCE_TOKENS, pairs, np.int16)
        with writing_side(folder, "side") as writer:
            for block in np.array_split(lengths, 100):
                writer.add(b"", block)
        os.truncate(folder / "side.ids", ID_TYPE.itemsize * int(lengths.sum()))
        tracemalloc.start()
        source, target = Side(folder, "side"), Side(folder, "side")
        plan = BatchPlan(source.lengths, target.lengths, TrainConfig().batch_tokens, 1, [pairs])
        started = time.process_time()
        plan.batch(1)
        seconds, (held, peak) = time.process_time() - started, tracemalloc.get_traced_memory()
    return (
        f"{pairs:,} pairs: a worker holds {held / 1e6:.0f} MB, and {peak / 1e6:.0f} MB while it plans an epoch of "
        f"{plan.steps_per_epoch:,} steps, which takes {seconds:.1f} CPU s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", nargs="+", default=["base", "big"])
    parser.add_argument("--stages", nargs="+", type=int, default=[0, 1, 2, 3])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--micro-batch-tokens", type=int, default=2 * SENTENCE_TOKENS)
    parser.add_argument("--pairs", type=int, help="instead, measure what a corpus of this size costs a worker")
    options = parser.parse_args()
    os.environ.update(JOB_SETTINGS, DS_ACCELERATOR="cpu")  # with a job's allocator settings
    print(hardware())
    if options.pairs:
        print(plan_an_epoch(options.pairs))
        return
    rows = []
    for preset in options.presets:
        for stage in options.stages:
            keys = {
                "workers": options.workers,
                "zero_stage": stage,
                "micro_batch_tokens": options.micro_batch_tokens,
                "batch_tokens": options.micro_batch_tokens * options.workers * MICRO_BATCHES,
            }
            job = load_job(preset, [f"train.{key}={value}" for key, value in keys.items()])
            estimate = worker_memory(job.network_config(), job.train, "cpu")
            loaded, stepped, saved, seconds = measure(job.network_config(), job.train)
            sizes = [loaded / 1e3, stepped / 1e3, estimate.total / 1e9, saved / 1e3]
            rows.append([preset, stage, *sizes, round(seconds)])
            print(*rows[-1], file=sys.stderr, flush=True)
    headers = ["", "ZeRO", "GB loaded", "GB in steps", "GB estimated", "GB with a checkpoint", "CPU s a worker"]
    print(tabulate(rows, headers, "github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
