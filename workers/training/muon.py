"""Muon (Jordan et al. 2024) for the layers' matrices, and Adam for the other weights, whole or in ZeRO's shards.

PyTorch's own Muon takes no flat shards, and always works in bfloat16, which many CPUs are slow at.
"""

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


def whole_pieces(matrices: Sequence[Tensor]) -> list[Piece]:
    return [Piece((m.size(0), m.size(1)), i, slice(0, m.numel()), slice(0, m.numel())) for i, m in enumerate(matrices)]


class Muon(torch.optim.AdamW):
    """Its momentum is stored as `exp_avg`. Every rank must call `place` before the first step."""

    def place(self, pieces: Sequence[Piece], device: torch.device, precision: torch.dtype) -> None:
        self._precision = precision
        cut = torch.tensor([0 < piece.size < piece.shape[0] * piece.shape[1] for piece in pieces], device=device).int()
        dist.all_reduce(cut)
        self._pieces = list(zip(pieces, cut.bool().tolist(), strict=True))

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
        for piece, is_cut in self._pieces:
            whole = own = directions[piece.tensor][piece.in_tensor]
            if is_cut:  # only a matrix that lies across two shards has to travel
                whole = own.new_zeros(piece.shape[0] * piece.shape[1])
                whole[piece.in_matrix] = own
                dist.all_reduce(whole)
            if piece.size:
                by_shape[piece.shape].append((piece, whole.view(piece.shape)))
        for shape, alike in by_shape.items():
            updates = orthogonalised(torch.stack([matrix for _, matrix in alike]).to(self._precision)).flatten(1)
            rate = group["lr"] * UPDATE_SIZE * max(shape) ** 0.5
            for (piece, _), update in zip(alike, updates, strict=True):
                tensors[piece.tensor].view(-1)[piece.in_tensor].sub_(update[piece.in_matrix], alpha=rate)
