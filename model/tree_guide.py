"""What a parser's decoder is told of its place in the sentence and the tree. This is not in the paper."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.attention import projection
from model.config import Architecture


def guide_projection(config: Architecture) -> nn.Module | None:
    return projection(config.d_model, *[config.d_model] * 3, gain=0.5) if config.guide == "open_phrase" else None


def guides_from(encoded: Tensor, project: nn.Module | None) -> Tensor:
    """[tokens, kinds, d_model]: what a source token adds when each kind of pointer is at it."""
    if project is None:
        return encoded[:, None]
    return torch.cat([encoded, project(encoded)], -1).unflatten(-1, (-1, encoded.size(-1)))


def guidance(guides: Tensor, pointers: Tensor | None, embedding: nn.Module) -> Tensor:
    """[target tokens, d_model], to be added to the decoder's input."""
    if pointers is None:
        raise ValueError("A guide is for parsers, whose targets point into their sources.")
    _, kinds, d_model = guides.shape
    rows = pointers[:, :kinds] * kinds + torch.arange(kinds, device=pointers.device)
    x = F.embedding(rows, guides.flatten(0, 1)).sum(1)
    return x if kinds == 1 else x + embedding(pointers[:, -1]) * d_model**0.5
