"""The only module that knows DeepSpeed: one update from micro-batches, and whole state out of and into shards."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import deepspeed
import torch
import torch.distributed as dist
from deepspeed.accelerator import get_accelerator, set_accelerator
from deepspeed.accelerator.cpu_accelerator import CPU_Accelerator
from deepspeed.checkpoint.constants import PARAM_SLICE_MAPPINGS
from deepspeed.utils import (
    fragment_address,
    lazy_init_hp_params_optimizer_state,
    safe_get_full_fp32_param,
    safe_get_full_optimizer_state,
    safe_set_full_optimizer_state,
)
from torch import Tensor, nn

from model.kernels.packing import Packed
from model.loss import Objective
from workers.models.networks import Weights
from workers.training.estimate import BUCKET_ELEMENTS
from workers.training.muon import ORTHOGONAL, Muon, Piece, whole_pieces
from workers.training.train_config import TrainConfig

MOMENTS = ("exp_avg", "exp_avg_sq")


@dataclass(frozen=True)
class MicroBatch:
    source: Packed
    target: Packed
    weight: float = 1.0

    @staticmethod
    def weightless(device: torch.device) -> "MicroBatch":
        """Keeps a rank with nothing to do in step with the others."""
        return MicroBatch(Packed.of([[0]], device), Packed.of([[0]], device, pointers=[[0] * 5]), weight=0.0)


def uses_bf16(config: TrainConfig, device: torch.device) -> bool:
    if config.precision in ("fp32", "bf16"):
        return config.precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return config.precision == "fastest" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _deepspeed_config(config: TrainConfig, device: torch.device) -> dict[str, Any]:
    bucket = BUCKET_ELEMENTS["cpu" if device.type == "cpu" else "gpu"]
    return {
        # A step ends when we say so. The batch size is a required key that then means nothing.
        "managed_gradient_accumulation": False,
        "train_micro_batch_size_per_gpu": 1,
        # Left out, this would be 1.0.
        "gradient_clipping": config.clip_norm or 0.0,
        # Autocast keeps weights and moments in fp32, so a checkpoint is the same at every precision.
        "torch_autocast": {
            "enabled": uses_bf16(config, device),
            "dtype": "bfloat16",
            "lower_precision_safe_modules": [],
        },
        "zero_optimization": {
            "stage": config.zero_stage,
            "reduce_bucket_size": bucket,
            "allgather_bucket_size": bucket,
            "overlap_comm": False,
            # DeepSpeed's reduce-scatter is an all-reduce between two more copies of the gradient, which a CPU feels.
            "reduce_scatter": device.type != "cpu" or config.zero_stage == 3,
        },
        "zero_allow_untested_optimizer": config.optimizer == "muon",
        "steps_per_print": 2**62,
    }


def _optimizer(parameters: Sequence[Tensor], matrices: Sequence[Tensor], config: TrainConfig) -> torch.optim.Optimizer:
    """PyTorch's Adam, because DeepSpeed's own needs a compiler. Each group costs ZeRO a collective of its own."""
    is_muon = config.optimizer == "muon"
    apart = set(matrices) if is_muon or config.weight_decay else set()
    groups: list[dict[str, Any]] = [{"params": [each for each in parameters if each not in apart], "weight_decay": 0.0}]
    if apart:
        groups.append({"params": list(matrices), "weight_decay": config.weight_decay, ORTHOGONAL: is_muon})
    kind = Muon if is_muon else torch.optim.AdamW
    return kind(groups, lr=0.0, betas=config.adam_betas, eps=config.adam_epsilon, fused=True)


class _CpuWithoutCompiler(CPU_Accelerator):
    """DeepSpeed would compile its shared-memory operation at start-up, which only inference uses."""

    def create_op_builder(self, name: str) -> Any:
        return None if name == "ShareMemCommBuilder" else super().create_op_builder(name)


class ShardedEngine:
    """Every rank must make the same calls in the same order. The process group must exist already."""

    def __init__(self, objective: Objective, config: TrainConfig, device: torch.device) -> None:
        if get_accelerator().device_name() == "cpu":
            set_accelerator(_CpuWithoutCompiler())
        os.environ.setdefault("LOCAL_RANK", str(device.index or 0))
        self._device = device
        self._sharded = config.zero_stage > 0
        objective.network.recomputes_layers = config.activation_checkpointing
        if config.freeze == "encoder":
            objective.network.freeze_encoder()
        self._parameters = dict(objective.network.named_parameters())
        matrices = [layer.weight for layer in objective.to(device).modules() if isinstance(layer, nn.Linear)]
        matrices = [matrix for matrix in matrices if matrix.requires_grad]
        trained = {name: parameter for name, parameter in self._parameters.items() if parameter.requires_grad}
        self._optimizer = _optimizer(list(trained.values()), matrices, config)
        only_momentum = set(matrices) if config.optimizer == "muon" else set()
        self._moments = [
            (f"{name}/{key}", parameter, key)
            for name, parameter in trained.items()
            for key in (MOMENTS[:1] if parameter in only_momentum else MOMENTS)
        ]
        self._gradient_was_finite = True
        if not self._sharded:  # ZeRO makes this check itself
            self._optimizer.register_step_pre_hook(self._drop_gradient_unless_finite)
        # Stages 1 and 2 put one flat shard in the place of each group's parameters.
        self._flattened = [
            list(group["params"]) for group in self._optimizer.param_groups if config.zero_stage in (1, 2)
        ]
        self._engine, *_ = deepspeed.initialize(
            model=objective.train(), optimizer=self._optimizer, config=_deepspeed_config(config, device)
        )
        if isinstance(self._optimizer, Muon):
            pieces = self._pieces_in_shard(matrices) if self._sharded else whole_pieces(matrices)
            self._optimizer.place(pieces, device, torch.bfloat16 if uses_bf16(config, device) else torch.float32)

    def _pieces_in_shard(self, matrices: Sequence[Tensor]) -> list[Piece]:
        """DeepSpeed's checkpoint says where each lies in the shard. In its matrix, it follows the lower ranks'."""
        names = {parameter: name for name, parameter in self._engine.module.named_parameters()}
        addresses = self._engine.optimizer.state_dict()[PARAM_SLICE_MAPPINGS][-1]
        places = [addresses.get(names[matrix], fragment_address(numel=0, start=0)) for matrix in matrices]
        sizes: list[Any] = [None] * dist.get_world_size()
        dist.all_gather_object(sizes, [place.numel for place in places])
        pieces = []
        for index, (matrix, place) in enumerate(zip(matrices, places, strict=True)):
            starts = place.start, sum(lower[index] for lower in sizes[: dist.get_rank()])
            pieces.append(Piece((matrix.size(0), matrix.size(1)), 0, *(slice(at, at + place.numel) for at in starts)))
        return pieces

    def accumulate(self, micro_batches: Sequence[MicroBatch], global_tokens: int) -> Tensor:
        """Adds this rank's part of the gradient of the mean loss per token, and returns its part of that loss."""
        total = torch.zeros((), device=self._device)
        for batch in micro_batches:
            loss = self._engine(batch.source, batch.target) * (batch.weight / global_tokens)
            # DeepSpeed averages gradients over ranks, and these parts must be summed. A loss that is not finite
            # makes the factor NaN, which reaches every rank with the gradient.
            self._engine.backward(loss * (dist.get_world_size() + 0 * loss.detach()), scale_wrt_gas=False)
            total += loss.detach()
        return total

    def update(self, learning_rate: float) -> bool:
        """Changes nothing, and returns False on all ranks, if the gradient is not finite."""
        for group in self._optimizer.param_groups:
            group["lr"] = learning_rate
        self._engine.step()
        return self._engine.was_step_applied() and self._gradient_was_finite

    def _drop_gradient_unless_finite(self, *_: Any) -> None:
        gradients = [parameter.grad for parameter in self._parameters.values() if parameter.grad is not None]
        self._gradient_was_finite = bool(torch.nn.utils.get_total_norm(gradients).isfinite())
        if not self._gradient_was_finite:
            self._optimizer.zero_grad()

    def weights(self) -> Weights:
        return {
            name: _host_copy(
                safe_get_full_fp32_param(parameter) if self._sharded and parameter.requires_grad else parameter
            )
            for name, parameter in self._parameters.items()
        }

    def moments(self) -> Weights:
        """The optimizer's whole state on rank 0. The other ranks help to gather it, and get nothing."""
        self._link_state()
        moments = {}
        for name, parameter, key in self._moments:
            state = self._optimizer.state
            whole = safe_get_full_optimizer_state(parameter, key) if self._sharded else state[parameter][key]
            if dist.get_rank() == 0:
                moments[name] = _host_copy(whole)
        return moments

    def restore_moments(self, moments: Weights, updates: int) -> None:
        # An optimizer allocates its state in its first step, so it takes one that changes nothing.
        self.accumulate([MicroBatch.weightless(self._device)], 1)
        self.update(0.0)
        self._link_state()
        for name, parameter, key in self._moments:
            whole = moments[name].to(self._device)
            if self._sharded:
                safe_set_full_optimizer_state(parameter, whole, key)
            else:
                self._optimizer.state[parameter][key].copy_(whole)
        for state in self._optimizer.state.values():
            if "step" in state:
                state["step"].fill_(updates)

    def _link_state(self) -> None:
        """Stages 1 and 2 link parameters to their state after the first group's step, when the second has none."""
        for parameters, group in zip(self._flattened, self._optimizer.param_groups, strict=False):
            lazy_init_hp_params_optimizer_state(parameters, group["params"][0], self._optimizer.state)


def _host_copy(tensor: Tensor) -> Tensor:
    return tensor.detach().to("cpu", copy=True)
