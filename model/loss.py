"""Label-smoothed cross-entropy (§5.4), and the consistency of two passes (Liang et al. 2021)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.kernels.chunked_loss import chunked_cross_entropy
from model.kernels.packing import Packed
from model.transformer import Transformer


def smoothed_cross_entropy(states: Tensor, weight: Tensor, labels: Tensor, smoothing: float, **how: Any) -> Tensor:
    """-sum q log softmax(states @ weight.T), over tokens and the vocabulary.

    q gives the right token 1 - smoothing, and the others share the rest equally.
    """
    return chunked_cross_entropy(states, weight, labels, (1 - smoothing, smoothing / (len(weight) - 1)), **how)


class Objective(nn.Module):
    """The network with its loss. ZeRO-3 gathers the shared matrix only during a module's `forward`."""

    def __init__(self, network: Transformer, start_id: int, smoothing: float, consistency: float = 0.0) -> None:
        super().__init__()
        self.network = network
        self.start_id = start_id
        self.smoothing = smoothing
        self.consistency = consistency

    def forward(self, source: Packed, target: Packed) -> Tensor:
        inputs, labels, counted = target.shifted(self.start_id), target.ids, target.counted
        states = self.network.states(source, inputs)
        if self.consistency:
            states = _in_turns(states, self.network.states(source, inputs))
            labels, counted = _in_turns(labels, labels), counted if counted is None else _in_turns(counted, counted)
        weight, bias = self.network.output_matrix, self.network.output_bias
        if bias is not None:  # the weight of one more feature, which is always 1
            states, weight = F.pad(states, (0, 1), value=1), torch.cat([weight, bias[:, None]], 1)
        how = {"counted": counted, "call": self.network.call, "pull": self.consistency}
        loss = smoothed_cross_entropy(states, weight, labels, self.smoothing, **how)
        return loss / 2 if self.consistency else loss


def _in_turns(first: Tensor, second: Tensor) -> Tensor:
    return torch.stack([first, second], 1).flatten(0, 1)
