"""The only module that knows DeepSpeed: one update from micro-batches, and whole state out of and into shards."""

import os
from collections.abc import Callable, Iterator, Sequence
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

from model.kernels.products import has_bfloat16
from model.loss import Objective
from workers.models.networks import Weights
from workers.training.estimate import BUCKET_ELEMENTS
from workers.training.micro_batches import MicroBatch
from workers.training.muon import ORTHOGONAL, Muon, Piece
from workers.training.passes import Passes
from workers.training.stacks import Stacks
from workers.training.train_config import TrainConfig

MOMENTS = ("exp_avg", "exp_avg_sq")
# A stack larger than the bucket is summed where it lies, which saves a copy.
STACKS_BUCKET_ELEMENTS = 2**19


def uses_bf16(config: TrainConfig, device: torch.device) -> bool:
    if config.precision in ("fp32", "bf16"):
        return config.precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return config.precision == "fastest" and has_bfloat16()


def _deepspeed_config(config: TrainConfig, device: torch.device) -> dict[str, Any]:
    stage, bucket = config.zero_stage, BUCKET_ELEMENTS["cpu" if device.type == "cpu" else "gpu"]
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
            "stage": stage,
            "reduce_bucket_size": bucket if stage > 1 else STACKS_BUCKET_ELEMENTS,
            "allgather_bucket_size": bucket,
            "overlap_comm": False,
            # DeepSpeed's reduce-scatter is an all-reduce between two more copies of the gradient.
            "reduce_scatter": stage == 3,
            # It waits for the GPU to read the norm. At stage 1 we know already whether the gradient is finite.
            "compute_grad_norm": stage != 1 or config.clip_norm is not None,
        },
        "zero_allow_untested_optimizer": config.optimizer == "muon",
        # This timer would wait for the GPU twice in each pass.
        "timers": {"throughput": {"enabled": False}},
        "steps_per_print": 2**62,
    }


def _optimizer(groups: Sequence[Sequence[Tensor]], config: TrainConfig) -> torch.optim.Optimizer:
    """PyTorch's Adam, because DeepSpeed's own needs a compiler. A second group holds the layers' matrices."""
    is_muon = config.optimizer == "muon"
    settings = {"weight_decay": config.embedding_decay}, {"weight_decay": config.weight_decay, ORTHOGONAL: is_muon}
    listed = [{"params": list(group), **own} for group, own in zip(groups, settings, strict=False)]
    kind = Muon if is_muon else torch.optim.AdamW
    return kind(listed, lr=0.0, betas=config.adam_betas, eps=config.adam_epsilon, fused=True)


class _CpuWithoutCompiler(CPU_Accelerator):
    """DeepSpeed would compile its shared-memory operation at start-up, which only inference uses."""

    def create_op_builder(self, name: str) -> Any:
        return None if name == "ShareMemCommBuilder" else super().create_op_builder(name)


