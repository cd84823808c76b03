"""How a run's workers find each other and form PyTorch's process group.

Ray's own backend for PyTorch is not used. Its store listens on every interface and lets anyone in, and it has the
driver and the controller spend seconds importing PyTorch, which only the workers need.
"""

import os
import socket
import tempfile
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ray
import ray.train
from ray.train.backend import Backend, BackendConfig

from orchestrator.base.processes import free_port, importing
from orchestrator.cluster.checks import problems
from orchestrator.cluster.checks.gpus import gpu_findings, read_setup
from workers.base.errors import BadInput

if TYPE_CHECKING:
    import torch

COLLECTIVE_TIMEOUT = timedelta(minutes=30)


class PrivateRendezvous(BackendConfig):
    """Workers on one node meet in a file that only this account can open. Several nodes need the network."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _Backend


class _Backend(Backend):
    share_cuda_visible_devices = True  # NCCL must see the GPUs of the node's other workers

    def on_start(self, worker_group: Any, backend_config: BackendConfig) -> None:
        is_one_node = len(set(worker_group.execute(_node))) == 1
        worker_group.execute(_join, worker_group.execute_single(0, _new_file if is_one_node else _new_port))


def _node() -> str:
    return str(ray.get_runtime_context().get_node_id())


def _new_file() -> str:
    """In Ray's session folder, so that what a killed run leaves goes with it."""
    context = ray.get_runtime_context()
    session = Path(context.get_temp_dir()) / context.get_session_name()
    return f"file://{tempfile.mkdtemp(prefix='rendezvous-', dir=session)}/store"


def _new_port() -> str:
    host = ray.util.get_node_ip_address()
    return f"tcp://{f'[{host}]' if ':' in host else host}:{free_port(host=host)}"


def take_place() -> "torch.device":
    """Tells DeepSpeed this worker's rank and device, and returns the device."""
    with importing():
        from ray.train.torch import get_device

    context, device = ray.train.get_context(), get_device()
    # DeepSpeed moves to the GPU that LOCAL_RANK names. Ray's local rank need not be the one that it has reserved.
    local_rank = device.index if device.type == "cuda" else context.get_local_rank()
    os.environ.update(RANK=str(context.get_world_rank()), WORLD_SIZE=str(context.get_world_size()))
    os.environ.update(LOCAL_RANK=str(local_rank), LOCAL_WORLD_SIZE=str(context.get_local_world_size()))
    return device


def _join(meeting_place: str) -> None:
    device, context = take_place(), ray.train.get_context()
    import torch.distributed

    if device.type == "cuda":
        # A node that has joined since the submission has not been checked.
        for problem in problems(gpu_findings(read_setup(1))):
            raise BadInput(f"{socket.gethostname()} cannot use its GPUs: {problem.detail}. {problem.remedy}")
        torch.cuda.set_device(device)
    backend, size = "nccl" if device.type == "cuda" else "gloo", context.get_world_size()
    torch.distributed.init_process_group(backend, meeting_place, COLLECTIVE_TIMEOUT, size, context.get_world_rank())
