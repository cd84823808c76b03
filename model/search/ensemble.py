"""What one or more networks of the same vocabulary predict together: the softmax of the mean of their logits."""

from collections.abc import Sequence

import torch
from torch import Tensor

from model.kernels.chunked_loss import chunks
from model.kernels.packing import Packed
from model.transformer import Transformer


def log_probabilities(networks: Sequence[Transformer], states: Sequence[Tensor]) -> Tensor:
    """[rows, vocabulary], from each network's own [rows, d_model]."""
    each = (network.logits(own) for network, own in zip(networks, states, strict=True))
    logits = next(each)
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    for other in each:
        logits += other
    if len(networks) > 1:
        logits /= len(networks)
    # In place: a second tensor of this size would not fit the cache.
    return torch.log_softmax(logits, -1, out=logits)


@torch.no_grad()
def log_likelihoods(
    networks: Sequence[Transformer], source: Packed, target: Packed, start_id: int, given: int = 0
) -> Tensor:
    """[batch] unsmoothed log P(target | source). Each target's first `given` tokens do not count."""
    states = [network.states(source, target.shifted(start_id)) for network in networks]
    per_token = torch.cat(
        [
            log_probabilities(networks, [own[rows] for own in states]).gather(1, target.ids[rows, None]).squeeze(1)
            for rows in chunks(states[0], networks[0].config.outputs)
        ]
    )
    per_token.masked_fill_(target.layout.positions < given, 0)
    sentence_of_token = (target.layout.positions == 0).cumsum(0) - 1
    return per_token.new_zeros(target.layout.batch).index_add_(0, sentence_of_token, per_token)
