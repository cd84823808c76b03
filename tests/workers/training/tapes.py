"""What stands in for CUDA graphs on a CPU. Like one, a tape repeats its operators on the very tensors it recorded."""

import operator
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
# These read a number on the host, or bring one from there.
SYNCHRONISING = {aten._local_scalar_dense.default, aten.nonzero.default, aten.equal.default, aten.lift_fresh.default}


class Tape(TorchDispatchMode):
    replays = 0

    def __init__(self):
        super().__init__()
        self.calls, self.overwritten = [], []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert function not in SYNCHRONISING, f"{function} cannot be recorded"
        if function._schema.is_mutable:
            self.overwritten.append((args[0].data, args[0].clone()))
        result = function(*args, **kwargs or {})
        if not function.is_view:
            self.calls.append((function, args, kwargs or {}, [] if function._schema.is_mutable else result))
        return result

    def replay(self):
        Tape.replays += 1
        with _disable_current_modes(), torch.no_grad():
            for function, args, kwargs, result in self.calls:
                for held, new in zip(tree_leaves(result), tree_leaves(function(*args, **kwargs)), strict=False):
                    if isinstance(held, torch.Tensor):
                        held.data.copy_(new)


@contextmanager
def recording(tape, pool, stream, capture_error_mode):
    """A recording leaves all memory and the random generator as they were."""
    with torch.random.fork_rng(devices=[]), tape:
        yield
    for tensor, before in reversed(tape.overwritten):
        tensor.copy_(before)


@contextmanager
def as_on_a_gpu():
    """Layers stay uncompiled, and our CPU kernels for rows unused, since a tape could see into neither."""
    stream = SimpleNamespace(wait_stream=lambda other: None)
    replaced = {
        "torch.cuda.CUDAGraph": Tape,
        "torch.cuda.graph": recording,
        "torch.cuda.graph_pool_handle": object,
        "torch.cuda.Stream": lambda: stream,
        "torch.cuda.current_stream": lambda: stream,
        "torch.cuda.stream": nullcontext,
        "torch.cuda.synchronize": lambda: None,
        "model.kernels.cpu_rows.library": lambda: None,
        "workers.training.passes.call_compiled": operator.call,
        "workers.training.passes.can_record": lambda *about: True,
    }
    with ExitStack() as patches:
        for name, value in replaced.items():
            patches.enter_context(patch(name, value))
        yield
