"""Plain processes joined in a process group, with no Ray. They are shared, since importing DeepSpeed is slow."""

import gc
import os
from concurrent.futures import ProcessPoolExecutor

import torch
import torch.distributed as dist

from tests.forks import FORKS, start_afresh


def _join(rank, count, rendezvous, device, environment):
    start_afresh(environment)
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(count), LOCAL_RANK=str(rank), DS_ACCELERATOR=device)
    if device == "cpu":
        # DeepSpeed must need no compiler. Our attention still has CC, so results equal those of jobs on Ray.
        os.environ["PATH"] = ""
    torch.set_num_threads(1)
    backend = "gloo" if device == "cpu" else "nccl"
    dist.init_process_group(backend, init_method=f"file://{rendezvous}", rank=rank, world_size=count)


def _call(function, *arguments):
    # DeepSpeed collects garbage several times as it starts, and need not look through what is here to stay.
    gc.collect()
    gc.freeze()
    return function(*arguments)


class Ranks:
    def __init__(self, count, rendezvous, device):
        self.pools = [
            ProcessPoolExecutor(1, FORKS, _join, (rank, count, rendezvous, device, dict(os.environ)))
            for rank in range(count)
        ]

    def run(self, function, *arguments):
        """Calls it on every rank, and returns rank 0's result. A rank that hangs fails the test."""
        futures = [pool.submit(_call, function, *arguments) for pool in self.pools]
        for future in futures:
            future.exception(timeout=180)
        return [future.result() for future in futures][0]  # noqa: RUF015

    def close(self):
        for pool in self.pools:
            for process in pool._processes.values():
                process.kill()
            pool.shutdown()
