"""Cross-entropy a few rows of logits at a time, as all of them together would be most of a step's memory."""

from typing import Any

import torch
from torch import Tensor

from model.kernels.products import ROW_MULTIPLE, product, product_over_rows

# On a CPU a chunk should stay in cache; on a GPU it should fill the device.
CPU_CHUNK_LOGITS = 2**20
GPU_CHUNK_LOGITS = 2**26
# Each chunk rewrites the whole gradient of the output matrix, which too few rows would not repay.
MIN_CHUNK_ROWS = 256


def chunks(states: Tensor, vocab_size: int) -> list[slice]:
    budget = CPU_CHUNK_LOGITS if states.device.type == "cpu" else GPU_CHUNK_LOGITS
    rows = max(MIN_CHUNK_ROWS, budget // vocab_size // ROW_MULTIPLE * ROW_MULTIPLE)
    return [slice(start, start + rows) for start in range(0, len(states), rows)]


class ChunkedCrossEntropy(torch.autograd.Function):
    """Takes each chunk's gradient while its logits exist, so that none are kept for the backward pass."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, labels: Tensor, share: float, other_share: float) -> Tensor:
        """The label is to have probability `share`, and each other token `other_share`."""
        label_bonus = share - other_share
        exact = torch.promote_types(states.dtype, torch.float32)
        # The equal shares are linear in the logits, so their part needs only these sums.
        states_sum, weight_sum = states.sum(0), weight.sum(0)
        loss = -other_share * (states_sum * weight_sum).sum(dtype=exact)
        states_gradient, weight_gradient = torch.empty_like(states), (-other_share * states_sum).repeat(len(weight), 1)
        if torch.is_autocast_enabled(device := weight.device.type):  # or each product would convert it again
            weight = weight.to(torch.get_autocast_dtype(device))
        for rows in chunks(states, len(weight)):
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
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, Tensor, None, None, None]:
        states_gradient, weight_gradient = ctx.saved_tensors
        return states_gradient * scale, weight_gradient * scale, None, None, None
