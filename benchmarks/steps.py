"""Target tokens a second of our training step and of a plain loop, on the same batches. One CPU process, no Ray."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
import torch.distributed as dist

from benchmarks.interleaving import Contender, hardware, table, take_turns
from benchmarks.plain_loop import PlainLoop, Sentences
from jobs.files.job_files import load_job
from model.config import TransformerConfig
from model.loss import Objective
from model.transformer import Transformer
from orchestrator.spec.job import Job
from workers.dataset.batches import BatchPlan
from workers.dataset.preparation import prepare
from workers.dataset.prepared import PreparedData
from workers.training.estimate import first_micro_batch_tokens
from workers.training.micro_batches import MicroBatch

# One step's micro-batches of sources and targets.
Batch = list[tuple[Sentences, Sentences]]

PLAIN = "nn.Transformer"


def first_batches(job: Job, data: PreparedData, count: int) -> list[Batch]:
    lengths = (data.source.lengths, data.target.lengths)
    plan = BatchPlan(*lengths, job.train.batch_tokens, 1, data.corpus_sizes, by_length=job.train.batch_by_length)
    limit = first_micro_batch_tokens(job.network_config(), job.train, None)
    parts = [plan.deal(plan.batch(step), 1, limit)[0] for step in range(1, count + 1)]
    return [
        [([data.source[i] for i in part.tolist()], [data.target[i] for i in part.tolist()]) for part in step]
        for step in parts
    ]


def target_tokens(batch: Batch) -> int:
    return sum(len(target) for _, targets in batch for target in targets)


def stepping(step: Callable[[Batch], None], batches: Sequence[Batch]) -> Contender:
    def contender() -> float:
        start = time.perf_counter()
        for batch in batches:
            step(batch)
        return sum(map(target_tokens, batches)) / (time.perf_counter() - start)

    return contender


def our_step(job: Job, config: TransformerConfig, device: torch.device) -> Callable[[Batch], None]:
    from workers.training.sharded_engine import ShardedEngine

    engine = ShardedEngine(Objective(Transformer(config), 1, job.train.label_smoothing), job.train, device)

    def step(batch: Batch) -> None:
        packed = [MicroBatch.of(sources, targets, device) for sources, targets in batch]
        loss = engine.accumulate(packed, target_tokens(batch))
        if not engine.update(1e-4, bool(loss.isfinite())):
            raise SystemExit("The gradient is not finite.")

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", nargs="?", default="small", help="a preset or a file")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--steps", type=int, default=4, help="in each round")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    device = torch.device("cpu")
    os.environ.update(RANK="0", WORLD_SIZE="1", LOCAL_RANK="0", DS_ACCELERATOR=device.type)
    from workers.training.sharded_engine import uses_bf16

    job = load_job(options.job, options.overrides)
    with tempfile.TemporaryDirectory() as scratch:
        data = prepare(job.data, Path(scratch) / "prepared")
        batches, config = first_batches(job, data, options.steps), job.network_config(data.tokenizer.size)
        dist.init_process_group("gloo", f"file://{scratch}/group", rank=0, world_size=1)
        bf16 = uses_bf16(job.train, device)
        steps = {"ours": our_step(job, config, device), PLAIN: PlainLoop(config, device, bf16).step}
        figures = take_turns({name: stepping(step, batches) for name, step in steps.items()}, options.rounds)
        dist.destroy_process_group()
    print(f"{hardware()}, {'bf16' if bf16 else 'fp32'}\n")
    print(table(figures, "target tokens/s", [PLAIN]))


if __name__ == "__main__":
    main()