class ShardedEngine:
    """Every rank must make the same calls in the same order. The process group must exist already.

    At stages 0 and 1 a rank makes its `passes` alone, and DeepSpeed gets the gradient in `update`. Stages 2 and 3 save
    memory by exchanging gradients, or weights too, within each pass. There DeepSpeed runs the network.
    """

    def __init__(
        self, objective: Objective, config: TrainConfig, device: torch.device, notice: Callable[[str], None] = print
    ) -> None:
        if get_accelerator().device_name() == "cpu":
            set_accelerator(_CpuWithoutCompiler())
        os.environ.setdefault("LOCAL_RANK", str(device.index or 0))
        # Where attention pads, cuDNN would plan anew for each shape, and nearly every batch has its own.
        torch.backends.cuda.enable_cudnn_sdp(False)
        self._device, self._stage = device, config.zero_stage
        self.dtype = torch.bfloat16 if uses_bf16(config, device) else torch.float32
        network = objective.to(device).train().network
        network.recomputes_layers = config.activation_checkpointing
        if config.freeze == "encoder":
            network.freeze_encoder()
        self._parameters = dict(network.named_parameters())
        trained = {name: parameter for name, parameter in self._parameters.items() if parameter.requires_grad}
        matrices = [m.weight for m in network.modules() if isinstance(m, nn.Linear) and m.weight.requires_grad]
        # Each group costs ZeRO a collective of its own.
        apart = set(matrices) if config.optimizer == "muon" or config.weight_decay != config.embedding_decay else set()
        groups: list[list[Any]] = [[each for each in trained.values() if each not in apart], *[matrices] * bool(apart)]
        stacks = Stacks(groups) if self._stage < 2 else None
        # What DeepSpeed holds each parameter in, and where: `holder[index]` is the parameter.
        self._places: dict[Any, Any] = stacks.places() if stacks else {each: (each, ...) for each in trained.values()}
        self._groups = stacks.groups if stacks else groups
        self._optimizer = _optimizer(self._groups, config)
        only_momentum = set(matrices) if config.optimizer == "muon" else set()
        # For each holder and moment: its parameters' names in a checkpoint, and their indices.
        self._moments: dict[tuple[Tensor, str], dict[str, Any]] = {}
        for name, parameter in trained.items():
            holder, index = self._places[parameter]
            for key in MOMENTS[:1] if parameter in only_momentum else MOMENTS:
                self._moments.setdefault((holder, key), {})[f"{name}/{key}"] = index
        self._engine, *_ = deepspeed.initialize(
            model=stacks or objective, optimizer=self._optimizer, config=_deepspeed_config(config, device)
        )
        self.passes = None
        if stacks:
            stacks.link()
            self.passes = Passes(objective, stacks.gradient, self.dtype == torch.bfloat16, notice)
        if isinstance(self._optimizer, Muon):
            self._optimizer.place(self._pieces(matrices), device, self.dtype)

    def _pieces(self, matrices: Sequence[Tensor]) -> list[Piece]:
        spans, pieces = self._spans(self._groups[-1]), []
        for matrix in matrices:
            holder, index = self._places[matrix]
            tensor, in_tensor, in_holder, size = spans[holder]
            offset = 0 if index is ... else index * matrix.numel()
            first = max(offset, in_holder)
            count = max(0, min(offset + matrix.numel(), in_holder + size) - first)
            slices = (slice(at, at + count) for at in (in_tensor + first - in_holder, first - offset))
            pieces.append(Piece((matrix.size(0), matrix.size(1)), tensor, *slices))
        return pieces

    def _spans(self, holders: Sequence[Tensor]) -> dict[Tensor, tuple[int, int, int, int]]:
        """Of this rank's part of each: which of the optimizer's tensors has it, its start in both, and its size."""
        if not self._stage:
            return {holder: (index, 0, 0, holder.numel()) for index, holder in enumerate(holders)}
        # DeepSpeed's checkpoint says where each lies in the shard. In its holder, it follows the lower ranks'.
        names = {parameter: name for name, parameter in self._engine.module.named_parameters()}
        addresses = self._engine.optimizer.state_dict()[PARAM_SLICE_MAPPINGS][-1]
        places = [addresses.get(names[holder], fragment_address(numel=0, start=0)) for holder in holders]
        sizes: list[Any] = [None] * dist.get_world_size()
        dist.all_gather_object(sizes, [place.numel for place in places])
        return {
            holder: (0, place.start, sum(lower[index] for lower in sizes[: dist.get_rank()]), place.numel)
            for index, (holder, place) in enumerate(zip(holders, places, strict=True))
        }

    def accumulate(self, micro_batches: Sequence[MicroBatch], global_tokens: int) -> Tensor:
        """Finds this rank's part of the gradient of the mean loss per token, and returns its part of that loss."""
        # DeepSpeed averages gradients over ranks, and these parts must be summed.
        ranks = dist.get_world_size()
        if self.passes:
            return self.passes.accumulate(micro_batches, ranks / global_tokens) / global_tokens
        total = torch.zeros((), device=self._device)
        for batch in micro_batches:
            loss = self._engine(batch.source, batch.target) * (batch.weight / global_tokens)
            # A loss that is not finite makes the factor NaN, which reaches every rank with the gradient.
            self._engine.backward(loss * (ranks + 0 * loss.detach()), scale_wrt_gas=False)
            total += loss.detach()
        return total

    def update(self, learning_rate: float, is_finite: bool = True) -> bool:
        """`is_finite` is of the sum of all ranks' losses. Changes nothing, and returns False, for a bad gradient."""
        for group in self._optimizer.param_groups:
            group["lr"] = learning_rate
        if self.passes:
            if not is_finite:
                return False
            self._engine.backward(self._engine(), scale_wrt_gas=False)
        self._engine.step()
        return bool(self._engine.was_step_applied())

    def has_finite_weights(self) -> bool:
        return bool(torch.stack([weight.isfinite().all() for _, weight in self._whole_weights()]).all())

    def weights(self, everywhere: bool = False) -> Weights:
        """A copy in the host's memory. As a rule only rank 0 gets it, and the others help to gather it."""
        return self._on_host(self._whole_weights(), everywhere)

    def moments(self) -> Weights:
        """The optimizer's whole state, on rank 0."""
        return self._on_host(self._whole_moments())

    def _whole_weights(self) -> Iterator[tuple[str, Tensor]]:
        for name, parameter in self._parameters.items():
            yield name, safe_get_full_fp32_param(parameter) if self._stage == 3 else parameter

    def _whole_moments(self) -> Iterator[tuple[str, Tensor]]:
        self._link_state()
        for (holder, key), indices in self._moments.items():
            whole = safe_get_full_optimizer_state(holder, key) if self._stage else self._optimizer.state[holder][key]
            yield from ((name, whole[index]) for name, index in indices.items())

    def _on_host(self, tensors: Iterator[tuple[str, Tensor]], everywhere: bool = False) -> Weights:
        # From a GPU these go to pinned memory, at the bus's full speed.
        keeps = everywhere or dist.get_rank() == 0
        copies = {name: each.detach().to("cpu", non_blocking=True, copy=True) for name, each in tensors if keeps}
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)
        return copies

    def restore_moments(self, moments: Weights, updates: int) -> None:
        # An optimizer allocates its state in its first step, so it takes one that changes nothing.
        self.accumulate([MicroBatch.weightless(self._device)], 1)
        self.update(0.0)
        self._link_state()
        for (holder, key), indices in self._moments.items():
            parts = [moments[name] for name in indices]
            whole = (torch.stack(parts) if self.passes else parts[0]).to(self._device)
            if self._stage:
                safe_set_full_optimizer_state(holder, whole, key)
            else:
                self._optimizer.state[holder][key].copy_(whole)
        for state in self._optimizer.state.values():
            if "step" in state:
                state["step"].fill_(updates)

    def _link_state(self) -> None:
        """Stages 1 and 2 link parameters to their state after the first group's step, when the second has none."""
        if self._stage in (1, 2):  # these put one flat shard in the place of each group's parameters
            for holders, group in zip(self._groups, self._optimizer.param_groups, strict=True):
                lazy_init_hp_params_optimizer_state(holders, group["params"][0], self._optimizer.state)
