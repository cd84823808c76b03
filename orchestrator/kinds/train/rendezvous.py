"""How a run's workers find each other. PyTorch's usual store listens on every interface, and lets anyone in."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray.train.torch.config import (
    TorchConfig,
    _set_torch_distributed_env_vars,
    _setup_torch_process_group,
    _TorchBackend,
)


@dataclass
class PrivateRendezvous(TorchConfig):
    """Workers on one node meet in a file that only this account can open. Several nodes need the network."""

    @property
    def backend_cls(self) -> type[_TorchBackend]:
        return _Backend


class _Backend(_TorchBackend):
    def on_start(self, worker_group: Any, backend_config: TorchConfig) -> None:
        if len(set(worker_group.execute(_node))) > 1:
            super().on_start(worker_group, backend_config)
            return
        worker_group.execute(_set_torch_distributed_env_vars)
        shared = {
            "backend": backend_config.backend,
            "world_size": len(worker_group),
            "init_method": f"file://{worker_group.execute_single(0, _new_store)}",
            "timeout_s": backend_config.timeout_s,
        }
        ray.get(
            [
                worker_group.execute_single_async(rank, _setup_torch_process_group, world_rank=rank, **shared)
                for rank in range(len(worker_group))
            ]
        )


def _node() -> str:
    return str(ray.get_runtime_context().get_node_id())


def _new_store() -> Path:
    """In Ray's session folder, so that what a killed run leaves goes with it."""
    context = ray.get_runtime_context()
    session = Path(context.get_temp_dir()) / context.get_session_name()
    return Path(tempfile.mkdtemp(prefix="rendezvous-", dir=session)) / "store"
