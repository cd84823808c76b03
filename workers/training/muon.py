"""Muon (Jordan et al. 2024) for the layers' matrices, and Adam for the other weights, whole or in ZeRO's shards.

PyTorch's own Muon takes no flat shards, and always works in bfloat16, which many CPUs are slow at.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

MOMENTUM = 0.95
NEWTON_SCHULZ_STEPS = 5
COEFFICIENTS = (3.4445, -4.7750, 2.0315)
# About the size of an element of Adam's update, so that one learning rate serves both (Liu et al. 2025).
UPDATE_SIZE = 0.2
# The key that marks Muon's group of parameters.
ORTHOGONAL = "orthogonal"


def orthogonalised(matrices: Tensor) -> Tensor:
    """[count, rows, columns], with all singular values brought near 1."""
    is_tall = matrices.size(1) > matrices.size(2)
    x = matrices.mT if is_tall else matrices
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    a, b, c = COEFFICIENTS
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if is_tall else x


@dataclass(frozen=True)
class Piece:
    """This rank's part of one matrix. It may be all of it, or none."""

    shape: tuple[int, int]
    tensor: int  # which of the group's tensors holds it
    in_tensor: slice
    in_matrix: slice

    @property
    def size(self) -> int:
        return self.in_matrix.stop - self.in_matrix.start


class Muon(torch.optim.AdamW):
    """Its momentum is stored as `exp_avg`. Every rank must call `place` before the first step."""

    def place(self, pieces: Sequence[Piece], device: torch.device, precision: torch.dtype) -> None:
        self._precision = precision
        cut = torch.tensor([0 < piece.size < piece.shape[0] * piece.shape[1] for piece in pieces], device=device).int()
        dist.all_reduce(cut)
        marked = list(zip(pieces, cut.tolist(), strict=True))
        self._cut = [piece for piece, is_cut in marked if is_cut]
        self._uncut = [piece for piece, is_cut in marked if piece.size and not is_cut]

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        # ZeRO steps one group at a time, by swapping this list.
        groups = self.param_groups
        for group in groups:
            if group.get(ORTHOGONAL) and group["params"][0].grad is not None:
                self._step_matrices(group)
        self.param_groups = [group for group in groups if not group.get(ORTHOGONAL)]
        try:
            super().step()
        finally:
            self.param_groups = groups

    def _step_matrices(self, group: dict[str, Any]) -> None:
        tensors, directions = group["params"], []
        for tensor in tensors:
            if "exp_avg" not in (state := self.state[tensor]):
                state["exp_avg"] = torch.zeros_like(tensor)
            state["exp_avg"].lerp_(tensor.grad, 1 - MOMENTUM)
            directions.append(tensor.grad.lerp(state["exp_avg"], MOMENTUM).view(-1))  # Nesterov's
            if group["weight_decay"]:
                tensor.mul_(1 - group["lr"] * group["weight_decay"])
        by_shape: dict[tuple[int, int], list[tuple[Piece, Tensor]]] = defaultdict(list)
        for piece, matrix in self._whole(directions):
            by_shape[piece.shape].append((piece, matrix.view(piece.shape)))
        for shape, alike in by_shape.items():
            updates = orthogonalised(torch.stack([matrix for _, matrix in alike]).to(self._precision))
            # With one type and layout on both sides, a GPU takes all the matrices in one launch.
            updates = updates.to(tensors[0].dtype, memory_format=torch.contiguous_format).flatten(1)
            weights = [tensors[piece.tensor].view(-1)[piece.in_tensor] for piece, _ in alike]
            steps = [update[piece.in_matrix] for (piece, _), update in zip(alike, updates, strict=True)]
            torch._foreach_sub_(weights, steps, alpha=group["lr"] * UPDATE_SIZE * max(shape) ** 0.5)

    def _whole(self, directions: Sequence[Tensor]) -> list[tuple[Piece, Tensor]]:
        """Each matrix that this rank has a part of. Only those that lie across two shards travel, all together."""
        matrices = [(piece, directions[piece.tensor][piece.in_tensor]) for piece in self._uncut]
        if self._cut:
            sizes = [math.prod(piece.shape) for piece in self._cut]
            joined = directions[0].new_zeros(sum(sizes))
            own = [(piece, part) for piece, part in zip(self._cut, joined.split(sizes), strict=True) if piece.size]
            for piece, matrix in own:
                matrix[piece.in_matrix] = directions[piece.tensor][piece.in_tensor]
            dist.all_reduce(joined)
            matrices += own
        return matrices
