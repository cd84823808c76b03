"""Label-smoothed cross-entropy (§5.4), computed a few rows of logits at a time."""

from typing import Any

import torch
from torch import Tensor, nn

from model.kernels.packing import Packed
from model.kernels.products import ROW_MULTIPLE, product, product_over_rows
from model.transformer import Transformer

# On a CPU a chunk should stay in cache; on a GPU it should fill the device.
CPU_CHUNK_LOGITS = 2**20
GPU_CHUNK_LOGITS = 2**26
# Each chunk rewrites the whole gradient of the output matrix, which too few rows would not repay.
MIN_CHUNK_ROWS = 256


def _chunks(states: Tensor, vocab_size: int) -> list[slice]:
    budget = CPU_CHUNK_LOGITS if states.device.type == "cpu" else GPU_CHUNK_LOGITS
    rows = max(MIN_CHUNK_ROWS, budget // vocab_size // ROW_MULTIPLE * ROW_MULTIPLE)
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
        exact = torch.promote_types(states.dtype, torch.float32)
        # The equal shares are linear in the logits, so their part needs only these sums.
        states_sum, weight_sum = states.sum(0), weight.sum(0)
        loss = -other_share * (states_sum * weight_sum).sum(dtype=exact)
        states_gradient, weight_gradient = torch.empty_like(states), (-other_share * states_sum).repeat(len(weight), 1)
        for rows in _chunks(states, len(weight)):
            chunk_labels = labels[rows, None]
            logits = product(states[rows], weight)
            gradient = logits.softmax(-1, dtype=logits.dtype)
            # The largest probability cannot underflow, and gives the normaliser without another exponential.
            normalisers = logits.amax(-1).to(exact) - gradient.amax(-1).to(exact).log()
            loss += normalisers.sum() - label_bonus * logits.gather(1, chunk_labels).sum(dtype=exact)
            gradient.scatter_(1, chunk_labels, (gradient.gather(1, chunk_labels).to(exact) - label_bonus).to(gradient))
            states_gradient[rows] = product(gradient, weight.T) - other_share * weight_sum
            weight_gradient += product_over_rows(gradient, states[rows])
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
