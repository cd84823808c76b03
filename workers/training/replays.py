"""CUDA graphs: a pass is recorded once for each shape of micro-batch, and from then on takes one launch."""

import gc
from collections.abc import Callable
from copy import deepcopy

import torch

from workers.training.micro_batches import MicroBatch

# Further shapes, which are rare ones by then, are not recorded.
MAX_GRAPHS = 256


class Replays:
    """`work` must return nothing, and put its results into tensors that stay. So all graphs can share their memory."""

    def __init__(self, work: Callable[[MicroBatch], None]) -> None:
        self._work = work
        self._stream = torch.cuda.Stream()
        self._graphs: dict[tuple[int, ...], tuple[torch.cuda.CUDAGraph, MicroBatch]] = {}
        self.has_failed = False  # to record a pass that had just run
        self.forget()

    def __len__(self) -> int:
        return len(self._graphs)

    def forget(self) -> None:
        torch.cuda.synchronize()  # a graph may still be running
        self._graphs.clear()
        self._pool, self._most_rows = torch.cuda.graph_pool_handle(), (0, 0)

    def __call__(self, batch: MicroBatch) -> None:
        if batch.shape in self._graphs:
            graph, inputs = self._graphs[batch.shape]
            for held, new in zip(inputs.tensors, batch.tensors, strict=True):
                held.copy_(new)
            graph.replay()
        elif len(self) < MAX_GRAPHS:
            self._record(batch)
        else:
            self._work(batch)

    def _record(self, batch: MicroBatch) -> None:
        # A pool's blocks serve smaller batches, and not larger ones. It would keep growing if it began small.
        most_rows = max(batch.shape[0], self._most_rows[0]), max(batch.shape[1], self._most_rows[1])
        if most_rows != self._most_rows:
            self.forget()
            self._most_rows = most_rows
        graph, inputs, usual = torch.cuda.CUDAGraph(), deepcopy(batch), torch.cuda.current_stream()
        self._stream.wait_stream(usual)
        try:
            with torch.cuda.stream(self._stream):
                # Recording runs nothing, so this is the batch's pass. It also does what a recording must not: it
                # compiles, tunes kernels, and fills tables and workspaces.
                self._work(inputs)
                self._capture(graph, inputs)
        finally:
            usual.wait_stream(self._stream)
        self._graphs[batch.shape] = graph, inputs

    def _capture(self, graph: torch.cuda.CUDAGraph, inputs: MicroBatch) -> None:
        collects = gc.isenabled()
        gc.disable()  # freeing another graph would spoil this one
        try:
            # Other threads go on using CUDA: NCCL's watchdog, and the writer of checkpoints.
            with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
                self._work(inputs)
        except Exception as error:
            self.has_failed = not isinstance(error, torch.OutOfMemoryError)
            # PyTorch 2.11 leaves them marked as recording, and would refuse all further dropout.
            for generator in torch.cuda.default_generators:
                generator.graphsafe_set_state(generator.clone_state())
            raise
        finally:
            if collects:
                gc.enable()
