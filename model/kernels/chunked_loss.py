"""Cross-entropy a few rows of logits at a time, as all of them together would be most of a step's memory."""

import operator
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from model.kernels import cpu_rows
from model.kernels.products import ROW_MULTIPLE, filler_for, in_product_precision, product, product_over_rows

# On a CPU a chunk should stay in cache; on a GPU it should fill the device.
CPU_CHUNK_LOGITS = 2**20
GPU_CHUNK_LOGITS = 2**27
# Each chunk rewrites the whole gradient of the output matrix, which too few rows would not repay.
MIN_CHUNK_ROWS = 512


def chunks(states: Tensor, vocab_size: int) -> list[slice]:
    """Of nearly equal size, as a short last one would be slow."""
    budget = CPU_CHUNK_LOGITS if states.device.type == "cpu" else GPU_CHUNK_LOGITS
    most = max(MIN_CHUNK_ROWS, budget // vocab_size // ROW_MULTIPLE * ROW_MULTIPLE)
    count, unit = -(-len(states) // most), min(most, ROW_MULTIPLE)
    units = -(-len(states) // unit)
    return [slice(units * index // count * unit, units * (index + 1) // count * unit) for index in range(count)]


def chunked_cross_entropy(
    states: Tensor,
    weight: Tensor,
    labels: Tensor,
    shares: tuple[float, float],
    counted: Tensor | None = None,
    call: Callable[..., Any] = operator.call,
    pull: float = 0.0,
) -> Tensor:
    """`shares` are the probabilities wanted of the label and of each other token. Rows not `counted` add nothing.

    With a `pull`, rows 2i and 2i + 1 are twins, and that many times their KL divergence in each direction is added.
    """
    if counted is not None:
        states = states * counted[:, None]
    elif filler := filler_for(len(states), weight):
        counted = torch.arange(len(states) + filler) < len(states)
        states, labels = F.pad(states, (0, 0, 0, filler)), F.pad(labels, (0, filler))
    return _ChunkedCrossEntropy.apply(states, weight, labels, shares, counted, call, pull)


class _ChunkedCrossEntropy(torch.autograd.Function):
    """Takes each chunk's gradient while its logits exist, so that none are kept for the backward pass."""

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        labels: Tensor,
        shares: tuple[float, float],
        counted: Tensor | None,
        call: Callable[..., Any],
        pull: float,
    ) -> Tensor:
        share, other_share = shares
        narrow_states, narrow_weight = (in_product_precision(each.detach()) for each in (states, weight))
        losses, of_states, of_weight = [], [], None
        constants = {"weight": narrow_weight, "bonus": share - other_share, "pull": pull}
        for rows in chunks(states, len(weight)):
            parts = call(_chunk, narrow_states[rows], labels[rows], **constants)
            losses.append(parts[0])
            of_states.append(parts[1])
            of_weight = parts[2].to(weight.dtype) if of_weight is None else of_weight.add_(parts[2])
        assert of_weight is not None
        loss = (torch.cat(losses) if counted is None else torch.cat(losses) * counted).sum()
        # The equal shares are linear in the logits, so their part needs only these sums.
        states_sum, weight_sum = states.sum(0), weight.sum(0)
        ctx.save_for_backward(
            torch.cat(of_states) - other_share * weight_sum,
            cpu_rows.contiguous(of_weight).sub_(other_share * states_sum),
        )
        return loss - other_share * (states_sum * weight_sum).sum(dtype=loss.dtype)

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        of_states, of_weight = ctx.saved_tensors
        return of_states * scale, of_weight * scale, None, None, None, None, None


def _chunk(
    states: Tensor, labels: Tensor, *, weight: Tensor, bonus: float, pull: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Each row's loss, and the gradients of the states and the weight."""
    logits = product(states, weight)
    losses, gradient = (
        twin_softmax_gradient(logits, labels, bonus, pull) if pull else softmax_gradient(logits, labels, bonus)
    )
    return losses, product(gradient, weight.T), product_over_rows(gradient, states)


def softmax_gradient(logits: Tensor, labels: Tensor, bonus: float) -> tuple[Tensor, Tensor]:
    """logsumexp(logits) - bonus * the label's logit, and its gradient, which may take the logits' memory."""
    exact = torch.promote_types(logits.dtype, torch.float32)
    if cpu_rows.takes(logits, multiple=1):
        return _on_cpu("softmax_gradient", logits, labels, bonus)
    labels = labels[:, None]
    gradient = logits.softmax(-1, dtype=logits.dtype)
    # The largest probability cannot underflow, and gives the normaliser without another exponential.
    normalisers = logits.amax(-1).to(exact) - gradient.amax(-1).to(exact).log()
    gradient.scatter_(1, labels, (gradient.gather(1, labels).to(exact) - bonus).to(gradient.dtype))
    return normalisers - bonus * logits.gather(1, labels)[:, 0].to(exact), gradient


def twin_softmax_gradient(logits: Tensor, labels: Tensor, bonus: float, pull: float) -> tuple[Tensor, Tensor]:
    """The same, and twins a and b with softmaxes p and q share pull * sum (p - q)(a - b)."""
    if cpu_rows.takes(logits, multiple=1):
        return _on_cpu("twin_softmax_gradient", logits, labels, bonus, pull)
    exact = logits.to(torch.promote_types(logits.dtype, torch.float32))
    twin = torch.arange(len(exact), device=exact.device) ^ 1
    own, gap = exact.softmax(-1), exact - exact[twin]
    mean_gap = (own * gap).sum(-1)  # with the twin's, whose gap has the other sign, it makes up that sum
    losses, gradient = softmax_gradient(exact, labels, bonus)
    gradient = gradient + pull * (own - own[twin] + own * (gap - mean_gap[:, None]))
    return losses + pull / 2 * (mean_gap + mean_gap[twin]), gradient.to(logits.dtype)


def _on_cpu(kernel: str, logits: Tensor, labels: Tensor, *weights: float) -> tuple[Tensor, Tensor]:
    rows, width = logits.shape
    assert labels.shape == (rows,) and labels.dtype == torch.long
    losses = torch.empty(rows, dtype=torch.float32)
    scratch = torch.empty(3 * torch.get_num_threads(), width + cpu_rows.WIDTH_MULTIPLE, dtype=torch.float32)
    cpu_rows.run(kernel, logits, losses, labels.contiguous(), scratch, rows, width, *map(float, weights))
    return losses, logits
