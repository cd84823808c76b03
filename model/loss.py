"""Label-smoothed cross-entropy (§5.4), and the likelihood without smoothing."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.kernels.chunked_loss import ChunkedCrossEntropy, chunks
from model.kernels.packing import Packed
from model.transformer import Transformer


def smoothed_cross_entropy(states: Tensor, weight: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """-sum q log softmax(states @ weight.T), over tokens and the vocabulary.

    q gives the right token 1 - smoothing, and the others share the rest equally.
    """
    return ChunkedCrossEntropy.apply(states, weight, labels, 1 - smoothing, smoothing / (len(weight) - 1))


class Objective(nn.Module):
    """The network with its loss. ZeRO-3 gathers the shared matrix only during a module's `forward`."""

    def __init__(self, network: Transformer, start_id: int, smoothing: float) -> None:
        super().__init__()
        self.network = network
        self.start_id = start_id
        self.smoothing = smoothing

    def forward(self, source: Packed, target: Packed) -> Tensor:
        states = self.network.states(source, target.shifted(self.start_id))
        weight, bias = self.network.output_matrix, self.network.output_bias
        if bias is not None:  # the weight of one more feature, which is always 1
            states, weight = F.pad(states, (0, 1), value=1), torch.cat([weight, bias[:, None]], 1)
        return smoothed_cross_entropy(states, weight, target.ids, self.smoothing)


@torch.no_grad()
def log_likelihoods(network: Transformer, source: Packed, target: Packed, start_id: int, given: int = 0) -> Tensor:
    """[batch] unsmoothed log P(target | source). Each target's first `given` tokens do not count."""
    states = network.states(source, target.shifted(start_id))
    exact = torch.promote_types(states.dtype, torch.float32)
    per_token = torch.cat(
        [
            network.logits(states[rows]).log_softmax(-1, dtype=exact).gather(1, target.ids[rows, None]).squeeze(1)
            for rows in chunks(states, network.config.outputs)
        ]
    )
    per_token.masked_fill_(target.layout.positions < given, 0)
    sentence_of_token = (target.layout.positions == 0).cumsum(0) - 1
    return per_token.new_zeros(target.layout.batch).index_add_(0, sentence_of_token, per_token)
