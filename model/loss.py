"""Label-smoothed cross-entropy (§5.4), computed a few rows of logits at a time."""

from typing import Any

import torch
from torch import Tensor, nn

from model.packing import Packed
from model.transformer import Transformer

# On a CPU a chunk should stay in cache; on a GPU it should fill the device.
CPU_CHUNK_LOGITS = 2**20
GPU_CHUNK_LOGITS = 2**26
# Each chunk rewrites the whole gradient of the output matrix, which too few rows would not repay.
MIN_CHUNK_ROWS = 256


def _chunks(states: Tensor, vocab_size: int) -> list[slice]:
    budget = CPU_CHUNK_LOGITS if states.device.type == "cpu" else GPU_CHUNK_LOGITS
    rows = max(MIN_CHUNK_ROWS, budget // vocab_size)
    return [slice(start, start + rows) for start in range(0, len(states), rows)]


def log_probabilities(logits: Tensor) -> Tensor:
    return logits.log_softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))


class _SmoothedCrossEntropy(torch.autograd.Function):
    """Takes each chunk's gradient while its logits exist, so that none are kept for the backward pass."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, labels: Tensor, smoothing: float) -> Tensor:
        # The right token gets 1 - smoothing, and the others share the rest equally.
        other_share = smoothing / (len(weight) - 1)
        label_bonus = 1 - smoothing - other_share
        loss = states.new_zeros((), dtype=torch.promote_types(states.dtype, torch.float32))
        states_gradient, weight_gradient = torch.empty_like(states), torch.zeros_like(weight)
        for rows in _chunks(states, len(weight)):
            chunk_labels = labels[rows, None]
            logits = states[rows] @ weight.T
            log_probs = log_probabilities(logits)
            loss -= label_bonus * log_probs.gather(1, chunk_labels).sum() + other_share * log_probs.sum()
            gradient = log_probs.exp_().sub_(other_share)
            gradient.scatter_add_(1, chunk_labels, gradient.new_full(chunk_labels.shape, -label_bonus))
            gradient = gradient.to(logits.dtype)
            states_gradient[rows] = gradient @ weight
            if gradient.dtype == weight.dtype:
                torch.addmm(weight_gradient, gradient.T, states[rows], out=weight_gradient)
            else:  # autocast does not reach an operation in place
                weight_gradient += gradient.T @ states[rows]
        ctx.save_for_backward(states_gradient, weight_gradient)
        return loss

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, Tensor, None, None]:
        states_gradient, weight_gradient = ctx.saved_tensors
        return states_gradient * scale, weight_gradient * scale, None, None


def smoothed_cross_entropy(states: Tensor, weight: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """The loss of logits `states @ weight.T`, summed over tokens."""
    return _SmoothedCrossEntropy.apply(states, weight, labels, smoothing)


class Objective(nn.Module):
    """The network with its loss. ZeRO-3 gathers the shared matrix only during a module's `forward`."""

    def __init__(self, network: Transformer, start_id: int, smoothing: float) -> None:
        super().__init__()
        self.network = network
        self.start_id = start_id
        self.smoothing = smoothing

    def forward(self, source: Packed, target: Packed) -> Tensor:
        states = self.network.states(source, target.shifted(self.start_id))
        return smoothed_cross_entropy(states, self.network.output_matrix, target.ids, self.smoothing)


@torch.no_grad()
def log_likelihoods(network: Transformer, source: Packed, target: Packed, start_id: int) -> Tensor:
    """[batch] unsmoothed log P(target | source)."""
    states = network.states(source, target.shifted(start_id))
    per_token = torch.cat(
        [
            log_probabilities(network.logits(states[rows])).gather(1, target.ids[rows, None]).squeeze(1)
            for rows in _chunks(states, network.config.outputs)
        ]
    )
    sentence_of_token = (target.layout.positions == 0).cumsum(0) - 1
    return per_token.new_zeros(target.layout.batch).index_add_(0, sentence_of_token, per_token)
